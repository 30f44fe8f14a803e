#include "predict/setup_build.h"

#include "base/text.h"
#include "cost/host.h"
#include "cost/quantize.h"
#include "framework/framework.h"
#include "framework/target.h"
#include "hardware/device_name.h"
#include "predict/serving_setup.h"

#include <math.h>

enum { USUAL_HEADROOM = 5 };

/* Recorded times have their engine's overheads in them. */
static Engine choose_engine(Setup *setup, const Setup *like)
{
    Settings *settings = &setup->settings;
    bool serves = setup->schedule->forward_only;
    int usual =
        settings->target ? framework_of(settings->target)->engine : setup->model->usual.engine;
    if (engine_serves(usual) != serves)
        usual = serves ? ENGINE_VLLM : ENGINE_MEGATRON;
    setup->engine_refused =
        setting_given(settings, SET_ENGINE) && engine_serves(settings->engine) != serves;
    if (!setting_given(settings, SET_ENGINE) || setup->engine_refused)
        settings->engine = usual;
    if (like)
        return *setup_engine(like);
    return setup->model->traits & CAN_SHARD ? engine_of(settings->engine) : engine_plain();
}

static bool has_training_engine(const Setup *setup)
{
    return setup->model->traits & CAN_SHARD && !setup->schedule->forward_only;
}

/* And the settings whose defaults follow from it. */
static void resolve_engine(Setup *setup, const Setup *like)
{
    Settings *settings = &setup->settings;
    Engine *engine = &setup->job.workload.engine;
    *engine = choose_engine(setup, like);
    if (!setting_given(settings, SET_GRAD_PRECISION))
        settings->grad_precision = dtypes[settings->precision].gradient;
    if (!setting_given(settings, SET_MATMUL))
        settings->matmul = settings->precision;
    if (!setting_given(settings, SET_LOSS_CHUNKS))
        settings->loss_chunks = (int)engine->loss_chunks;
    if (!setting_given(settings, SET_COMM_OVERLAP))
        settings->comm_overlap = engine->overlaps_comm > 0;
    if (!setting_given(settings, SET_GRAD_OVERLAP))
        settings->grad_overlap = engine->overlaps_sync || settings->zero >= 2 ||
                                 (has_training_engine(setup) && settings->comm_overlap);
    if (!setting_given(settings, SET_HEADROOM))
        settings->headroom = setup->model->traits & CAN_SHARD ? USUAL_HEADROOM : 0;
}

void setup_reschedule(Setup *setup, int schedule, int chunks)
{
    Settings *settings = &setup->settings;
    settings->schedule = schedule;
    settings->chunks = chunks;
    setup->schedule = &schedule_table[schedule];
    if (!setting_given(settings, SET_OVERLAP))
        settings->overlap = !setup->schedule->order || target_overlaps(settings->target, chunks);
}

static void resolve_defaults(Setup *setup, const Setup *like)
{
    const Model *model = setup->model;
    Settings *settings = &setup->settings;
    if (!setting_given(settings, SET_SCHEDULE))
        settings->schedule =
            serving_is_implied(model, settings) ? SCHEDULE_SERVE : model->usual.schedule;
    if (!setting_given(settings, SET_CHUNKS))
        settings->chunks = schedule_table[settings->schedule].usual_chunks;
    setup_reschedule(setup, settings->schedule, settings->chunks);
    if (!setting_given(settings, SET_OPTIMIZER))
        settings->optimizer = model->usual.optimizer;
    if (!setting_given(settings, SET_PRECISION))
        settings->precision = model->usual.precision;
    if (model->traits & HAS_TOWERS)
        settings->towers = model->towers;
    if (!setting_given(settings, SET_PROFILE_BATCH))
        settings->profile_batch = model->batch_size;
    if (!setting_given(settings, SET_MICROBATCH_SIZE))
        settings->microbatch_size =
            model->traits & HAS_RECORDS ? MAX(1, settings->profile_batch) : 1;
    resolve_engine(setup, like);
    setup->mesh = mesh_of(settings);
    settings->etp = setup->mesh.etp;
    setup->batch_known = model->traits & COUNTS_TOKENS || settings->profile_batch ||
                         setting_given(settings, SET_MICROBATCH_SIZE);
}

static bool check_operands(const Setup *setup, Error *error)
{
    DtypeId wanted = setup->job.workload.matmul;
    const Hardware *hardware = &setup->hardware;
    for (const Cluster *cluster = hardware->clusters;
         cluster < hardware->clusters + hardware->cluster_count; cluster++)
        for (const NodeKind *kind = cluster->kinds; kind < cluster->kinds + cluster->kind_count;
             kind++)
            if (!gpu_runs(&kind->gpu, wanted))
                return fail_usage(
                    error,
                    "matmul %s needs a GPU of %s or later, and %s is none; it can run matmul %s",
                    dtypes[wanted].name, dtypes[wanted].block_scaled ? "Blackwell" : "Hopper, Ada",
                    kind->gpu.name.text,
                    dtypes[gpu_runs(&kind->gpu, DTYPE_FP8) ? DTYPE_FP8 : setup->settings.precision]
                        .name);
    return true;
}

static bool check_settings(const Setup *setup, Error *error)
{
    const Settings *settings = &setup->settings;
    const Schedule *schedule = setup->schedule;
    const char *name = setting_choice(SET_SCHEDULE, settings->schedule);
    int gpu_limit = setup_cluster(setup)->gpu_limit;
    if (schedule->fixed_chunks && settings->chunks != schedule->usual_chunks)
        return fail_usage(error,
                          "schedule %s takes %d chunk%s per rank, not %d; interleaved "
                          "takes any number",
                          name, schedule->usual_chunks, text_plural(schedule->usual_chunks),
                          settings->chunks);
    for (int s = 0; !schedule->order && s < per_stage_count(settings, EACH_STAGE); s++) {
        Settings own = per_stage_settings(settings, 0, s);
        bool automatic = own.recompute == RECOMPUTE_AUTO;
        settings_free(&own);
        if (automatic)
            return fail_usage(
                error, "recompute auto needs a synchronous schedule, such as 1f1b, not %s", name);
    }
    if (settings->objective == OBJECTIVE_CAPACITY && !schedule->forward_only)
        return fail_usage(error, "objective capacity needs schedule serve");
    if (settings->objective == OBJECTIVE_LATENCY && !(setup->traits & DECODES))
        return fail_usage(
            error, "objective latency needs schedule serve, output-len and a model that generates");
    if (gpu_limit && settings->gpus > gpu_limit)
        return fail_usage(error, "%s has %d GPUs, not %d", settings->hardware, gpu_limit,
                          settings->gpus);
    return parts_check_mesh(setup->model, settings, error) && check_operands(setup, error);
}

static bool read_hardware(Setup *setup, Error *error)
{
    Gpu *measured_on = &setup->measured_on;
    Settings *settings = &setup->settings;
    const char *device = setup->model->device;
    if (settings->profile_gpu && !gpu_find(settings->profile_gpu, measured_on, error))
        return fail_at(error, "%s", setting_table[SET_PROFILE_GPU].name);
    setup->origin_known = settings->profile_gpu || (device && gpu_identify(device, measured_on));
    return hardware_build(&setup->hardware, settings,
                          setup->origin_known ? measured_on->name.text : DEFAULT_GPU, error);
}

static bool build_hardware(Setup *setup, const Setup *like, Error *error)
{
    Settings *settings = &setup->settings;
    if (like) {
        setup->measured_on = like->measured_on;
        setup->origin_known = like->origin_known;
        setup->hardware = hardware_copy(&like->hardware);
    } else if (!read_hardware(setup, error)) {
        return false;
    }
    if (!setting_given(settings, SET_GPU))
        text_replace(&settings->gpu, setup_cluster(setup)->kinds[0].gpu.name.text);
    settings->gpus_per_node = setup_cluster(setup)->kinds[0].gpus_per_node;
    return true;
}

/* Times from a device outside the catalog say nothing of a GPU, so to name one is to leave them. */
static void resolve_timing(Setup *setup)
{
    Settings *settings = &setup->settings;
    const Model *model = setup->model;
    bool captured = model->traits & HAS_OPERATORS;
    bool named = setting_given(settings, SET_GPU) || setting_given(settings, SET_HARDWARE);
    for (int i = 0; i < model->layer_count; i++)
        setup->has_times |= !isnan(model->layers[i].forward.ms);
    if (!setting_given(settings, SET_TIMES))
        settings->times = !setup->has_times || (captured && named && !setup->origin_known)
                              ? TIMES_MODELED
                              : TIMES_MEASURED;
    setup->has_times &= !captured || settings->times == TIMES_MEASURED;
    setup->job.workload.timing = !setup->has_times     ? TIMING_MODELED
                                 : setup->origin_known ? TIMING_ANCHORED
                                                       : TIMING_MEASURED;
}

static Workload workload_of(const Setup *setup)
{
    const Settings *settings = &setup->settings;
    int inferred_bytes = setup->model->element_bytes;
    bool trains = !setup->schedule->forward_only, tuned = has_training_engine(setup);
    return (Workload){
        .mesh = setup->mesh,
        .dtype = settings->precision,
        .matmul = setup->model->traits & CAN_SHARD ? settings->matmul : settings->precision,
        .gradient = settings->grad_precision,
        .cache = trains ? settings->precision : settings->kv_precision,
        .phase = trains ? PHASE_TRAIN : PHASE_PREFILL,
        .samples = settings->microbatch_size,
        .seq_len = settings->seq_len,
        .output_len = setup->traits & DECODES ? settings->output_len : 0,
        .request_len = settings->seq_len + (setup->traits & DECODES ? settings->output_len : 0),
        .chunk = settings->prefill_chunk,
        .cpu_bandwidth = settings->cpu_bandwidth,
        .most_requests = settings->max_requests,
        .image_tokens =
            setting_given(settings, SET_IMAGE_TOKENS) ? (double)settings->image_tokens : NAN,
        .batch_scale = settings->profile_batch
                           ? (double)settings->microbatch_size / settings->profile_batch
                           : 1,
        .size_scale = inferred_bytes ? dtype_bytes(settings->precision) / inferred_bytes : 1,
        .sequence_parallel = settings->sequence_parallel,
        .pads_vocabulary = settings->target == TARGET_MEGATRON,
        .flash = settings->attention == ATTENTION_FLASH,
        .comm_overlap = tuned && settings->comm_overlap,
        .cuda_graphs = tuned && settings->cuda_graphs,
        .compiled = tuned && settings->compile,
        .zero = trains ? settings->zero : 0,
        .mtp = tuned ? settings->mtp : 0,
        .loss_chunks = tuned ? settings->loss_chunks : 1,
        .lora_rank = tuned ? settings->lora_rank : 0,
        .lora_targets = settings->lora_targets,
        .engine = setup->job.workload.engine};
}

static SharedWeight shared_weight(const Setup *setup, int index, Mesh mesh)
{
    const Job *job = &setup->job;
    const Tie *tie = &setup->model->ties[index];
    double bytes = tie->bytes * job->workload.size_scale;
    if (tie->rows)
        bytes = bytes / tie->rows * mesh_shard(mesh, tie->rows);
    bool trained = job->workload.phase == PHASE_TRAIN &&
                   !(job->rewrites.frozen_ties && job->rewrites.frozen_ties[index]);
    double elements = bytes / dtype_bytes(job->workload.dtype);
    Stored stored = job->storage ? job->storage[tie->layers[0]].uses[USE_EMBEDDING] : (Stored){0};
    return (SharedWeight){.bytes = stored_holds(stored, trained) ? round(elements * stored.bits / 8)
                                                                 : bytes,
                          .parameters = elements,
                          .trained_parameters = trained ? elements : 0};
}

static void sum_weights(Setup *setup)
{
    const Model *model = setup->model;
    Load whole = {0};
    double elements = 0;
    for (const LayerSize *size = setup->sizes; size < setup->sizes + model->layer_count; size++) {
        setup->parameters_known |= !isnan(size->parameter_bytes);
        whole.parameter_bytes += fmax(size->parameter_bytes, 0);
        elements += fmax(size->parameters, 0);
        setup->weighted_layers += size->parameter_bytes > 0;
        whole.trained_parameters += fmax(size->trained_parameters, 0);
    }
    setup->ties = NEW(SharedWeight, model->tie_count);
    for (int t = 0; t < model->tie_count; t++) {
        if (!(setup->traits & USES_HOST)) /* else the GPUs have only the logits' copy */
            setup->ties[t] = shared_weight(setup, t, setup->mesh);
        SharedWeight weight = shared_weight(setup, t, WHOLE_MESH);
        int copies = MAX(0, model->ties[t].layer_count - 1);
        load_drop_copies(&whole, weight, copies);
        elements -= copies * weight.parameters;
    }
    setup->parameter_bytes = setup->parameters_known ? whole.parameter_bytes : NAN;
    elements = setup->parameters_known ? fmax(elements, 0) : NAN;
    /* Adapters and further blocks are not in the file's count. */
    bool counted =
        !isnan(model->parameters) && !setup->job.workload.lora_rank && !setup->job.workload.mtp;
    setup->parameters = counted ? model->parameters : round(elements);
    /* A file may count its parameters at another size than the precision's. */
    double share = elements > 0 ? whole.trained_parameters / elements : 1;
    setup->trained_parameters = setup->traits & TRAINS ? round(setup->parameters * share) : NAN;
}

static void sum_work(Setup *setup)
{
    bool flops_known = false;
    for (int i = 0; i < setup->model->layer_count; i++) {
        const LayerSize *size = &setup->sizes[i];
        setup->has_blocks |= setup->model->layers[i].role == ROLE_BLOCK;
        setup->outputs_known |= !isnan(size->output_bytes);
        setup->saved_known |= setup->variants.items[0].costs[i].saved_known;
        flops_known |= !isnan(size->forward_flops);
        setup->forward_flops += fmax(size->forward_flops, 0);
        setup->model_flops += fmax(size->model_flops, 0);
    }
    if (!flops_known)
        setup->forward_flops = setup->model_flops = NAN;
}

static unsigned traits_of(const Setup *setup)
{
    const Settings *settings = &setup->settings;
    bool recomputes = false;
    for (int s = 0, count = per_stage_count(settings, EACH_STAGE); !recomputes && s < count; s++) {
        Settings own = per_stage_settings(settings, 0, s);
        recomputes = own.recompute >= RECOMPUTE_FULL;
        settings_free(&own);
    }
    unsigned serving = serving_traits(setup);
    return setup->model->traits | serving | (settings->profile ? READS_TABLE : 0) |
           (setup->schedule->forward_only ? 0 : TRAINS) |
           (settings->schedule == SCHEDULE_PIPEDREAM || serving & DECODES ? 0 : HAS_BATCHES) |
           (settings->tp > 1 ? HAS_TP : 0) | (settings->bandwidth > 0 ? 0 : HAS_NODES) |
           (recomputes && !setup->schedule->forward_only ? RECOMPUTES_FULLY : 0) |
           (settings->zero ? SHARDS_STATE : 0) | (settings->lora_rank ? HAS_ADAPTERS : 0) |
           (setup->schedule->forward_only || settings->freeze || settings->lora_rank
                ? HOLDS_UNTRAINED
                : 0) |
           (setup_engine(setup)->serving.uses_host ? USES_HOST : 0) |
           (setup->schedule->order ? SYNCS_AT_END : 0);
}

void setup_price(Setup *setup)
{
    const Engine *engine = &setup->job.workload.engine;
    for (int c = 0; c < setup->hardware.cluster_count; c++) {
        setup->hardware.clusters[c].inter_share = engine->network;
        setup->hardware.clusters[c].transfer_overhead_ms = engine->transfer_overhead_ms;
    }
    variants_free(&setup->variants);
    setup->variants = variants_build(&setup->job, &setup->settings, &setup->hardware,
                                     setup->origin_known ? &setup->measured_on : NULL);
}

static bool describe_job(Setup *setup, const Setup *like, const Settings *settings, Error *error)
{
    resolve_defaults(setup, like);
    setup->traits = traits_of(setup);
    if (!build_hardware(setup, like, error))
        return false;
    if (!setting_given(settings, SET_PRECISION) && setup->settings.precision == DTYPE_BF16 &&
        setup->model->traits & COUNTS_TOKENS && hardware_without_bf16(&setup->hardware))
        setup->settings.precision = DTYPE_FP16;
    serving_resolve(setup);
    setup->job = (Job){.model = setup->model,
                       .workload = workload_of(setup),
                       .time_factor = settings->time_factor};
    return check_settings(setup, error) && rewrites_build(&setup->job.rewrites, setup->model,
                                                          settings, &setup->job.workload, error);
}

static bool build(Setup *setup, const Setup *like, const Model *model, const Settings *settings,
                  Error *error)
{
    *setup = (Setup){.model = model, .settings = settings_copy(settings)};
    if (!describe_job(setup, like, settings, error)) {
        setup_free(setup);
        return false;
    }
    setup->job.storage = host_place_layers(quantize_layers(model, &setup->settings), model,
                                           &setup->settings, setup_engine(setup));
    resolve_timing(setup);
    setup->sizes = NEW(LayerSize, model->layer_count);
    layer_sizes(&setup->job, setup->sizes);
    setup_price(setup);
    sum_weights(setup);
    sum_work(setup);
    return true;
}

bool setup_build(Setup *setup, const Model *model, const Settings *settings, Error *error)
{
    return build(setup, NULL, model, settings, error);
}

bool setup_build_like(Setup *setup, const Setup *like, const Settings *settings)
{
    return build(setup, like, like->model, settings, NULL);
}
