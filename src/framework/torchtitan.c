/* torchtitan. Exports are for its configs in Python, as they have been since 20 August 2026. */
#include "base/text.h"
#include "framework/import_split.h"
#include "framework/torch.h"
#include "model/blocks.h"
#include "parts/part.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static bool check_sharding(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    int kv_heads = parts_model_dimension(launch->model, "kv_heads");
    long tokens = (long)settings->microbatch_size * settings->seq_len;
    if (kv_heads % settings->tp)
        return fail_usage(error, "torchtitan needs a tp that divides the %d key-value heads",
                          kv_heads);
    if (kv_heads && tokens % settings->tp)
        return fail_usage(error, "torchtitan needs a tp that divides a micro-batch's %ld tokens",
                          tokens);
    /* An export without the target writes FSDP, and says so. */
    return settings->zero != 1 || settings->target != TARGET_TORCHTITAN ||
           fail_usage(error, "torchtitan shards with FSDP, and has no zero 1; use zero 2 or 3");
}

static bool check_torchtitan(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (settings->precision == DTYPE_FP16)
        return fail_usage(error, "torchtitan has no fp16; use precision bf16");
    if (!check_sharding(launch, error))
        return false;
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
            strings_add(&names, launch->dialect == DIALECT_OLDER ? "output" : "lm_head");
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

static double read_schedule(const char *text)
{
    for (int schedule = 0; schedule < SCHEDULE_COUNT; schedule++)
        if (torch_schedule_classes[schedule] &&
            strcasecmp(torch_schedule_classes[schedule], text) == 0)
            return schedule;
    return NAN;
}

static void write_recomputation(const Launch *launch, Buffer *out)
{
    buffer_puts(out, setting_choice(SET_RECOMPUTE, launch->settings->recompute));
}

/* torchtitan takes its expert groups from the replicas that it shards over, and shards over cp too.
 */
#define SHARDS "(zero ? (shard_group ? shard_group / cp : replicas) : ep)"

#define FORMERLY .only = IN(OLDER)

/* clang-format off */
static const FrameworkOption options[] = {
    {"parallelism.module_fqns_per_model_part", .when = "laid_out", .write = write_model_parts,
        .gives = "layout: text"},
    {"parallelism.pipeline_parallel_layers_per_stage", ONLY_READ, .gives = "chunk_blocks"},
    {"parallelism.pipeline_parallel_first_stage_less_layers", ONLY_READ, .gives = "first_less"},
    {"parallelism.pipeline_parallel_last_stage_less_layers", ONLY_READ, .gives = "last_less"},
    {"parallelism.pipeline_parallel_degree", .value = "ranks",
        .also = "experimental.pipeline_parallel_degree training.pipeline_parallel_degree"},
    {"parallelism.pipeline_parallel_schedule", .write = write_schedule, .read = read_schedule,
        .also = "experimental.pipeline_parallel_schedule", .gives = "schedule"},
    {"parallelism.num_pp_microbatches", .value = "microbatches", .only = IN(PLAIN),
        .gives = "piped"},
    {"parallelism.data_parallel_replicate_degree", .value = "replicas / " SHARDS,
        .also = "training.data_parallel_replicate_degree", .gives = "copies"},
    {"parallelism.data_parallel_shard_degree", .value = SHARDS,
        .also = "training.data_parallel_shard_degree training.data_parallel_degree", .gives = "shards"},
    {"parallelism.tensor_parallel_degree", .value = "tp", .also = "training.tensor_parallel_degree"},
    {"parallelism.enable_sequence_parallel", .when = "1 < tp & !sequence_parallel", .text = "False",
        .gives = "sequence_parallel"},
    {"parallelism.expert_parallel_degree", .when = "1 < ep", .value = "ep"},
    {"parallelism.expert_tensor_parallel_degree", .when = "1 < ep", .value = "etp", FORMERLY,
        .gives = "expert_shards"},
    {"parallelism.context_parallel_degree", .when = "1 < cp", .value = "cp",
        .also = "experimental.context_parallel_degree"},
    {"parallelism.fsdp_reshard_after_forward", .when = "zero = 2", .text = "\"never\"",
        .also = "training.fsdp_reshard_after_forward", .gives = "stays_gathered = .it is 'never'"},
    {"compile.enable", .when = "compile", .text = "True", .also = "training.compile", .gives = "compile"},
    {"compile.enable_async_tensor_parallel", .when = "comm_overlap & 1 < tp", .text = "True",
        .only = IN(PLAIN), .gives = "comm_overlap"},
    {"parallelism.enable_async_tensor_parallel", .when = "comm_overlap & 1 < tp", .text = "True",
        FORMERLY, .also = "experimental.enable_async_tensor_parallel", .gives = "comm_overlap"},
    {"training.disable_cuda_graphs", .when = "!cuda_graphs", .text = "True", .only = IN(PLAIN),
        .gives = "cuda_graphs = !it"},
    {"activation_checkpoint", .when = "recompute.none", .text = "None", .only = IN(PLAIN),
        .gives = "recompute = .it is 'null none' ? none : .it is 'full' ? full : selective"},
    {"activation_checkpoint", .when = "recompute.full", .text = "FullAC.Config()", .only = IN(PLAIN),
        .gives = ""},
    {"activation_checkpoint.mode", .write = write_recomputation, FORMERLY,
        .gives = "recompute = .it is 'none' ? none : .it is 'full' ? full : "
            ".it is 'selective memory_budget' ? selective : it"},
    {"model.converters", ONLY_READ, .gives = "matmul = .it is 'mx' ? mxfp8 : .it is 'float8' ? fp8 : missing"},
    {"float8.enable_float8_linear", ONLY_READ, .gives = "matmul = fp8"},
    {"training.dtype", ONLY_READ,
        .gives = "optimizer_precision; grad_precision = .it is 'bfloat16' ? bf16 : missing"},
    {"loss.num_chunks", ONLY_READ, .gives = "loss_chunks"},
    {"model.hf_assets_path", ONLY_READ, .also = "hf_assets_path", .gives = "model: text"},
    {NULL},
};

/* These are known only for a model that has dimensions. */
static const FrameworkOption batch[] = {
    {"training.max_context_length", .value = "seq_len", .only = IN(PLAIN)},
    {"training.num_tokens_per_microbatch_per_dp_rank", .value = "microbatch_size * seq_len",
        .only = IN(PLAIN), .gives = "microbatch_tokens"},
    {"training.num_tokens_per_train_step", .value = "microbatch_size * seq_len * microbatches * replicas",
        .only = IN(PLAIN), .gives = "step_tokens"},
    {"training.mixed_precision_param", .when = "precision.fp32", .text = "\"float32\"",
        .gives = "precision"},
    {"training.seq_len", .value = "seq_len", FORMERLY},
    {"training.local_batch_size", .value = "microbatch_size * (1 < ranks ? microbatches : 1)", FORMERLY,
        .also = "training.batch_size", .gives = "local_batch"},
    {"training.global_batch_size", .value = "microbatch_size * microbatches * replicas", FORMERLY,
        .gives = "step_samples"},
    {"parallelism.pipeline_parallel_microbatch_size", .when = "1 < ranks", .value = "microbatch_size",
        FORMERLY, .gives = "piped_samples"},
    {NULL},
};

static const char *const derived[] = {
    "tp = tp ?? 1", "cp = cp ?? 1", "ep = ep ?? 1", "ranks = ranks ?? 1",
    "etp = 1 < ep ? expert_shards ?? 1 : missing",
    "chunks = ranks < 2 | schedule.gpipe | schedule.1f1b | !schedule ? 1 : "
        "chunk_blocks ? (blocks + 1 + chunk_blocks) / chunk_blocks / ranks : 2",
    "stated_replicas = 0 < shards ? shards * (copies ?? 1) : 1 < copies & !gpus ? copies : missing",
    "zero = shards = 1 & cp = 1 ? 0 : stays_gathered ? 2 : 3",
    "shard_group = zero & 1 < copies ? max(1, replicas / copies) * cp : missing",
    "seq_len = seq_len ?? 2048",
    "microbatch_size = older ? (1 < ranks ? piped_samples ?? 1 : local_batch ?? 8) : "
        "max(1, (microbatch_tokens ?? 16384) / seq_len)",
    "global_batch = 0 < step_samples ? step_samples : 0 < step_tokens ? step_tokens / seq_len : "
        "replicas * (older ? local_batch ?? 8 : microbatch_size * (1 < ranks ? piped ?? 1 : 1))",
    "recompute = recompute ?? selective",
    "sequence_parallel = sequence_parallel ?? 1",
    "precision = precision ?? bf16",
    "cuda_graphs = cuda_graphs ?? !older & ranks < 2",
    "compile = compile ?? 0", "comm_overlap = comm_overlap ?? 0",
    NULL,
};
/* clang-format on */

static const FrameworkImport import = {
    .programs = "torchtitan run_train",
    .older_signs = "training.local_batch_size training.batch_size training.seq_len model.flavor "
                   "job.config_file",
    .unmodeled =
        "training.enable_cpu_offload activation_checkpoint.selective_ac_option "
        "parallelism.disable_loss_parallel "
        "parallelism.pipeline_parallel_schedule_csv experimental.pipeline_parallel_split_points "
        "parallelism.pipeline_parallel_split_points optimizer.early_step_in_backward "
        "quantize.linear.float8.enable_fsdp_float8_all_gather float8.enable_fsdp_float8_all_gather",
    .derived = derived,
    .read_split = torchtitan_read_split,
    .fills_gpus = true};

static void list_notes(const Launch *launch, Strings *notes)
{
    if (launch->settings->recompute == RECOMPUTE_FULL)
        strings_add(notes, "import FullAC from torchtitan.distributed.activation_checkpoint");
}

const Framework torchtitan_framework = {.name = "torchtitan",
                                        .engine = ENGINE_TORCHTITAN,
                                        .cuts = CUT_AT_BLOCKS,
                                        .schedules = TORCH_TRAINING_SCHEDULES,
                                        .stages_alike = true,
                                        .check_schedule = torch_check_microbatches,
                                        .check = check_torchtitan,
                                        .counts_ends = true,
                                        .syntax = {"config.", " = ", "\n"},
                                        .options = options,
                                        .dimensions = batch,
                                        .list_notes = list_notes,
                                        .describes_job = true,
                                        .import = &import};
