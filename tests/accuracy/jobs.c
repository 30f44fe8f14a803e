#include "accuracy/jobs.h"

#include "base/text.h"
#include "hardware/catalog.h"
#include "predict/trust.h"

#include <math.h>

#define GPU_KEYS "sustained narrow_sustained host_overhead inter_efficiency unaligned_efficiency"
#define ENGINE_KEYS                                                                                \
    "fp8_products mxfp8_products fp4_products expert_products attention scores pointwise casts "   \
    "block_casts "                                                                                 \
    "routing "                                                                                     \
    "update "                                                                                      \
    "compiled graphed expert_overhead comm_hidden cp_hidden sync_hidden transfer_blocking "        \
    "transfer_overhead "                                                                           \
    "step_overhead "                                                                               \
    "loss_copies weight_copies gathered_saved extra_saved bucket_bytes zero_bucket_bytes slack "   \
    "context"
/* The GPUs' own constants are those under the first engine. */
#define OTHER_ENGINE_KEYS "products host network"

static const Setup *setup_of(const MeasuredRun *run)
{
    return run->session->setup;
}

/* Profiles bring their own times. One set is of too old a software to say much of today's. */
static bool is_fitted_to(const MeasuredRun *run)
{
    return setup_of(run)->traits & CAN_SHARD && !text_equal(run->set, "amp");
}

/* A number that a model shares only with its shallower or longer-sighted versions. */
static double model_key(const MeasuredRun *run)
{
    const Model *model = setup_of(run)->model;
    return 1e6 * parts_model_dimension(model, "hidden") + parts_model_dimension(model, "ffn");
}

/* The models, by width, are dealt out in turn. */
static int *deal_folds(const MeasuredRuns *runs)
{
    double *keys = NEW(double, runs->count);
    int *folds = NEW(int, runs->count);
    for (int i = 0; i < runs->count; i++)
        keys[i] = model_key(&runs->items[i]);
    quantile(keys, runs->count, 0);
    for (int i = 0; i < runs->count; i++) {
        double own = model_key(&runs->items[i]);
        for (int k = 1; k < runs->count && keys[k] <= own; k++)
            folds[i] = (folds[i] + (keys[k] > keys[k - 1])) % FOLDS;
    }
    free(keys);
    return folds;
}

static int runs_on(const MeasuredRuns *runs, const char *gpu)
{
    int count = 0;
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++)
        count += is_fitted_to(run) && text_equal(run->gpu.text, gpu);
    return count;
}

/* A GPU with few runs goes by the one that it is like. */
static void borrow_gpus(MeasuredRuns *runs)
{
    for (MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        char *like = catalog_value("gpus", run->gpu.text, "like");
        if (like && runs_on(runs, run->gpu.text) < LEAST_RUNS)
            run->gpu = label_of("%s", like);
        free(like);
    }
}

/* A slow run need only be known for slow. */
static double time_error(void *subject, const Constants *constants)
{
    const double plainly_slower = 1.3;
    MeasuredRun *run = subject;
    run_predict(run, constants);
    if (run_is_slow(run))
        return fmin(0, log(run->predicted.step_ms / (plainly_slower * run->best_ms)));
    return log(run->predicted.step_ms / run->measured.step_ms);
}

/* Without a figure, it is still known on which side of the capacity it lay. To accept a run that
 * fails is the worse mistake. */
static double memory_error(void *subject, const Constants *constants)
{
    const double weight = 3, roomy = 0.97;
    MeasuredRun *run = subject;
    run_predict(run, constants);
    if (run->measured.peak_bytes > 0)
        return log(run->predicted.peak_bytes / run->measured.peak_bytes);
    return weight *
           (run->out_of_memory ? fmin(0, log(run->fill)) : fmax(0, log(run->fill / roomy)));
}

static void add_samples(MeasuredRun *run, Samples *samples)
{
    double weight = setting_given(&setup_of(run)->settings, SET_ENGINE)
                        ? 1.5
                        : 1; /* those are of today's software */
    const char *engine = setup_engine(setup_of(run))->name.text;
    if (run->measured.step_ms > 0)
        APPEND(samples->items, samples->count,
               (Sample){.error = time_error,
                        .subject = run,
                        .owners = {engine, run->gpu.text},
                        .group = label_of("%s time", run->set),
                        .weight = weight});
    if (run->measured.peak_bytes > 0 || run->out_of_memory || run->fill > 0.9)
        APPEND(samples->items, samples->count,
               (Sample){.error = memory_error,
                        .subject = run,
                        .owners = {engine},
                        .weight = run->out_of_memory ? 3.5 : 1,
                        .group = run->measured.peak_bytes > 0
                                     ? label_of("%s memory", run->set)
                                     : label_of(run->out_of_memory ? "out of memory" : "ran")});
}

void jobs_fit(MeasuredRuns *runs, int held_out, Constants *constants, MeasuredRun *results)
{
    Samples samples = {0};
    int first = constants->count, *folds = deal_folds(runs);
    borrow_gpus(runs);
    for (MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        const char *engine = setup_engine(setup_of(run))->name.text;
        if (!is_fitted_to(run))
            continue;
        if (runs_on(runs, run->gpu.text) >= LEAST_RUNS)
            constants_add(constants, run->gpu.text, false, GPU_KEYS);
        constants_add(constants, engine, true,
                      setup_of(run)->settings.engine ? ENGINE_KEYS " " OTHER_ENGINE_KEYS
                                                     : ENGINE_KEYS);
    }
    for (int i = 0; i < runs->count; i++)
        if (is_fitted_to(&runs->items[i]) && folds[i] != held_out) {
            run_predict(&runs->items[i], constants);
            add_samples(&runs->items[i], &samples);
        }
    fit(constants, first, &samples);
    for (int i = 0; i < runs->count; i++)
        if (held_out == NO_FOLD || folds[i] == held_out) {
            run_predict(&runs->items[i], constants);
            results[i] = runs->items[i];
        }
    free(samples.items);
    free(folds);
}

static void write_range(const MeasuredRuns *runs, const char *kind, bool memory, Buffer *out)
{
    double *ratios = NEW(double, runs->count);
    int count = 0;
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        double ratio = memory ? run->measured.peak_bytes / run->predicted.peak_bytes
                              : run->measured.step_ms / run->predicted.step_ms;
        if (!isnan(ratio) && run_is_of_kind(setup_of(run), kind))
            ratios[count++] = ratio;
    }
    ratios_write(memory ? NULL : kind, memory ? "memory" : "time", ratios, count, out);
    free(ratios);
}

void jobs_write_errors(const MeasuredRuns *runs, Buffer *out)
{
    Strings kinds = {0};
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++)
        for (int with_gpu = 0; with_gpu < 2 && setup_of(run)->traits & CAN_SHARD; with_gpu++)
            strings_add_once(&kinds, "%s", trust_kind(setup_of(run), with_gpu).text);
    for (int k = 0; k < kinds.count; k++) {
        write_range(runs, kinds.items[k], false, out);
        write_range(runs, kinds.items[k], true, out);
    }
    strings_free(&kinds);
}
