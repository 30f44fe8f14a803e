#include "predict/setup.h"

#include "base/alloc.h"
#include "base/text.h"
#include "predict/profile_cost.h"
#include "predict/transformer_cost.h"

#include <math.h>

void load_add(Load *sum, const Load *more)
{
    sum->forward_ms += more->forward_ms;
    sum->backward_ms += more->backward_ms;
    sum->weight_ms += more->weight_ms;
    sum->parameter_bytes += more->parameter_bytes;
    sum->expert_bytes += more->expert_bytes;
    sum->saved_bytes += more->saved_bytes;
    sum->kv_bytes += more->kv_bytes;
    sum->workspace_bytes = MAX(sum->workspace_bytes, more->workspace_bytes);
}

Load load_between(const Load *before, const Load *after)
{
    return (Load){.forward_ms = after->forward_ms - before->forward_ms,
                  .backward_ms = after->backward_ms - before->backward_ms,
                  .weight_ms = after->weight_ms - before->weight_ms,
                  .parameter_bytes = after->parameter_bytes - before->parameter_bytes,
                  .expert_bytes = after->expert_bytes - before->expert_bytes,
                  .saved_bytes = after->saved_bytes - before->saved_bytes,
                  .kv_bytes = after->kv_bytes - before->kv_bytes};
}

void load_drop_copy(Load *load, double bytes)
{
    load->parameter_bytes = MAX(0, load->parameter_bytes - bytes);
}

static void resolve_defaults(Setup *setup)
{
    const Model *model = setup->model;
    Settings *settings = &setup->settings;
    const bool *given = settings->given;
    if (!given[SET_SCHEDULE])
        settings->schedule =
            text_starts(model->format, "pipedream") ? SCHEDULE_PIPEDREAM : SCHEDULE_1F1B;
    setup->schedule = &schedule_table[settings->schedule];
    if (!given[SET_CHUNKS])
        settings->chunks = setup->schedule->usual_chunks;
    if (!given[SET_OVERLAP])
        settings->overlap = !setup->schedule->order;
    if (!given[SET_OPTIMIZER])
        settings->optimizer = model->transformer ? OPTIMIZER_ADAM : OPTIMIZER_MOMENTUM;
    if (!given[SET_PRECISION])
        settings->precision = model->transformer ? PRECISION_BF16 : PRECISION_FP32;
    if (!given[SET_PROFILE_BATCH])
        settings->profile_batch = model->batch_size;
    if (!given[SET_MICROBATCH_SIZE])
        settings->microbatch_size = MAX(1, settings->profile_batch);
    setup->batch_known =
        model->transformer || settings->profile_batch || given[SET_MICROBATCH_SIZE];
}

static bool check_settings(const Setup *setup, Error *error)
{
    const Settings *settings = &setup->settings;
    const Schedule *schedule = setup->schedule;
    const char *name = setting_choice(SET_SCHEDULE, settings->schedule);
    if (schedule->fixed_chunks && settings->chunks != schedule->usual_chunks)
        return fail_usage(error,
                          "schedule %s takes %d chunk%s per rank, not %d; interleaved "
                          "takes any number",
                          name, schedule->usual_chunks, text_plural(schedule->usual_chunks),
                          settings->chunks);
    if (!setup->model->transformer && (settings->tp > 1 || settings->ep > 1))
        return fail_usage(error, "tp and ep need a transformer's config.json; a profile's layers "
                                 "cannot be divided");
    if (settings->objective == OBJECTIVE_CAPACITY && !schedule->forward_only)
        return fail_usage(error, "objective capacity needs schedule serve");
    if (setup->cluster.gpu_limit && settings->gpus > setup->cluster.gpu_limit)
        return fail_usage(error, "%s has %d GPUs, not %d", settings->hardware,
                          setup->cluster.gpu_limit, settings->gpus);
    return !setup->model->transformer || transformer_check(setup, error);
}

static bool build_cluster(Setup *setup, Error *error)
{
    Gpu profiled;
    bool known = setup->model->device && gpu_identify(setup->model->device, &profiled);
    if (!cluster_build(&setup->cluster, &setup->settings, known ? profiled.name.text : DEFAULT_GPU,
                       error))
        return false;
    if (!setup->settings.given[SET_GPU])
        text_replace(&setup->settings.gpu, setup->cluster.kinds[0].gpu.name.text);
    return true;
}

static double total_ms(const LayerCost *costs, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += load_ms(&costs[i].load);
    return sum;
}

static void cost_layers(const Setup *setup, const NodeKind *kind, LayerCost *costs)
{
    if (setup->model->transformer)
        transformer_costs(setup, kind, costs);
    else
        profile_costs(setup, &kind->gpu, costs);
    for (int i = 0; i < setup->model->layer_count; i++) {
        Load *load = &costs[i].load;
        load->forward_ms *= setup->settings.time_factor;
        load->backward_ms *= setup->settings.time_factor;
        load->weight_ms *= setup->settings.time_factor;
    }
}

static void compare_kinds(Setup *setup)
{
    int count = setup->model->layer_count;
    double first_ms = total_ms(setup->costs, count);
    setup->slowdown[0] = 1;
    for (int k = 1; k < setup->cluster.kind_count; k++) {
        LayerCost *costs = NEW(LayerCost, count);
        cost_layers(setup, &setup->cluster.kinds[k], costs);
        setup->slowdown[k] = first_ms > 0 ? total_ms(costs, count) / first_ms : 1;
        free(costs);
    }
}

static void warn_unknown(Setup *setup, int unknown, const char *what, const char *consequence)
{
    int count = setup->model->layer_count;
    if (unknown == count)
        strings_add(&setup->warnings, "the layers' %s are unknown: %s", what, consequence);
    else if (unknown)
        strings_add(&setup->warnings, "the %s of %d of %d layers are unknown: %s", what, unknown,
                    count, consequence);
}

static void warn_uncalibrated(Setup *setup)
{
    bool from_work = false;
    for (int i = 0; i < setup->model->layer_count; i++)
        from_work |= isnan(setup->model->layers[i].forward.ms) != 0;
    const NodeKind *kinds = setup->cluster.kinds;
    for (int k = 0; from_work && k < setup->cluster.kind_count; k++) {
        int first = 0;
        while (!text_equal(kinds[first].gpu.name.text, kinds[k].gpu.name.text))
            first++;
        if (first == k && !kinds[k].gpu.calibrated)
            strings_add(&setup->warnings,
                        "%s has no calibration against measured runs, so its times are rough; "
                        ":calibrate corrects them from one run",
                        kinds[k].gpu.name.text);
    }
}

static void sum_model(Setup *setup)
{
    const Model *model = setup->model;
    int no_output = 0, no_parameters = 0, no_saved = 0, no_flops = 0, no_time = 0;
    for (int i = 0; i < model->layer_count; i++) {
        const LayerCost *cost = &setup->costs[i];
        no_output += isnan(cost->output_bytes) != 0;
        no_parameters += isnan(cost->parameter_bytes) != 0;
        no_saved += isnan(cost->saved_bytes) != 0;
        const Pass *forward = &model->layers[i].forward;
        no_time += !model->transformer && isnan(forward->ms) && isnan(forward->flops) &&
                   isnan(forward->moved_bytes);
        no_flops += isnan(cost->forward_flops) != 0;
        setup->parameter_bytes += fmax(cost->parameter_bytes, 0);
        setup->recomputed_bytes = MAX(setup->recomputed_bytes, cost->recomputed_bytes);
        setup->forward_flops += fmax(cost->forward_flops, 0);
    }
    for (int t = 0; t < model->tie_count; t++)
        setup->parameter_bytes -= model->ties[t].bytes * profile_size_scale(setup) *
                                  MAX(0, model->ties[t].layer_count - 1);
    setup->outputs_known = no_output < model->layer_count;
    setup->parameters_known = no_parameters < model->layer_count;
    setup->saved_known = no_saved < model->layer_count;
    if (!setup->parameters_known)
        setup->parameter_bytes = NAN;
    if (no_flops == model->layer_count)
        setup->forward_flops = NAN;
    setup->parameters = isnan(model->parameters)
                            ? round(setup->parameter_bytes / setup_element_bytes(setup))
                            : model->parameters;
    warn_unknown(setup, no_time, "forward times", "they are taken to cost nothing");
    warn_unknown(setup, no_output, "output sizes", "sending them is taken as free");
    warn_unknown(setup, no_parameters, "weights", "memory and gradient sync leave them out");
    warn_unknown(setup, no_saved, "kept activations", "memory leaves them out");
}

bool setup_build(Setup *setup, const Model *model, const Settings *settings, Error *error)
{
    *setup = (Setup){.model = model, .settings = settings_copy(settings)};
    resolve_defaults(setup);
    if (!build_cluster(setup, error) || !check_settings(setup, error)) {
        setup_free(setup);
        return false;
    }
    setup->costs = NEW(LayerCost, model->layer_count);
    setup->tie_bytes = NEW(double, model->tie_count);
    for (int t = 0; t < model->tie_count; t++)
        setup->tie_bytes[t] = model->transformer ? transformer_tie_bytes(setup)
                                                 : model->ties[t].bytes * profile_size_scale(setup);
    cost_layers(setup, &setup->cluster.kinds[0], setup->costs);
    if (model->transformer)
        transformer_warn(setup);
    else
        profile_warn(setup);
    warn_uncalibrated(setup);
    compare_kinds(setup);
    sum_model(setup);
    return true;
}

void setup_free(Setup *setup)
{
    settings_free(&setup->settings);
    strings_free(&setup->warnings);
    free(setup->costs);
    free(setup->tie_bytes);
    *setup = (Setup){0};
}

int setup_element_bytes(const Setup *setup)
{
    return setup->settings.precision == PRECISION_FP32 ? 4 : 2;
}

double setup_slowdown(const Setup *setup, GpuSpan gpus)
{
    double slowest = 0;
    int last = cluster_kind_of(&setup->cluster, gpus.first + gpus.count - 1);
    for (int k = cluster_kind_of(&setup->cluster, gpus.first); k <= last; k++)
        slowest = MAX(slowest, setup->slowdown[k]);
    return slowest;
}

int setup_microbatches(const Setup *setup, int ranks, int replicas)
{
    const Settings *settings = &setup->settings;
    if (!settings->given[SET_GLOBAL_BATCH])
        return settings->given[SET_MICROBATCHES] ? settings->microbatches : 4 * ranks;
    if (!setup->schedule->order) /* its stages' replicas may differ, so nothing must divide */
        return settings->given[SET_MICROBATCHES]
                   ? settings->microbatches
                   : MAX(1, settings->global_batch / settings->microbatch_size / replicas);
    long samples = (long)settings->microbatch_size * replicas;
    int microbatches =
        settings->global_batch % samples ? 0 : (int)(settings->global_batch / samples);
    return settings->given[SET_MICROBATCHES] && microbatches != settings->microbatches
               ? 0
               : microbatches;
}

const char *setup_timing(const Setup *setup)
{
    bool measured = false, estimated = cluster_kind_of(&setup->cluster, setup->settings.gpus - 1);
    for (int i = 0; i < setup->model->layer_count; i++) {
        const LayerCost *cost = &setup->costs[i];
        measured |= !cost->forward_estimated;
        estimated |= cost->forward_estimated || cost->backward_estimated;
    }
    return !estimated ? "measured" : measured ? "partly estimated" : "estimated";
}
