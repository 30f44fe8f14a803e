/* DeepSpeed's JSON, and the flags of the Hugging Face trainer that fill in its "auto". */
#include "framework/framework.h"

static bool check(const Launch *launch, Error *error)
{
    return launch->ranks == 1 || launch->settings->zero < 2 ||
           fail_usage(error, "DeepSpeed's pipeline refuses zero 2 and 3; use zero 1, or stages 1");
}

static void list_notes(const Launch *launch, Strings *notes)
{
    if (launch->ranks > 1)
        strings_add(notes, "its JSON has no pipeline: give PipelineModule the stages yourself");
}

/* clang-format off */
static const FrameworkOption options[] = {
    {"train_batch_size", .value = "microbatch_size * microbatches * replicas", .gives = "step_samples"},
    {"train_micro_batch_size_per_gpu", .value = "microbatch_size", .also = "per-device-train-batch-size",
        .gives = "microbatch_size; own_size"},
    {"gradient_accumulation_steps", .value = "microbatches", .gives = "accumulated"},
    {"fp16.enabled", .when = "precision.fp16", .text = "true", .also = "fp16 fp16_enabled"},
    {"bf16.enabled", .when = "precision.bf16", .text = "true", .also = "bf16 bfloat16.enabled bfloat16_enabled"},
    {"zero_optimization.stage", .when = "1", .value = "zero", .also = "zero-stage zero_optimization_stage"},
    {"zero_optimization.overlap_comm", .when = "zero & grad_overlap", .text = "true", .gives = "grad_overlap"},
    {"zero_optimization.overlap_comm", .when = "zero & !grad_overlap", .text = "false", .gives = ""},
    {"gradient-checkpointing", ONLY_READ, .gives = "recompute = full"},
    {"max-seq-length", ONLY_READ, .gives = "seq_len",
        .also = "model-max-length max-seq-len max-length cutoff-len block-size"},
    {"lora-rank", ONLY_READ, .also = "lora-r lora-dim", .gives = "lora_rank"},
    {"model-name-or-path", ONLY_READ, .also = "model", .gives = "model: text"},
    {NULL},
};

static const char *const derived[] = {
    "stated_replicas = step_samples / (own_size * accumulated)",
    "microbatch_size = microbatch_size ?? (step_samples ? max(1, step_samples / (accumulated ?? 1) / replicas) : 1)",
    "global_batch = step_samples ?? (own_size ?? microbatch_size) * (accumulated ?? 1) * replicas",
    "precision = precision ?? fp32",
    "zero = zero ?? 0",
    "grad_overlap = zero ? grad_overlap ?? zero = 3 : missing",
    NULL,
};
/* clang-format on */

static const FrameworkImport import = {
    .programs = "deepspeed",
    .unmodeled =
        "zero_optimization.offload_optimizer.device zero_optimization.offload_param.device "
        "zero_optimization.cpu_offload zero_optimization.zero_hpz_partition_size "
        "zero_optimization.zero_quantized_weights "
        "zero_optimization.zero_quantized_gradients activation_checkpointing.partition_activations "
        "activation_checkpointing.cpu_checkpointing tensor_parallel.autotp_size load-in-4bit "
        "load-in-8bit",
    .derived = derived,
    .fills_gpus = true};

const Framework deepspeed_framework = {.name = "DeepSpeed",
                                       .engine = ENGINE_DEEPSPEED,
                                       .schedules = SCHEDULE_BIT(1F1B),
                                       .one_chunk = true,
                                       .check = check,
                                       .syntax = {"", " ", "\n"},
                                       .options = options,
                                       .list_notes = list_notes,
                                       .describes_job = true,
                                       .import = &import};
