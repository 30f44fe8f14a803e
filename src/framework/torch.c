#include "framework/torch.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/blocks.h"

const char *const torch_schedule_classes[SCHEDULE_COUNT] = {
    [SCHEDULE_GPIPE] = "GPipe",
    [SCHEDULE_1F1B] = "1F1B",
    [SCHEDULE_INTERLEAVED] = "Interleaved1F1B",
    [SCHEDULE_INTERLEAVED_ZB] = "InterleavedZeroBubble",
    [SCHEDULE_ZBV] = "ZBVZeroBubble",
    [SCHEDULE_DUALPIPEV] = "DualPipeV",
    [SCHEDULE_SERVE] = "GPipe",
};

static bool check_microbatches(const Launch *launch, Error *error)
{
    int schedule = launch->settings->schedule, ranks = launch->ranks,
        microbatches = launch->microbatches;
    const char *name = setting_choice(SET_SCHEDULE, schedule);
    int least = schedule == SCHEDULE_1F1B ? ranks : schedule == SCHEDULE_DUALPIPEV ? 2 * ranks : 1;
    if (microbatches < least)
        return fail_usage(error,
                          "PyTorch's %s needs at least %d micro-batches on %d rank%s, not %d", name,
                          least, ranks, text_plural(ranks), microbatches);
    int rounds = MAX(1, microbatches / ranks);
    bool interleaved = schedule == SCHEDULE_INTERLEAVED || schedule == SCHEDULE_INTERLEAVED_ZB;
    return !interleaved || microbatches % rounds == 0 ||
           fail_usage(error,
                      "PyTorch's %s cannot deal %d micro-batches into %d equal rounds; use a "
                      "multiple of %d",
                      name, microbatches, rounds, ranks);
}

#define TRAINING_SCHEDULES                                                                         \
    (SCHEDULE_BIT(GPIPE) | SCHEDULE_BIT(1F1B) | SCHEDULE_BIT(INTERLEAVED) |                        \
     SCHEDULE_BIT(INTERLEAVED_ZB) | SCHEDULE_BIT(ZBV) | SCHEDULE_BIT(DUALPIPEV))

const Framework torch_framework = {.name = "PyTorch",
                                   .cuts = CUT_AT_MODULES,
                                   .schedules = TRAINING_SCHEDULES | SCHEDULE_BIT(SERVE),
                                   .check_schedule = check_microbatches};

static bool check_torchtitan(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (settings->comm_overlap && settings->tp > 1 && !settings->compile)
        return fail_usage(error, "torchtitan overlaps tp collectives only with compile on");
    if (settings->cuda_graphs && launch->ranks > 1)
        return fail_usage(error,
                          "torchtitan cannot run a pipeline with CUDA graphs; use cuda-graphs off");
    if (settings->zero && settings->shard_group % settings->cp)
        return fail_usage(
            error, "torchtitan always shards over cp, so shard-group must be a multiple of %d",
            settings->cp);
    return !launch->model->tie_count || launch->ranks == 1 ||
           fail_usage(error, "torchtitan does not pipeline a model with tied weights (%.80s)",
                      launch->model->ties[0].name);
}

/* The names are those of torchtitan's own decoder, whatever the file called its modules. */
static void write_model_parts(const Launch *launch, Buffer *out)
{
    const Plan *plan = launch->plan;
    buffer_puts(out, "[\n");
    for (int s = 0, block = 0; s < plan->stage_count; s++) {
        Strings names = {0};
        if (s == 0)
            strings_add(&names, "tok_embeddings");
        for (int i = blocks_in_stage(launch->model, plan, s); i > 0; i--)
            strings_add(&names, "layers.%d", block++);
        if (s + 1 == plan->stage_count) {
            strings_add(&names, "norm");
            strings_add(&names, "lm_head");
        }
        char *list = strings_join(&names, "\", \"");
        buffer_printf(out, "    [\"%s\"],\n", list);
        free(list);
        strings_free(&names);
    }
    buffer_puts(out, "]");
}

static void write_schedule(const Launch *launch, Buffer *out)
{
    buffer_printf(out, "\"%s\"", torch_schedule_classes[launch->settings->schedule]);
}

/* torchtitan takes its expert groups from the replicas that it shards over, and shards over cp too.
 */
#define SHARDS "(zero ? (shard_group ? shard_group / cp : replicas) : ep)"

/* clang-format off */
static const FrameworkOption torchtitan_options[] = {
    {"parallelism.module_fqns_per_model_part", .write = write_model_parts},
    {"parallelism.pipeline_parallel_degree", .value = "ranks"},
    {"parallelism.pipeline_parallel_schedule", .write = write_schedule},
    {"parallelism.num_pp_microbatches", .value = "microbatches"},
    {"parallelism.data_parallel_replicate_degree", .value = "replicas / " SHARDS},
    {"parallelism.data_parallel_shard_degree", .value = SHARDS},
    {"parallelism.tensor_parallel_degree", .value = "tp"},
    {"parallelism.enable_sequence_parallel", .when = "1 < tp & !sequence_parallel", .text = "False"},
    {"parallelism.expert_parallel_degree", .when = "1 < ep", .value = "ep"},
    {"parallelism.context_parallel_degree", .when = "1 < cp", .value = "cp"},
    {"parallelism.fsdp_reshard_after_forward", .when = "zero = 2", .text = "\"never\""},
    {"compile.enable", .when = "compile", .text = "True"},
    {"compile.enable_async_tensor_parallel", .when = "comm_overlap & 1 < tp", .text = "True"},
    {"training.disable_cuda_graphs", .when = "!cuda_graphs & (cuda_graphs.given | 1 < ranks)", .text = "True"},
    {NULL},
};
/* clang-format on */

const Framework torchtitan_framework = {.name = "torchtitan",
                                        .engine = ENGINE_TORCHTITAN,
                                        .cuts = CUT_AT_BLOCKS,
                                        .schedules = TRAINING_SCHEDULES,
                                        .stages_alike = true,
                                        .check_schedule = check_microbatches,
                                        .check = check_torchtitan,
                                        .counts_ends = true,
                                        .syntax = {"config.", " = ", "\n"},
                                        .options = torchtitan_options,
                                        .describes_job = true};
