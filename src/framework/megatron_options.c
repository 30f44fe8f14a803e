#include "framework/megatron_options.h"

#include "framework/import_split.h"
#include "model/blocks.h"
#include "parts/part.h"

#include <stdlib.h>

/* Shorter runs of equal stages are easier to read written out. */
enum { LEAST_GROUPED_STAGES = 8 };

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

static double read_window(const char *text)
{
    return strtod(text + (*text == '('), NULL) + 1;
}

#define RECOMPUTES_ALL "recompute.full & !recompute_layers.given"
#define RECOMPUTES_SOME "recompute.full & recompute_layers"
#define NOT_NEMO .only = (IN(PLAIN) | IN(SECTIONS))
#define NOT_READ .gives = ""

/* clang-format off */
const FrameworkOption megatron_options[] = {
    {"num-layers", .value = "blocks"},
    {"pipeline-model-parallel-size", .value = "ranks"},
    {"pipeline-model-parallel-layout", .when = "laid_out", .write = write_layout, NOT_NEMO,
        .gives = "layout: text"},
    {"num-layers-per-virtual-pipeline-stage", .when = "1 < chunks & !laid_out", .only = IN(PLAIN),
        .value = "blocks / (ranks * chunks)", .gives = "chunk_blocks"},
    {"num-virtual-stages-per-pipeline-rank", ONLY_READ, .gives = "stated_chunks"},
    {"virtual-pipeline-model-parallel-size", .when = "1 < chunks", .value = "chunks",
        .only = IN(SECTIONS) | IN(OLDER), .gives = "stated_chunks"},
    {"decoder-first-pipeline-num-layers", ONLY_READ, .also = "num-layers-in-first-pipeline-stage",
        .gives = "first_blocks"},
    {"decoder-last-pipeline-num-layers", ONLY_READ, .also = "num-layers-in-last-pipeline-stage",
        .gives = "last_blocks"},
    {"account-for-embedding-in-pipeline-split", ONLY_READ, .gives = "counts_embedding"},
    {"account-for-loss-in-pipeline-split", ONLY_READ, .gives = "counts_loss"},
    {"tensor-model-parallel-size", .value = "tp"},
    {"sequence-parallel", .when = "1 < tp & sequence_parallel", .gives = "sequence_parallel"},
    {"expert-model-parallel-size", .when = "1 < ep", .value = "ep", .also = "moe-expert-parallel-size"},
    {"expert-tensor-parallel-size", .when = "etp.given & experts", .value = "etp",
        .gives = "etp = experts ? it : missing"},
    {"context-parallel-size", .when = "1 < cp", .value = "cp"},
    {"use-distributed-optimizer", .when = "zero", NOT_NEMO, .section = "optimizer",
        .gives = "distributed"},
    {"optim.name", .when = "zero", .text = "distributed_fused_adam", .only = IN(OLDER),
        .gives = "distributed = .it is 'distributed'"},
    {"optim.name", .when = "!zero", .text = "fused_adam", .only = IN(OLDER), NOT_READ},
    {"num-distributed-optimizer-instances", .when = "zero & shard_group", NOT_NEMO, .section = "ddp",
        .value = "cp * replicas / shard_group", .gives = "instances"},
    {"use-megatron-fsdp", .when = "1 < zero", NOT_NEMO, .section = "ddp", .gives = "fsdp"},
    {"use-torch-fsdp2", ONLY_READ, .also = "fsdp use-custom-fsdp", .gives = "other_fsdp"},
    {"data-parallel-sharding-strategy", .when = "zero = 2", .text = "optim_grads", NOT_NEMO,
        .section = "ddp", .gives = "sharded = .it is 'params' ? 3 : .it is 'grads' ? 2 : .it is 'optim'"},
    {"data-parallel-sharding-strategy", .when = "zero = 3", .text = "optim_grads_params", NOT_NEMO,
        .section = "ddp", NOT_READ},
    {"ckpt-format", .when = "1 < zero", .text = "fsdp_dtensor", NOT_NEMO, .section = "checkpoint",
        NOT_READ},
    {"deepspeed", ONLY_READ, .gives = "deepspeed = 1"},
    {"zero-stage", ONLY_READ, .also = "zero_optimization.stage", .gives = "zero_stage"},
    {"overlap-grad-reduce", .when = "grad_overlap", NOT_NEMO, .section = "ddp",
        .also = "optim.overlap_grad_sync"},
    {"overlap-param-gather", .when = "grad_overlap & zero", NOT_NEMO, .section = "ddp",
        .gives = "gather_overlap"},
    {"tp-comm-overlap", .when = "comm_overlap & 1 < tp", NOT_NEMO, .section = "comm_overlap",
        .also = "ub-tp-comm-overlap", .gives = "tp_overlap"},
    {"overlap-moe-expert-parallel-comm", .when = "comm_overlap & 1 < ep", NOT_NEMO,
        .section = "comm_overlap", .gives = "ep_overlap"},
    /* Megatron overlaps only when it interleaves, and on two ranks it then always does. */
    {"no-overlap-p2p-communication", .when = "overlap.given & !overlap & 1 < chunks & 2 < ranks",
        .only = IN(PLAIN), .gives = "blocking"},
    {"overlap-p2p-comm", .when = "overlap & 1 < chunks", .only = IN(SECTIONS) | IN(OLDER),
        .gives = "blocking = !it"},
    {"micro-batch-size", .value = "microbatch_size", .section = "train"},
    {"global-batch-size", .value = "microbatch_size * microbatches * replicas", .section = "train",
        .gives = "global_batch"},
    {"precision", ONLY_READ, .also = "params-dtype", .gives = "precision"},
    {"mixed-precision", ONLY_READ,
        .gives = "precision = .it is 'bf16' ? bf16 : .it is 'fp16' ? fp16 : missing;"
                 "matmul = .it is 'mxfp8' ? mxfp8 : .it is 'nvfp4' ? nvfp4 : .it is 'fp8' ? fp8 : missing"},
    {"fp16", .when = "precision.fp16", NOT_NEMO},
    {"bf16", .when = "precision.bf16", NOT_NEMO},
    {"fp8-format", .when = "matmul.fp8", .text = "hybrid", NOT_NEMO, .key = "fp8", .also = "fp8",
        .gives = "matmul = .it is 'false' ? missing : fp8"},
    {"fp8-format", .when = "matmul.mxfp8", .text = "e4m3", NOT_NEMO, .key = "fp8", NOT_READ},
    {"fp8-recipe", .when = "matmul.mxfp8", .text = "mxfp8", NOT_NEMO,
        .gives = "matmul = matmul.fp8 & .it is 'mxfp8' ? mxfp8 : missing"},
    {"fp4-format", .when = "matmul.nvfp4", .text = "e2m1", NOT_NEMO, .key = "fp4", .also = "fp4"},
    {"grad-reduce-in-bf16", .when = "precision.bf16 & grad_precision.bf16", .only = IN(PLAIN),
        .gives = "grad_precision = bf16"},
    {"accumulate-allreduce-grads-in-fp32", .when = "precision.fp16 & grad_precision.fp32",
        .only = IN(PLAIN), .gives = "grad_precision = fp32"},
    {"grad-reduce-in-fp32", ONLY_READ, .gives = "wide_grads; grad_precision = wide_grads ? fp32 : precision ?? bf16"},
    {"optim.grad_sync_dtype", ONLY_READ, .also = "megatron-fsdp-main-grads-dtype",
        .gives = "grad_precision"},
    {"use-precision-aware-optimizer", .when = "!optimizer_precision.fp32", NOT_NEMO,
        .section = "optimizer", .gives = "precision_aware"},
    {"exp-avg-dtype", .when = "optimizer_precision.bf16", .text = "bf16", NOT_NEMO, .section = "optimizer",
        .gives = "optimizer_precision = .it is 'bf' ? bf16 : .it is '16' ? fp16 : fp32"},
    {"exp-avg-sq-dtype", .when = "optimizer_precision.bf16", .text = "bf16", NOT_NEMO,
        .section = "optimizer"},
    {"exp-avg-dtype", .when = "optimizer_precision.fp16", .text = "fp16", NOT_NEMO,
        .section = "optimizer", NOT_READ},
    {"exp-avg-sq-dtype", .when = "optimizer_precision.fp16", .text = "fp16", NOT_NEMO,
        .section = "optimizer"},
    {"optimizer", .when = "!optimizer.adam", .text = "sgd", NOT_NEMO, .section = "optimizer",
        .gives = "descends = .it is 'sgd'"},
    {"sgd-momentum", .when = "optimizer.sgd", .value = "0", NOT_NEMO, .section = "optimizer",
        .gives = "inertia"},
    {"recompute-activations", ONLY_READ, .gives = "recompute = selective"},
    {"checkpoint-activations", ONLY_READ, .gives = "recompute = full"},
    {"recompute-granularity", .when = "recompute.selective", .text = "selective", NOT_NEMO,
        .also = "activations-checkpoint-granularity", .gives = "recompute"},
    {"recompute-modules", .when = "recompute.selective & kv_rank & attention.flash",
        .text = "mla_up_proj", .only = IN(PLAIN), NOT_READ},
    {"recompute-granularity", .when = RECOMPUTES_ALL " | " RECOMPUTES_SOME, .text = "full", NOT_NEMO},
    {"recompute-method", .when = RECOMPUTES_ALL, .text = "uniform", NOT_NEMO,
        .also = "activations-checkpoint-method", .gives = "by_block = .it is 'block'"},
    {"recompute-num-layers", .when = RECOMPUTES_ALL, .value = "1", NOT_NEMO,
        .also = "activations-checkpoint-num-layers", .gives = "recomputed"},
    {"recompute-method", .when = RECOMPUTES_SOME, .text = "block", NOT_NEMO},
    {"recompute-num-layers", .when = RECOMPUTES_SOME, .value = "recompute_layers", NOT_NEMO, NOT_READ},
    {"activations-checkpoint-granularity", .when = "recompute.selective", .text = "selective",
        .only = IN(OLDER)},
    {"activations-checkpoint-granularity", .when = "recompute.full", .text = "full", .only = IN(OLDER)},
    {"activations-checkpoint-method", .when = RECOMPUTES_ALL, .text = "uniform", .only = IN(OLDER)},
    {"activations-checkpoint-method", .when = RECOMPUTES_SOME, .text = "block", .only = IN(OLDER)},
    {"activations-checkpoint-num-layers", .when = "recompute.full", .value = "recompute_layers | 1",
        .only = IN(OLDER)},
    {"cpu-offloading-num-layers", .value = "offload_layers", .gives = "offloaded"},
    {"cpu-offloading", ONLY_READ, .gives = "offloads"},
    {"cuda-graph-impl", .when = "cuda_graphs", .text = "transformer_engine", NOT_NEMO,
        .also = "enable-cuda-graph external-cuda-graph", .gives = "cuda_graphs = !(.it is 'none false')"},
    {"mtp-num-layers", .value = "mtp", NOT_NEMO},
    {"attention-backend", .when = "attention.eager", .text = "unfused", NOT_NEMO,
        .gives = "attention = .it is 'unfused local' ? eager : flash"},
    {"transformer-impl", ONLY_READ, .gives = "own_kernels = .it is 'local'"},
    {"use-flash-attn", ONLY_READ, .also = "use-flash-attn-v2 use-flash-attn-v1 use-flash-attn-triton",
        .gives = "asks_flash = 1"},
    {"peft.dim", ONLY_READ, .also = "peft.lora_tuning.adapter_dim", .gives = "lora_rank"},
    {"num-nodes", ONLY_READ, .gives = "stated_nodes"},
    {"devices", ONLY_READ, .gives = "node_gpus = .it is 'auto' ? missing : it"},
    {NULL},
};

const FrameworkOption megatron_dimensions[] = {
    {"seq-length", .value = "seq_len", .also = "encoder-seq-length sequence-length"},
    {"max-position-embeddings", .value = "seq_len < max_positions ? max_positions : seq_len",
        .only = IN(PLAIN) | IN(OLDER), .gives = "max_positions"},
    {"vocab-size", .value = "vocabulary", .also = "padded-vocab-size override-vocab-size"},
    {"merge-file", ONLY_READ, .gives = "gpt2_tokenizer = 1"},
    {"tokenizer-type", ONLY_READ, .also = "tokenizer.type", .gives = "gpt2_tokenizer = .it is 'GPT2'"},
    {"tokenizer-model", ONLY_READ, .also = "tokenizer.tokenizer_model", .gives = "tokenizer: text"},
    {"hf-model-id", ONLY_READ, .also = "hf-path hf-model-path", .gives = "model: text"},
    {"hidden-size", .value = "hidden"},
    {"ffn-hidden-size", .value = "ffn"},
    {"num-attention-heads", .value = "heads"},
    {"kv-channels", .value = "value_dim", .gives = "channels"},
    {"multi-latent-attention", .when = "kv_rank", .gives = "latent"},
    {"q-lora-rank", .value = "q_rank", .gives = "q_latent"},
    {"kv-lora-rank", .value = "kv_rank", .gives = "kv_latent"},
    {"qk-head-dim", .when = "kv_rank", .value = "head_dim - rope_dim", .gives = "qk_channels"},
    {"qk-pos-emb-head-dim", .value = "rope_dim", .gives = "rope_channels"},
    {"v-head-dim", .when = "kv_rank", .value = "value_dim", .gives = "v_channels"},
    {"group-query-attention", .when = "!kv_rank & kv_heads < heads", .gives = "grouped"},
    {"num-query-groups", .when = "!kv_rank & kv_heads < heads", .value = "kv_heads",
        .gives = "query_groups"},
    {"num-key-value-heads", ONLY_READ, .gives = "query_groups; grouped = 1"},
    {"qk-layernorm", .when = "kv_rank | qk_norm_weights", .gives = "qk_norm"},
    {"softmax-type", .when = "sinks", .text = "learnable"},
    {"window-size", .when = "window & windowed", .write = write_window, .read = read_window,
        .gives = "window"},
    {"window-attn-skip-freq", .when = "window & windowed", .write = write_windowed_blocks,
        .gives = "windowed_blocks: text"},
    {"num-experts", .value = "experts", .also = "num-moe-experts", .gives = "experts = 1 < it ? it : 0"},
    {"moe-router-topk", .value = "top_k", .also = "topk", .gives = "chosen"},
    /* A softmax over one expert has no gradient, and Megatron refuses it. */
    {"moe-router-pre-softmax", .when = "top_k = 1"},
    {"moe-ffn-hidden-size", .value = "expert_ffn"},
    {"moe-shared-expert-intermediate-size", .value = "shared_ffn"},
    {"moe-shared-expert-gate", .when = "shared_gate"},
    {"moe-layer-freq", .when = "experts", .write = write_sparse_blocks, .gives = "sparse_blocks: text"},
    {"moe-token-dispatcher-type", .when = "experts", .text = "alltoall", NOT_READ},
    {"moe-grouped-gemm", .when = "experts", NOT_READ},
    {"activation", ONLY_READ, .gives = "gated = .it is 'glu'; odd_activation = .it is 'relu' | .it is 'eglu'"},
    {"gated-linear-unit", ONLY_READ, .also = "quick-geglu geglu", .gives = "gated = 1; odd_activation = 1"},
    {"squared-relu", ONLY_READ, .gives = "odd_activation"},
    {"swiglu", .when = "gated", .gives = "gated = 1"},
    {"normalization", .when = "rms_norm", .text = "RMSNorm", .gives = "rms_norm = .it is 'rms'"},
    {"position-embedding-type", .when = "!positions & rotary", .text = "rope",
        .gives = "rotary = .it is 'rope yarn'; learned = .it is 'learned'"},
    {"position-embedding-type", .when = "!positions & !rotary", .text = "none"},
    {"use-rotary-position-embeddings", ONLY_READ, .gives = "rotary = 1; learned = 0"},
    {"untie-embeddings-and-output-weights", .when = "!tied"},
    {"share-embeddings-and-output-weights", ONLY_READ, .gives = "tied"},
    {"disable-bias-linear", .when = "!(output_bias | mlp_bias)", .gives = "biased = !it"},
    {"add-bias-linear", ONLY_READ, .also = "bias", .gives = "biased"},
    {"add-qkv-bias", .when = "!(output_bias | mlp_bias) & qkv_bias", .also = "qkv-bias",
        .gives = "qkv_bias"},
    {"attention-dropout", .when = "!attention_dropout", .value = "0", .gives = "attention_dropout = 0 < it"},
    {"hidden-dropout", .when = "!hidden_dropout", .value = "0", .gives = "hidden_dropout = 0 < it"},
    {"hybrid-layer-pattern", ONLY_READ, .also = "hybrid-override-pattern", .gives = "hybrid_pattern: text"},
    {"mamba-state-dim", ONLY_READ, .gives = "state"},
    {"mamba-head-dim", ONLY_READ, .gives = "ssm_channels"},
    {"mamba-num-heads", ONLY_READ, .gives = "ssm_heads"},
    {"mamba-num-groups", ONLY_READ, .gives = "groups"},
    {NULL},
};

/* Megatron's defaults, and what it makes of several options together. */
static const char *const derived[] = {
    "tp = tp ?? 1", "cp = cp ?? 1", "ep = ep ?? 1", "ranks = ranks ?? 1",
    "gpus = gpus ?? (0 < node_gpus ? stated_nodes * node_gpus : missing)",
    "chunks = ranks < 2 ? 1 : chunk_blocks ? max(1, blocks / (ranks * chunk_blocks)) : stated_chunks ?? 1",
    "schedule = 1 < chunks ? interleaved : missing",
    "overlap = 1 < chunks & (ranks < 3 | !blocking)",
    "sequence_parallel = sequence_parallel ?? 0",
    "zero = fsdp ? sharded ?? 3 : other_fsdp ? 3 : deepspeed ? zero_stage ?? 0 : distributed ?? 0",
    "shard_group = zero & 1 < instances ? max(1, cp * replicas / instances) : missing",
    "grad_overlap = grad_overlap | gather_overlap | 0",
    "comm_overlap = 1 < tp & tp_overlap | 1 < ep & ep_overlap",
    "microbatch_size = microbatch_size ?? 1",
    "global_batch = global_batch ?? microbatch_size * replicas",
    "precision = precision ?? (in_config ? bf16 : fp32)",
    "optimizer_precision = precision_aware ? optimizer_precision ?? fp32 : fp32",
    "optimizer = descends ? (inertia = 0 ? sgd : momentum) : adam",
    "recompute = recompute ?? none",
    "recompute_layers = recompute.full & by_block ? recomputed : missing",
    "offload_layers = (offloads ?? 1) ? offloaded : missing",
    "attention = own_kernels & !asks_flash ? eager : attention",

    "rope_dim = latent ? rope_channels ?? 64 : 0",
    "q_rank = latent ? q_latent | 0 : 0",
    "kv_rank = latent ? kv_latent ?? 32 : 0",
    "head_dim = latent ? (qk_channels ?? 128) + rope_dim : channels ?? hidden / heads",
    "value_dim = latent ? v_channels ?? 128 : head_dim",
    "kv_heads = latent ? heads : in_config ? query_groups ?? heads : grouped ? query_groups ?? 1 : heads",
    "qk_norm_weights = !latent & qk_norm ? 2 * head_dim : 0",
    "ffn = ffn ?? (gated ? 8 * hidden / 3 / 64 * 64 : 4 * hidden)",
    "top_k = experts ? chosen ?? 2 : 0",
    "expert_ffn = experts ? expert_ffn ?? ffn : 0",
    "rotary = rotary | latent",
    "max_positions = max_positions ?? seq_len",
    "positions = (learned ?? 1) & !latent ? max_positions : 0",
    "tied = tied ?? 1",
    "output_bias = biased ?? 1", "mlp_bias = output_bias", "qkv_bias = qkv_bias | output_bias",
    "attention_dropout = attention_dropout ?? 1", "hidden_dropout = hidden_dropout ?? 1",
    "state = state ?? 128", "groups = groups ?? 8",
    "ssm_heads = ssm_heads ?? 2 * hidden / (ssm_channels ?? 64)",
    "inner = ssm_heads * (ssm_channels ?? 64)",
    NULL,
};
/* clang-format on */

const FrameworkImport megatron_import = {
    .programs = "pretrain_ megatron finetune_",
    .sections = "model train trainer optimizer ddp dist comm_overlap mixed_precision dataset data "
                "tokenizer checkpoint "
                "model.config trainer.strategy trainer.plugins training.model training.trainer",
    .older_signs = "model.micro_batch_size model.global_batch_size model.optim.name "
                   "training.model.micro_batch_size",
    .unmodeled =
        "optimizer-cpu-offload cpu-optimizer fine-grained-activation-offloading fp8-param-gather "
        "fp4-param-gather "
        "rampup-batch-size distribute-saved-activations partition-activations "
        "moe-expert-capacity-factor "
        "moe-shared-expert-overlap moe-enable-deepep moe-flex-dispatcher-backend "
        "moe-layer-recompute "
        "delay-wgrad-compute defer-embedding-wgrad-compute cross-entropy-loss-fusion "
        "fp16-lm-cross-entropy "
        "fp32-residual-connection first-last-layers-bf16 hierarchical-context-parallel-sizes "
        "hybrid-attention-ratio hybrid-mlp-ratio experimental-attention-variant moe-latent-size "
        "tensor-parallel-num-weight-shards use-tp-pp-dp-mapping decoder-num-layers "
        "fsdp-double-buffer "
        "no-gradient-accumulation-fusion num-micro-batches-with-partial-activation-checkpoints "
        "activations-checkpoint-layers-per-pipeline zero_optimization.offload_optimizer.device",
    .derived = derived,
    .read_split = megatron_read_split,
    .fills_gpus = true};
