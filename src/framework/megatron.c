/* Megatron-LM. It takes the replicas from the number of GPUs that the job is started on. */
#include "base/alloc.h"
#include "base/rule.h"
#include "base/units.h"
#include "framework/framework.h"
#include "model/blocks.h"
#include "parts/part.h"
#include "parts/stacks.h"

/* Shorter runs of equal stages are easier to read written out. */
enum { LEAST_GROUPED_STAGES = 8 };

static bool check_schedule(const Launch *launch, Error *error)
{
    int ranks = launch->ranks;
    if (launch->settings->schedule != SCHEDULE_INTERLEAVED)
        return true;
    if (ranks < 2 || launch->settings->chunks < 2)
        return fail_usage(error, "Megatron interleaves only with 2 or more ranks and chunks; use "
                                 "schedule 1f1b");
    return launch->microbatches % ranks == 0 ||
           fail_usage(
               error,
               "Megatron interleaves only a multiple of %d micro-batches on %d ranks, not %d",
               ranks, ranks, launch->microbatches);
}

static bool check_tp(const Launch *launch, Error *error)
{
    const Model *model = launch->model;
    const Settings *settings = launch->settings;
    bool sparse = model->traits & HAS_EXPERTS;
    if (settings->tp == 1)
        return true;
    if (sparse && mesh_of(settings).etp > 1 &&
        (parts_model_dimension(model, "output_bias") || parts_model_dimension(model, "mlp_bias")))
        return fail_usage(
            error, "Megatron cannot divide experts that have biases by tp; use ep, with etp 1");
    if (settings->comm_overlap && !settings->sequence_parallel)
        return fail_usage(error, "Megatron overlaps tp collectives only with sequence-parallel on");
    if (sparse && !settings->sequence_parallel)
        return fail_usage(error, "Megatron needs sequence-parallel on for experts with tp");
    return !settings->sequence_parallel || settings->seq_len % settings->tp == 0 ||
           fail_usage(error, "Megatron's sequence parallelism cannot divide seq-len %d by tp %d",
                      settings->seq_len, settings->tp);
}

static bool check_ep_overlap(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (!settings->comm_overlap || settings->ep == 1)
        return true;
    if (launch->ranks > 1 && settings->chunks == 1)
        return fail_usage(error, "Megatron overlaps ep collectives in a pipeline only if it is "
                                 "interleaved; use schedule interleaved, or comm-overlap off");
    return settings->recompute != RECOMPUTE_FULL ||
           fail_usage(error, "Megatron cannot overlap ep collectives with recompute full; use "
                             "recompute selective, or comm-overlap off");
}

static bool check_memory_savers(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (settings->offload_layers &&
        (launch->ranks > 1 || settings->recompute || settings->cuda_graphs))
        return fail_usage(error,
                          "Megatron offloads activations only without a pipeline, recomputation "
                          "and CUDA graphs; use recompute-layers in its place");
    if (settings->offload_layers >= blocks_in_model(launch->model))
        return fail_usage(error,
                          "Megatron cannot offload every block; offload-layers can be up to %d",
                          blocks_in_model(launch->model) - 1);
    return settings->optimizer_precision == DTYPE_FP32 ||
           (settings->zero && settings->optimizer == OPTIMIZER_ADAM) ||
           fail_usage(error,
                      "Megatron narrows the optimizer's state only for adam with zero 1 or more");
}

static bool check(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    int pieces = 2 * settings->cp;
    if (settings->cp > 1 && settings->seq_len % pieces)
        return fail_usage(error,
                          "Megatron needs a seq-len that is a multiple of 2 * cp, such as %d",
                          (settings->seq_len / pieces + 1) * pieces);
    return check_tp(launch, error) && check_ep_overlap(launch, error) &&
           check_memory_savers(launch, error);
}

static void put_blocks(Buffer *out, int count)
{
    if (count)
        buffer_puts(out, count == 1 ? "t" : label_of("t*%d", count).text);
}

static void write_layout(const Launch *launch, Buffer *out)
{
    const Model *model = launch->model;
    const Plan *plan = launch->plan;
    int last = plan->stage_count - 1;
    buffer_puts(out, "'E");
    for (int s = 0, run; s < last; s += run) {
        int blocks = blocks_in_stage(model, plan, s);
        for (run = 1; s && s + run < last && blocks_in_stage(model, plan, s + run) == blocks;)
            run++;
        if (run < LEAST_GROUPED_STAGES)
            run = 1;
        buffer_puts(out, run > 1 ? "(" : "");
        put_blocks(out, blocks);
        buffer_puts(out, run > 1 ? label_of("|)*%d,", run).text : "|");
    }
    put_blocks(out, blocks_in_stage(model, plan, last));
    for (int depth = 0; depth < launch->settings->mtp; depth++)
        buffer_putc(out, 'm');
    buffer_puts(out, "L'");
}

static bool block_has(const Model *model, int block, const char *dimension)
{
    int layer = model->layer_count - 1 - blocks_in_model(model) + block;
    return parts_dimension(parts_of_layer(model, layer), dimension) > 0;
}

/* Which blocks have a dimension, as in '[0]*3+[1]*58'; nothing if all do. */
static void put_pattern(const Model *model, const char *dimension, Buffer *out)
{
    int blocks = blocks_in_model(model);
    for (int first = 0, end; first < blocks; first = end) {
        bool has = block_has(model, first, dimension);
        for (end = first; end < blocks && block_has(model, end, dimension) == has;)
            end++;
        if (end - first == blocks)
            return;
        buffer_printf(out, "%s[%d]%s", first ? "+" : "'", has,
                      end - first > 1 ? label_of("*%d", end - first).text : "");
    }
    buffer_putc(out, '\'');
}

static void write_windowed_blocks(const Launch *launch, Buffer *out)
{
    put_pattern(launch->model, "windowed", out);
}

static void write_sparse_blocks(const Launch *launch, Buffer *out)
{
    put_pattern(launch->model, "experts", out);
}

/* The tokens before each, and after it. */
static void write_window(const Launch *launch, Buffer *out)
{
    buffer_printf(out, "%d,0", parts_model_dimension(launch->model, "window") - 1);
}

static double model_dimension(void *model, const char *name)
{
    return parts_model_dimension(model, name);
}

static void list_unsaid_parts(const Model *model, Strings *features)
{
    static const PartType *const said[] = {&embedding_part, &attention_part, &latent_part,
                                           &mlp_part,       &experts_part,   &head_part,
                                           &mtp_part};
    for (int layer = 0; layer < model->layer_count; layer++) {
        const PartList *parts = parts_of_layer(model, layer);
        if (stack_is_tower(parts->sequence.stack)) {
            strings_add_once(features, "%s layers", stack_names[parts->sequence.stack]);
            continue;
        }
        for (const Part *part = parts->items; part < parts->items + parts->count; part++) {
            bool known = false;
            for (int i = 0; i < COUNT_OF(said); i++)
                known |= part->type == said[i];
            if (!known)
                strings_add_once(features, "%s parts",
                                 part->type->name ? part->type->name : part->type->label);
        }
    }
}

static void list_unsaid(const Model *model, Strings *features)
{
    static const struct {
        const char *rule, *feature;
    } unsaid[] = {
        {"heads & !causal", "attention in both directions"},
        {"encoder_head | labels", "another head"},
        {"heads & !positions & !rotary", "neither learned nor rotary positions"},
        {"block_norms = 1", "attention beside the MLP"},
        {"2 < block_norms", "norms after attention and the MLP"},
        {"!norm_vectors", "norms without weights"},
        {"2 * head_dim < qk_norm_weights", "query and key norms over all heads"},
        {"gate_dim", "a gate on attention"},
        {"shares_kv", "shared keys and values"},
        {"expert_width", "latent experts"},
    };
    if (!model->part_list_count)
        return;
    if (model->guessed)
        strings_add(features, "a shape that was guessed");
    list_unsaid_parts(model, features);
    for (int i = 0; i < COUNT_OF(unsaid); i++)
        if (rule_holds(rule_value(unsaid[i].rule, model_dimension, (void *)model)))
            strings_add(features, "%s", unsaid[i].feature);
    if (!features->count && !parts_of_layer(model, model->layer_count - 1)->ordinary)
        strings_add(features, "details of its own, such as its activation or its scaling");
}

#define RECOMPUTES_ALL "recompute.full & !recompute_layers.given"
#define RECOMPUTES_SOME "recompute.full & recompute_layers"

/* clang-format off */
static const FrameworkOption options[] = {
    {"num-layers", .value = "blocks"},
    {"pipeline-model-parallel-size", .value = "ranks"},
    {"pipeline-model-parallel-layout", .write = write_layout},
    {"tensor-model-parallel-size", .value = "tp"},
    {"sequence-parallel", .when = "1 < tp & sequence_parallel"},
    {"expert-model-parallel-size", .when = "1 < ep", .value = "ep"},
    {"expert-tensor-parallel-size", .when = "etp.given & experts", .value = "etp"},
    {"context-parallel-size", .when = "1 < cp", .value = "cp"},
    {"use-distributed-optimizer", .when = "zero"},
    {"num-distributed-optimizer-instances", .when = "zero & shard_group",
        .value = "cp * replicas / shard_group"},
    {"use-megatron-fsdp", .when = "1 < zero"},
    {"data-parallel-sharding-strategy", .when = "zero = 2", .text = "optim_grads"},
    {"data-parallel-sharding-strategy", .when = "zero = 3", .text = "optim_grads_params"},
    {"ckpt-format", .when = "1 < zero", .text = "fsdp_dtensor"},
    {"overlap-grad-reduce", .when = "grad_overlap"},
    {"overlap-param-gather", .when = "grad_overlap & zero"},
    {"tp-comm-overlap", .when = "comm_overlap & 1 < tp"},
    {"overlap-moe-expert-parallel-comm", .when = "comm_overlap & 1 < ep"},
    /* Megatron overlaps only when it interleaves, and on two ranks it then always does. */
    {"no-overlap-p2p-communication", .when = "overlap.given & !overlap & 1 < chunks & 2 < ranks"},
    {"micro-batch-size", .value = "microbatch_size"},
    {"global-batch-size", .value = "microbatch_size * microbatches * replicas"},
    {"fp16", .when = "precision.fp16"},
    {"bf16", .when = "precision.bf16"},
    {"fp8-format", .when = "matmul.fp8", .text = "hybrid"},
    {"fp8-format", .when = "matmul.mxfp8", .text = "e4m3"},
    {"fp8-recipe", .when = "matmul.mxfp8", .text = "mxfp8"},
    {"fp4-format", .when = "matmul.nvfp4", .text = "e2m1"},
    {"grad-reduce-in-bf16", .when = "precision.bf16 & grad_precision.bf16"},
    {"accumulate-allreduce-grads-in-fp32", .when = "precision.fp16 & grad_precision.fp32"},
    {"use-precision-aware-optimizer", .when = "!optimizer_precision.fp32"},
    {"exp-avg-dtype", .when = "optimizer_precision.bf16", .text = "bf16"},
    {"exp-avg-sq-dtype", .when = "optimizer_precision.bf16", .text = "bf16"},
    {"exp-avg-dtype", .when = "optimizer_precision.fp16", .text = "fp16"},
    {"exp-avg-sq-dtype", .when = "optimizer_precision.fp16", .text = "fp16"},
    {"optimizer", .when = "!optimizer.adam", .text = "sgd"},
    {"sgd-momentum", .when = "optimizer.sgd", .value = "0"},
    {"recompute-granularity", .when = "recompute.selective", .text = "selective"},
    {"recompute-modules", .when = "recompute.selective & kv_rank & attention.flash",
        .text = "mla_up_proj"},
    {"recompute-granularity", .when = RECOMPUTES_ALL " | " RECOMPUTES_SOME, .text = "full"},
    {"recompute-method", .when = RECOMPUTES_ALL, .text = "uniform"},
    {"recompute-num-layers", .when = RECOMPUTES_ALL, .value = "1"},
    {"recompute-method", .when = RECOMPUTES_SOME, .text = "block"},
    {"recompute-num-layers", .when = RECOMPUTES_SOME, .value = "recompute_layers"},
    {"cpu-offloading-num-layers", .value = "offload_layers"},
    {"cuda-graph-impl", .when = "cuda_graphs", .text = "transformer_engine"},
    {"mtp-num-layers", .value = "mtp"},
    {"attention-backend", .when = "attention.eager", .text = "unfused"},
    {NULL},
};

static const FrameworkOption dimensions[] = {
    {"seq-length", .value = "seq_len"},
    {"max-position-embeddings", .value = "seq_len < max_positions ? max_positions : seq_len"},
    {"vocab-size", .value = "vocabulary"},
    {"hidden-size", .value = "hidden"},
    {"ffn-hidden-size", .value = "ffn"},
    {"num-attention-heads", .value = "heads"},
    {"kv-channels", .value = "value_dim"},
    {"multi-latent-attention", .when = "kv_rank"},
    {"q-lora-rank", .value = "q_rank"},
    {"kv-lora-rank", .value = "kv_rank"},
    {"qk-head-dim", .when = "kv_rank", .value = "head_dim - rope_dim"},
    {"qk-pos-emb-head-dim", .value = "rope_dim"},
    {"v-head-dim", .when = "kv_rank", .value = "value_dim"},
    {"group-query-attention", .when = "!kv_rank & kv_heads < heads"},
    {"num-query-groups", .when = "!kv_rank & kv_heads < heads", .value = "kv_heads"},
    {"qk-layernorm", .when = "kv_rank | qk_norm_weights"},
    {"softmax-type", .when = "sinks", .text = "learnable"},
    {"window-size", .when = "window & windowed", .write = write_window},
    {"window-attn-skip-freq", .when = "window & windowed", .write = write_windowed_blocks},
    {"num-experts", .value = "experts"},
    {"moe-router-topk", .value = "top_k"},
    /* A softmax over one expert has no gradient, and Megatron refuses it. */
    {"moe-router-pre-softmax", .when = "top_k = 1"},
    {"moe-ffn-hidden-size", .value = "expert_ffn"},
    {"moe-shared-expert-intermediate-size", .value = "shared_ffn"},
    {"moe-shared-expert-gate", .when = "shared_gate"},
    {"moe-layer-freq", .when = "experts", .write = write_sparse_blocks},
    {"moe-token-dispatcher-type", .when = "experts", .text = "alltoall"},
    {"moe-grouped-gemm", .when = "experts"},
    {"swiglu", .when = "gated"},
    {"normalization", .when = "rms_norm", .text = "RMSNorm"},
    {"position-embedding-type", .when = "!positions & rotary", .text = "rope"},
    {"position-embedding-type", .when = "!positions & !rotary", .text = "none"},
    {"untie-embeddings-and-output-weights", .when = "!tied"},
    {"disable-bias-linear", .when = "!(output_bias | mlp_bias)"},
    {"add-qkv-bias", .when = "!(output_bias | mlp_bias) & qkv_bias"},
    {"attention-dropout", .when = "!attention_dropout", .value = "0"},
    {"hidden-dropout", .when = "!hidden_dropout", .value = "0"},
    {NULL},
};
/* clang-format on */

const Framework megatron_framework = {.name = "Megatron",
                                      .cuts = CUT_AT_BLOCKS,
                                      .schedules = SCHEDULE_BIT(1F1B) | SCHEDULE_BIT(INTERLEAVED),
                                      .stages_alike = true,
                                      .check_schedule = check_schedule,
                                      .check = check,
                                      .syntax = {"--", " ", " "},
                                      .options = options,
                                      .dimensions = dimensions,
                                      .list_unsaid = list_unsaid,
                                      .command = &megatron_command,
                                      .describes_job = true};
