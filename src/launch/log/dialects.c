/* The lines of each framework's log. A row acts on any line that holds its mark. */
#include "launch/log/reader.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MIB 1048576.0
#define GIB 1073741824.0

/* The rule's name, if it has one, labels the step's number. */
static void step(LogReader *reader, const LogRule *rule, const char *rest)
{
    double number = rule->name ? log_number_after(reader->line, rule->name) : NAN;
    series_add(&reader->series[rule->series], number, log_number(rest) * rule->scale);
}

static RankMemory *rank_memory(LogReader *reader)
{
    int rank = log_rank(reader);
    rank = MAX(rank, 0);
    while (reader->rank_count <= rank)
        APPEND(reader->ranks, reader->rank_count, (RankMemory){0});
    return &reader->ranks[rank];
}

static void allocated(LogReader *reader, const LogRule *rule, const char *rest)
{
    RankMemory *memory = rank_memory(reader);
    memory->allocated_bytes = fmax(memory->allocated_bytes, log_number(rest) * rule->scale);
}

static void reserved(LogReader *reader, const LogRule *rule, const char *rest)
{
    RankMemory *memory = rank_memory(reader);
    memory->reserved_bytes = fmax(memory->reserved_bytes, log_number(rest) * rule->scale);
}

static void titan_step(LogReader *reader, const LogRule *rule, const char *rest)
{
    const char *memory = strstr(reader->line, "memory: ");
    if (!memory || !strstr(reader->line, "step:") || strstr(reader->line, "validate step"))
        return;
    reader->frameworks |= 1 << LOG_TORCHTITAN;
    step(reader, &(LogRule){.name = "step:", .scale = 1, .series = SERIES_TOKENS_PER_GPU_S}, rest);
    reserved(reader, &(LogRule){.scale = GIB}, memory + strlen("memory: "));
}

/* "Model NAME FLAVOR size: N total parameters" */
static void titan_model(LogReader *reader, const LogRule *rule, const char *rest)
{
    const char *start = strstr(reader->line, "Model ");
    Strings words = strings_split(start ? start : "", " ");
    if (words.count > 3 && text_equal(words.items[3], "size:")) {
        log_set(reader, "model.name", words.items[1]);
        log_set(reader, "model.flavor", words.items[2]);
    }
    strings_free(&words);
}

/* "Applied full activation checkpointing", or FullAC and the like. */
static void titan_recompute(LogReader *reader, const LogRule *rule, const char *rest)
{
    static const char *const modes[][2] = {{"full Full", "full"},
                                           {"selective Selective", "selective"},
                                           {"budget Budget", "memory_budget"}};
    const char *applied = strstr(reader->line, "Applied ");
    for (int i = 0; applied && i < COUNT_OF(modes); i++)
        if (launch_mentions(applied, modes[i][0]))
            log_set(reader, "activation_checkpoint.mode", modes[i][1]);
}

static void titan_batch(LogReader *reader, const LogRule *rule, const char *rest)
{
    static const char *const labels[][2] = {
        {"local batch size ", "training.local_batch_size"},
        {"global batch size ", "training.global_batch_size"},
        {"gradient accumulation steps ", "gradient_accumulation_steps"},
        {"sequence length ", "training.seq_len"},
        {"maximum context length ", "training.max_context_length"},
        {"tokens per DP rank, ", "training.num_tokens_per_train_step"},
    };
    for (int i = 0; i < COUNT_OF(labels); i++)
        log_set_number(reader, labels[i][1], log_number_after(reader->line, labels[i][0]));
    if (strstr(rest, "tokens per DP rank"))
        log_set_number(reader, "tokens_per_dp_rank", log_number(rest));
}

/* "1F1B with 8 microbatches and 4 stages" */
static void titan_schedule(LogReader *reader, const LogRule *rule, const char *rest)
{
    log_word(reader, rule, rest);
    log_set_number(reader, "parallelism.num_pp_microbatches", log_number_after(rest, " with "));
    log_set_number(reader, "pipeline_stages", log_number_after(rest, " microbatches and "));
}

static void titan_gpu(LogReader *reader, const LogRule *rule, const char *rest)
{
    const char *end = strstr(rest, " with ");
    Measured *measured = &reader->measured;
    if (!end || !strstr(end, "GiB memory"))
        return;
    snprintf(measured->gpu_name, sizeof measured->gpu_name, "%.*s", (int)(end - rest), rest);
    measured->gpu_bytes = log_number_after(end, " with ") * GIB;
}

static void world(LogReader *reader, const LogRule *rule, const char *rest)
{
    double gpus = log_number(rest + strspn(rest, ". "));
    if (gpus >= 1 && gpus <= MEASURED_MAX_RANKS)
        reader->file.gpus = gpus;
}

static void processes(LogReader *reader, const LogRule *rule, const char *rest)
{
    if (log_number(rest) >= 1 && log_number(rest) <= MEASURED_MAX_RANKS)
        reader->file.gpus_per_node = log_number(rest);
}

/* Of several runs in one log, the last holds. */
static void new_run(LogReader *reader, const LogRule *rule, const char *rest)
{
    bool stepped = false;
    for (int i = 0; i < SERIES_COUNT; i++) {
        stepped |= reader->series[i].kept != NULL;
        series_free(&reader->series[i]);
    }
    Measured *measured = &reader->measured;
    if (!stepped && !measured->out_of_memory)
        return;
    strings_add_once(&reader->file.warnings, "the log holds several runs; the last is read");
    free(reader->ranks);
    reader->ranks = NULL;
    reader->rank_count = 0;
    measured->out_of_memory = false;
    measured->oom_rank = measured->oom_gpu = -1;
    measured->oom_line = 0;
}

static void server_arguments(LogReader *reader, const LogRule *rule, const char *rest)
{
    Measured *measured = &reader->measured;
    new_run(reader, rule, rest);
    measured->kv_tokens = measured->kv_bytes = measured->weight_bytes = NAN;
    log_fields(reader, rule, rest);
}

/* Among much else, it has vLLM's defaults, some under other names. */
static void vllm_engine(LogReader *reader, const LogRule *rule, const char *rest)
{
    static const char *const labels[][2] = {
        {" model=", "model"},
        {" dtype=torch.", "dtype"},
        {" max_seq_len=", "max_model_len"},
        {" tensor_parallel_size=", "tensor_parallel_size"},
        {" pipeline_parallel_size=", "pipeline_parallel_size"},
        {" data_parallel_size=", "data_parallel_size"},
        {" quantization=", "quantization"},
        {" enforce_eager=", "enforce_eager"},
        {" kv_cache_dtype=", "kv_cache_dtype"},
    };
    for (int i = 0; i < COUNT_OF(labels); i++) {
        const char *found = strstr(rest, labels[i][0]);
        if (found)
            log_word(reader, &(LogRule){.name = labels[i][1]}, found + strlen(labels[i][0]));
    }
}

static void kv_tokens(LogReader *reader, const LogRule *rule, const char *rest)
{
    reader->measured.kv_tokens = fmin(reader->measured.kv_tokens, log_number(rest) * rule->scale);
}

static void kv_blocks(LogReader *reader, const LogRule *rule, const char *rest)
{
    kv_tokens(reader, &(LogRule){.scale = log_option(reader, "block_size", 16)}, rest);
}

static void kv_bytes(LogReader *reader, const LogRule *rule, const char *rest)
{
    reader->measured.kv_bytes = fmin(reader->measured.kv_bytes, log_number(rest) * GIB);
}

static void sglang_cache(LogReader *reader, const LogRule *rule, const char *rest)
{
    double gib = log_number_after(rest, " K size:") + log_number_after(rest, " V size:");
    gib = isnan(gib) ? log_number_after(rest, "KV size:") : gib;
    reader->measured.kv_bytes = fmin(reader->measured.kv_bytes, gib * GIB);
    reader->measured.kv_tokens =
        fmin(reader->measured.kv_tokens, log_number_after(rest, "#tokens:"));
}

static void weights(LogReader *reader, const LogRule *rule, const char *rest)
{
    double gib = rule->name ? log_number_after(rest, rule->name) : log_number(rest);
    reader->measured.weight_bytes = fmax(reader->measured.weight_bytes, gib * GIB);
}

/* The first report that names a rank holds; before it, the first of all. */
static void out_of_memory(LogReader *reader, const LogRule *rule, const char *rest)
{
    Measured *measured = &reader->measured;
    if (strstr(reader->line, "arning") || strstr(reader->line, "WARNING") ||
        (measured->out_of_memory && (measured->oom_rank >= 0 || log_rank(reader) < 0)))
        return;
    double gpu = log_number_after(rest, "GPU "), gib = log_number_after(rest, "total capacity of ");
    measured->out_of_memory = true;
    measured->oom_rank = log_rank(reader);
    measured->oom_gpu = gpu >= 0 && gpu < MEASURED_MAX_RANKS ? (int)gpu : -1;
    measured->oom_line = reader->line_number;
    if (isnan(measured->gpu_bytes))
        measured->gpu_bytes = gib * GIB;
}

const LogRule log_rules[] = {
    {"CUDA out of memory", .action = out_of_memory},
    {"HIP out of memory", .action = out_of_memory},
    {"CUDA error: out of memory", .action = out_of_memory},
    {"+ ", .action = log_command},

    {"- arguments ---", LOG_MEGATRON, new_run},
    {" ..", .action = log_dotted_line},
    {"using world size: ", LOG_MEGATRON, world},
    {"elapsed time per iteration (ms):", LOG_MEGATRON, step, " iteration ", 1, SERIES_ITERATION_MS},
    {"| global batch size:", LOG_MEGATRON, log_word, "global_batch_size"},
    {"| max allocated:", LOG_MEGATRON, allocated, .scale = MIB},
    {"| max reserved:", LOG_MEGATRON, reserved, .scale = MIB},

    {"- Task Configuration -", LOG_BRIDGE, log_open_block},
    {"Step Time : ", LOG_BRIDGE, step, NULL, 1000, SERIES_STEP_MS},
    {"mem-max-allocated-gigabytes:", LOG_BRIDGE, allocated, .scale = 1e9},
    {"mem-max-reserved-gigabytes:", LOG_BRIDGE, reserved, .scale = 1e9},

    {"[NeMo I ", LOG_NEMO},
    {"* Experiment configuration *", LOG_NEMO, log_open_block},
    {"train_step_timing in s=", LOG_NEMO, step, "global_step=", 1000, SERIES_STEP_MS},
    {"train_step_timing in s:", LOG_NEMO, step, "global_step:", 1000, SERIES_STEP_MS},
    {"| global_batch_size:", LOG_NEMO, log_word, "model.global_batch_size"},
    {"registered. Starting with ", .action = world},

    {"[titan] ", LOG_TORCHTITAN},
    {"device mesh with ", LOG_TORCHTITAN, log_mesh},
    {"device mesh with ", .action = new_run},
    {"Running with configs: {", LOG_TORCHTITAN, log_open_block},
    {"Running with args: {", LOG_TORCHTITAN, log_open_block},
    {"Trainer is initialized with ", LOG_TORCHTITAN, titan_batch},
    {"Training starts at step", LOG_TORCHTITAN, titan_batch},
    {"Using pipeline schedule ", LOG_TORCHTITAN, titan_schedule,
     "parallelism.pipeline_parallel_schedule"},
    {" total parameters", .action = titan_model},
    {"activation checkpointing", .action = titan_recompute},
    {"capacity: ", .action = titan_gpu},
    {"tps: ", .action = titan_step},
    {"wps: ", .action = titan_step},

    {"DeepSpeed info: ", LOG_DEEPSPEED},
    {"  json = {", LOG_DEEPSPEED, log_open_block},
    {"dist_world_size=", LOG_DEEPSPEED, world},
    {"num_local_procs=", LOG_DEEPSPEED, processes},
    {"]   world_size .", LOG_DEEPSPEED, world},
    {"]   train_batch_size .", LOG_DEEPSPEED, log_word, "train_batch_size"},
    {"]   train_micro_batch_size_per_gpu ", LOG_DEEPSPEED, log_word,
     "train_micro_batch_size_per_gpu"},
    {"]   gradient_accumulation_steps ", LOG_DEEPSPEED, log_word, "gradient_accumulation_steps"},
    {"]   zero_config .", LOG_DEEPSPEED, log_fields, "zero_optimization"},
    {"iter time (s):", LOG_DEEPSPEED, step, "steps:", 1000, SERIES_STEP_MS},
    {"CurrSamplesPerSec=", LOG_DEEPSPEED, step, "global_step=", 1, SERIES_SAMPLES_PER_S},
    {"MaxMemAllocated=", LOG_DEEPSPEED, allocated, .scale = GIB},

    {"non-default args: ", LOG_VLLM, server_arguments, ""},
    {"] args: ", .action = log_fields, ""},
    {"LLM engine (v", LOG_VLLM, vllm_engine},
    {"is enabled with max_num_batched_tokens=", LOG_VLLM, log_word, "max_num_batched_tokens"},
    {"Maximum concurrency for ", LOG_VLLM, log_word, "max_model_len"},
    {"Model loading took ", LOG_VLLM, weights},
    {"Loading model weights took ", LOG_VLLM, weights},
    {"Available KV cache memory:", LOG_VLLM, kv_bytes},
    {"reserved for KV Cache is ", LOG_VLLM, kv_bytes},
    {"GPU KV cache size:", LOG_VLLM, kv_tokens, .scale = 1},
    {"# GPU blocks:", LOG_VLLM, kv_blocks},
    {"# cuda blocks:", LOG_VLLM, kv_blocks},

    {"server_args=", LOG_SGLANG, server_arguments, ""},
    {"Load weight end.", LOG_SGLANG, weights, "mem usage="},
    {"KV Cache is allocated.", LOG_SGLANG, sglang_cache},
    {"max_total_num_tokens=", LOG_SGLANG, kv_tokens, .scale = 1},
    {", context_len=", .action = log_word, "context_length"},
    {NULL},
};

_Static_assert(COUNT_OF(log_rules) <= LOG_MAX_RULES + 1, "each rule has a bit");
