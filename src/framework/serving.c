/* vLLM and SGLang, which read the blocks of each rank from a variable. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "framework/framework.h"
#include "framework/import_split.h"
#include "model/blocks.h"
#include "parts/part.h"
#include "settings/weight_format.h"

#include <string.h>

static void write_partition(const Launch *launch, Buffer *out)
{
    for (int s = 0; s < launch->plan->stage_count; s++)
        buffer_printf(out, "%s%d", s ? "," : "", blocks_in_stage(launch->model, launch->plan, s));
}

static void write_any_partition(const Launch *launch, Buffer *out)
{
    if (launch->ranks > 1)
        write_partition(launch, out);
}

/* Whether any weight of the checkpoint has this type or, for DTYPE_COUNT, any quantized one. */
static bool checkpoint_has(const Model *model, DtypeId wanted)
{
    for (int i = 0; model->storage && i < model->layer_count; i++)
        for (WeightUse use = 0; use < USE_COUNT; use++) {
            DtypeId dtype = model->storage[i].uses[use].dtype;
            if (wanted == DTYPE_COUNT ? dtype_is_quantized(dtype) : dtype == wanted)
                return true;
        }
    return false;
}

/* Both can make 8-bit weights of wider ones as they load them. */
static bool quantizes_at_load(const Launch *launch)
{
    return launch->settings->weights == WEIGHTS_FP8 && !checkpoint_has(launch->model, DTYPE_COUNT);
}

static void write_quantization(const Launch *launch, Buffer *out)
{
    buffer_puts(out, quantizes_at_load(launch) ? "fp8" : "");
}

static void write_dtype(const Launch *launch, Buffer *out)
{
    int precision = launch->settings->precision;
    buffer_puts(out, precision == DTYPE_FP32   ? "float32"
                     : precision == DTYPE_FP16 ? "float16"
                                               : "bfloat16");
}

static bool check_command(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (!(launch->model->traits & CAN_SHARD))
        return fail_usage(error, "a server's command needs the model's config.json, not a profile");
    if (settings->schedule != SCHEDULE_SERVE)
        return fail_usage(error, "a server's command needs schedule serve");
    if (settings->cp > 1)
        return fail_usage(error, "the command cannot give cp GPUs of their own; use cp 1");
    if (settings->kv_precision != DTYPE_FP8 &&
        dtypes[settings->kv_precision].bits != dtypes[settings->precision].bits)
        return fail_usage(error, "this engine caches in the model's precision or in fp8, not in %s",
                          dtypes[settings->kv_precision].name);
    int expert_gpus = mesh_expert_gpus(mesh_of(settings));
    return !(launch->model->traits & HAS_EXPERTS) || expert_gpus % settings->tp == 0 ||
           fail_usage(error,
                      "the experts must lie on whole tp groups, but ep * etp is %d and tp %d",
                      expert_gpus, settings->tp);
}

/* Its experts are all divided or all whole, over every GPU of a server's stage. */
static bool check_vllm_command(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    return check_command(launch, error) &&
           (settings->ep == 1 || settings->etp == 1 ||
            fail_usage(error,
                       "vLLM keeps experts whole under expert parallelism: use etp 1 with ep %d",
                       settings->ep * settings->etp));
}

/* The data-parallel ranks of a model with experts always share them. */
static int vllm_replicas(const Launch *launch)
{
    return launch->model->traits & HAS_EXPERTS ? mesh_replica_step(mesh_of(launch->settings))
                                               : launch->plan->replicas[0];
}

/* Replicas that share nothing must lie in one node, and have no pipeline. */
static int sglang_replicas(const Launch *launch)
{
    Mesh mesh = mesh_of(launch->settings);
    int replicas = launch->plan->replicas[0], sharing = mesh_replica_step(mesh);
    bool plain =
        sharing == 1 && launch->ranks == 1 && mesh_gpus(mesh, replicas) <= launch->host_gpus;
    return plain ? replicas : sharing;
}

static void list_notes(const Launch *launch, Strings *notes)
{
    const Settings *settings = launch->settings;
    DtypeId dtype = weight_formats[settings->weights].dtype;
    int longest = parts_model_dimension(launch->model, "max_positions");
    if (dtype_is_quantized(dtype) && !quantizes_at_load(launch) &&
        !checkpoint_has(launch->model, dtype))
        strings_add(notes, "weights %s needs a checkpoint that is quantized so",
                    setting_choice(SET_WEIGHTS, settings->weights));
    if (longest && settings->seq_len + settings->output_len > longest)
        strings_add(notes, "the model has %d positions, and the engine may refuse a longer request",
                    longest);
}

/* Its code for these types of model takes no hidden states from an earlier stage. */
static bool check_sglang(const Launch *launch, Error *error)
{
    static const char *const unpiped[] = {"gemma2"};
    const char *text = launch->model->config;
    bool suspect = false;
    for (int i = 0; text && launch->ranks > 1 && i < COUNT_OF(unpiped); i++)
        suspect |= strstr(text, unpiped[i]) != NULL;
    if (!suspect) /* the optimizer asks often */
        return true;
    Json *config = json_parse("config", text, text, NULL, NULL);
    const char *type = json_string(config, "model_type", "");
    bool ok = true;
    for (int i = 0; i < COUNT_OF(unpiped); i++)
        if (text_equal(type, unpiped[i]))
            ok = fail_usage(
                error, "SGLang cannot pipeline a model of type %s; use stages 1, with tp", type);
    json_free(config);
    return ok;
}

static const FrameworkOption options[] = {{"PP_LAYER_PARTITION", .write = write_partition}, {NULL}};

#define AT_LOAD "weights = .it is 'fp8' & !(.it is 'modelopt') ? fp8 : missing"
/* A server must hold its longest request, which by default is the model's. */
#define PROMPT "seq_len = max(1, (0 < longest ? longest : max_positions | 2048) - (output_len | 0))"

/* clang-format off */
static const FrameworkOption vllm_environment[] = {
    {"VLLM_PP_LAYER_PARTITION", .when = "laid_out", .write = write_any_partition, .gives = "layout: text"},
    {NULL},
};

static const FrameworkOption vllm_flags[] = {
    {"model", ONLY_READ, .also = "model-tag", .gives = "model: text"},
    {"tensor-parallel-size", .value = "tp", .also = "tp"},
    {"pipeline-parallel-size", .value = "ranks", .also = "pp"},
    {"data-parallel-size", .when = "1 < server_replicas", .value = "server_replicas", .also = "dp"},
    {"enable-expert-parallel", .when = "1 < ep & etp = 1", .also = "ep", .gives = "whole_experts"},
    {"max-model-len", .value = "seq_len + output_len", .also = "max-seq-len", .gives = "longest"},
    {"gpu-memory-utilization", .value = "memory_fraction"},
    {"max-num-batched-tokens", .value = "prefill_chunk"},
    /* It refuses more than a step's tokens. */
    {"max-num-seqs", .value = "max_requests < prefill_chunk ? max_requests : prefill_chunk",
        .gives = "max_requests"},
    {"dtype", .when = "precision.given", .write = write_dtype, .gives = "precision"},
    {"quantization", .when = "weights.given", .write = write_quantization, .gives = AT_LOAD},
    {"kv-cache-dtype", .when = "kv_precision.fp8", .text = "fp8", .gives = "kv_precision"},
    {"nnodes", .when = "1 < nodes", .value = "nodes"},
    {"node-rank", .when = "1 < nodes", .text = "\"$NODE_RANK\""},
    {"master-addr", .when = "1 < nodes",
        .text = "\"$MASTER_ADDR\" $([ \"$NODE_RANK\" = 0 ] || echo --headless)"},
    {NULL},
};

static const FrameworkOption sglang_environment[] = {
    {"SGLANG_PP_LAYER_PARTITION", .when = "laid_out", .write = write_any_partition, .gives = "layout: text"},
    {NULL},
};

/* Under data-parallel attention its tp, chunk and requests are those of all the replicas. */
#define SHARING "(tp < ep * etp ? server_replicas : 1)"

static const FrameworkOption sglang_flags[] = {
    {"model-path", ONLY_READ, .also = "model", .gives = "model: text"},
    {"tp-size", .value = "tp * " SHARING, .also = "tp tensor-parallel-size", .gives = "stage_gpus"},
    {"pp-size", .value = "ranks", .also = "pp pipeline-parallel-size"},
    {"dp-size", .when = "1 < server_replicas", .value = "server_replicas", .also = "dp data-parallel-size"},
    {"enable-dp-attention", .when = "1 < " SHARING, .gives = "parts_attention"},
    {"ep-size", .when = "1 < ep", .value = "ep", .also = "ep expert-parallel-size", .gives = "expert_groups"},
    {"enable-ep-moe", ONLY_READ, .also = "enable-deepep-moe", .gives = "whole_experts = 1"},
    {"moe-a2a-backend", ONLY_READ, .gives = "whole_experts = !(.it is 'none')"},
    {"context-length", .value = "seq_len + output_len", .gives = "longest"},
    {"mem-fraction-static", .value = "memory_fraction"},
    {"chunked-prefill-size", .value = "prefill_chunk * " SHARING, .gives = "step_tokens"},
    {"max-running-requests", .when = "max_requests.given", .value = "max_requests * " SHARING,
        .gives = "all_requests"},
    {"dtype", .when = "precision.given", .write = write_dtype, .gives = "precision"},
    {"quantization", .when = "weights.given", .write = write_quantization, .gives = AT_LOAD},
    {"kv-cache-dtype", .when = "kv_precision.fp8", .text = "fp8_e4m3", .gives = "kv_precision"},
    {"nnodes", .when = "1 < nodes", .value = "nodes"},
    {"node-rank", .when = "1 < nodes", .text = "\"$NODE_RANK\""},
    {"dist-init-addr", .when = "1 < nodes", .text = "\"$MASTER_ADDR:${MASTER_PORT:-29500}\""},
    {NULL},
};

static const char *const vllm_derived[] = {
    "tp = tp ?? 1",
    "stated_replicas = server_replicas ?? 1",
    "ep = experts & whole_experts ? tp * stated_replicas : 1",
    "etp = !experts ? missing : whole_experts ? 1 : tp * stated_replicas",
    PROMPT,
    NULL,
};

static const char *const sglang_derived[] = {
    "sharing = parts_attention & experts ? server_replicas ?? 1 : 1",
    "tp = max(1, (stage_gpus ?? 1) / sharing)",
    "stated_replicas = parts_attention ? sharing : server_replicas ?? 1",
    "ep = !experts ? 1 : whole_experts ? tp * sharing : expert_groups ?? 1",
    "etp = experts ? max(1, tp * sharing / ep) : missing",
    "prefill_chunk = 0 < step_tokens ? max(1, step_tokens / sharing) : missing",
    "max_requests = 0 < all_requests ? max(1, all_requests / sharing) : missing",
    PROMPT,
    NULL,
};
/* clang-format on */

static const FrameworkImport vllm_import = {
    .programs = "vllm",
    .unmodeled = "enforce-eager cpu-offload-gb speculative-config speculative-model enable-lora "
                 "kv-cache-memory-bytes "
                 "num-gpu-blocks-override decode-context-parallel-size "
                 "prefill-context-parallel-size enable-dbo "
                 "enable-eplb kv-transfer-config no-enable-chunked-prefill",
    .derived = vllm_derived,
    .read_split = partition_read_split,
    .names_model_last = true,
    .abbreviates = true};

static const FrameworkImport sglang_import = {
    .programs = "sglang",
    .unmodeled =
        "disable-cuda-graph cpu-offload-gb speculative-algorithm lora-paths max-total-tokens "
        "enable-two-batch-overlap enable-torch-compile enable-hierarchical-cache enable-eplb "
        "moe-dense-tp-size",
    .derived = sglang_derived,
    .read_split = partition_read_split,
    .names_model_last = true,
    .abbreviates = true};

static const FrameworkCommand vllm_command = {.environment = vllm_environment,
                                              .program = "vllm serve",
                                              .takes_checkpoint = true,
                                              .flags = vllm_flags,
                                              .first_port = 8000,
                                              .server_replicas = vllm_replicas,
                                              .check = check_vllm_command,
                                              .list_notes = list_notes};

static const FrameworkCommand sglang_command = {.environment = sglang_environment,
                                                .program =
                                                    "python3 -m sglang.launch_server --model-path",
                                                .takes_checkpoint = true,
                                                .flags = sglang_flags,
                                                .first_port = 30000,
                                                .server_replicas = sglang_replicas,
                                                .check = check_command,
                                                .list_notes = list_notes};

/* Unless it is told otherwise, vLLM will not start without room for the model's longest request. */
static void note_vllm_length(const Launch *launch, Strings *notes)
{
    int longest = parts_model_dimension(launch->model, "max_positions");
    if (launch->kv_tokens < longest)
        strings_add(notes,
                    "the cache holds %.0f of the model's %d positions, so give vLLM a "
                    "--max-model-len within that",
                    launch->kv_tokens, longest);
}

const Framework vllm_framework = {.name = "vLLM",
                                  .engine = ENGINE_VLLM,
                                  .cuts = CUT_BETWEEN_BLOCKS,
                                  .schedules = ANY_SCHEDULE,
                                  .one_chunk = true,
                                  .remainder = REMAINDER_BEFORE_LAST,
                                  .syntax = {"VLLM_", "=", "\n"},
                                  .list_notes = note_vllm_length,
                                  .command = &vllm_command,
                                  .import = &vllm_import,
                                  .options = options};

const Framework sglang_framework = {.name = "SGLang",
                                    .engine = ENGINE_SGLANG,
                                    .cuts = CUT_BETWEEN_BLOCKS,
                                    .schedules = ANY_SCHEDULE,
                                    .one_chunk = true,
                                    .remainder = REMAINDER_LAST,
                                    .syntax = {"SGLANG_", "=", "\n"},
                                    .check = check_sglang,
                                    .command = &sglang_command,
                                    .import = &sglang_import,
                                    .options = options};
