/* llama.cpp. Its blocks and its output are slots, of which the last so many go to the GPUs. */
#include "base/alloc.h"
#include "base/text.h"
#include "framework/import_split.h"
#include "model/blocks.h"
#include "settings/mesh.h"

static bool check(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    DtypeId cache = settings->kv_precision;
    if (!mesh_is_whole(mesh_of(settings)))
        return fail_usage(
            error,
            "llama.cpp's split by layers puts each stage on one GPU; use tp 1, and more stages");
    if (settings->engine != ENGINE_LLAMA_CPP)
        return fail_usage(error,
                          "the plan is for engine %s; use target llama.cpp, or engine llama.cpp",
                          setting_choice(SET_ENGINE, settings->engine));
    return cache < DTYPE_FP8 || cache > DTYPE_INT8 ||
           fail_usage(error, "llama.cpp has no %s cache; use kv-precision q8_0, or q4_0",
                      dtypes[cache].name);
}

/* Blocks for multi-token prediction are slots too, though nothing of them is loaded. */
static int slots_in_stage(const Launch *launch, int stage)
{
    const Model *model = launch->model;
    int before = 0;
    for (int s = 0; s < stage; s++)
        before += blocks_in_stage(model, launch->plan, s);
    int end = before + blocks_in_stage(model, launch->plan, stage);
    int slots = MAX(0, end - MAX(before, launch->settings->cpu_layers));
    return slots + (stage + 1 == launch->plan->stage_count ? 1 + model->idle_blocks : 0);
}

static void write_gpu_layers(const Launch *launch, Buffer *out)
{
    int slots = 0;
    for (int s = 0; s < launch->plan->stage_count; s++)
        slots += slots_in_stage(launch, s);
    buffer_printf(out, "%d", slots);
}

/* llama-bench takes only slashes; the other programs take those too. */
static void write_split(const Launch *launch, Buffer *out)
{
    for (int s = 0; s < launch->plan->stage_count; s++)
        buffer_printf(out, "%s%d", s ? "/" : "", slots_in_stage(launch, s));
}

static void write_cache_type(const Launch *launch, Buffer *out)
{
    DtypeId cache = launch->settings->kv_precision;
    buffer_puts(out, cache == DTYPE_FP16   ? "f16"
                     : cache == DTYPE_FP32 ? "f32"
                                           : dtypes[cache].name);
}

/* Those that llama-bench has too. */
/* clang-format off */
static const FrameworkOption options[] = {
    {"m", ONLY_READ, .also = "model", .gives = "model: text"},
    {"ngl", .write = write_gpu_layers, .also = "n-gpu-layers gpu-layers",
        .gives = "gpu_slots = .it is 'all auto -' ? missing : it"},
    {"ts", .when = "laid_out", .write = write_split, .also = "tensor-split", .gives = "layout: text"},
    {"-n-cpu-moe", .when = "cpu_experts & experts", .value = "cpu_experts", .also = "ncmoe"},
    {"cmoe", ONLY_READ, .also = "cpu-moe", .gives = "cpu_experts = blocks"},
    {"ctk", .when = "kv_precision.given", .write = write_cache_type, .also = "cache-type-k",
        .gives = "kv_precision"},
    {"ctv", .when = "kv_precision.given", .write = write_cache_type, .also = "cache-type-v"},
    {"fa", .when = "attention.eager", .value = "0", .also = "flash-attn",
        .gives = "attention = .it is 'off 0 false' ? eager : flash"},
    {"fa", .when = "attention.flash & kv_precision.given", .value = "1"},
    {"ub", .when = "prefill_chunk.given", .value = "prefill_chunk", .also = "ubatch-size"},
    {"b", .when = "2048 < prefill_chunk", .value = "prefill_chunk", .also = "batch-size", .gives = ""},
    {NULL},
};

/* Its context is that of all its slots. Left to fit, it would move layers. */
static const FrameworkOption server_flags[] = {
    {"ctx-size", .value = "slots * (seq_len + output_len)", .also = "c", .gives = "context"},
    {"parallel", .value = "slots", .also = "np"},
    {"fit", .text = "off"},
    {NULL},
};

static const char *const derived[] = {
    "cpu_layers = max(0, min(blocks, blocks + idle_blocks + 1 - (gpu_slots ?? 1000000)))",
    "concurrency = 0 < slots & output_len ? slots : missing",
    "seq_len = max(1, (context | max_positions | 4096) / max(1, slots ?? 1) - (output_len | 0))",
    "stated_replicas = 1",
    NULL,
};
/* clang-format on */

static const FrameworkImport import = {
    .programs = "llama-",
    .unmodeled =
        "ot override-tensor sm split-mode nkvo no-kv-offload md model-draft mmproj swa-full rpc",
    .derived = derived,
    .read_split = llama_cpp_read_split};

static int one_replica(const Launch *launch)
{
    return 1;
}

static const FrameworkCommand command = {.program = "llama-server -m",
                                         .takes_checkpoint = true,
                                         .only_gguf = true,
                                         .flags = server_flags,
                                         .script = "",
                                         .server_replicas = one_replica,
                                         .first_port = 8080};

const Framework llama_cpp_framework = {.name = "llama.cpp",
                                       .engine = ENGINE_LLAMA_CPP,
                                       .cuts = CUT_AT_BLOCKS,
                                       .schedules = SCHEDULE_BIT(SERVE),
                                       .one_chunk = true,
                                       .check = check,
                                       .remainder = REMAINDER_SPREAD,
                                       .syntax = {"-", " ", " "},
                                       .options = options,
                                       .command = &command,
                                       .import = &import,
                                       .describes_job = true};
