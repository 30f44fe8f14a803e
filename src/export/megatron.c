/* Writes Megatron-LM's flags for a plan, on one line. No text from the model's file is in it. */
#include "base/alloc.h"
#include "export/export.h"
#include "model/blocks.h"
#include "model/transformer.h"

/* Shorter runs of equal stages are easier to read written out. */
enum { LEAST_GROUPED_STAGES = 8 };

static void put_blocks(Buffer *out, int count)
{
    if (count)
        buffer_puts(out, count == 1 ? "t" : label_of("t*%d", count).text);
}

static void put_layout(const Model *model, const Plan *plan, Buffer *out)
{
    int last = plan->stage_count - 1;
    buffer_puts(out, " --pipeline-model-parallel-layout 'E");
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
    buffer_puts(out, "L'");
}

static void put_flag(Buffer *out, bool wanted, const char *flag)
{
    if (wanted)
        buffer_printf(out, " --%s", flag);
}

/* Nothing for a count of 0. */
static void put_count(Buffer *out, const char *flag, long count)
{
    if (count)
        buffer_printf(out, " --%s %ld", flag, count);
}

/* The replicas follow from the number of GPUs that the job is started on. */
static void put_parallelism(const Study *study, Buffer *out)
{
    const Settings *settings = &study->setup->settings;
    int ranks = study->prediction->rank_count;
    put_count(out, "pipeline-model-parallel-size", ranks);
    put_layout(study->setup->model, study->plan, out);
    put_count(out, "tensor-model-parallel-size", settings->tp);
    put_flag(out, settings->tp > 1 && settings->sequence_parallel, "sequence-parallel");
    put_count(out, "expert-model-parallel-size", settings->ep > 1 ? settings->ep : 0);
    put_flag(out, settings->zero, "use-distributed-optimizer");
    /* Megatron overlaps only when it interleaves, and on two ranks it then always does. */
    put_flag(out,
             settings->given[SET_OVERLAP] && !settings->overlap && settings->chunks > 1 &&
                 ranks > 2,
             "no-overlap-p2p-communication");
}

static void put_training(const Study *study, Buffer *out)
{
    const Settings *settings = &study->setup->settings;
    put_count(out, "micro-batch-size", settings->microbatch_size);
    put_count(out, "global-batch-size",
              (long)settings->microbatch_size * study->prediction->microbatches *
                  study->plan->replicas[0]);
    put_flag(out, settings->precision != PRECISION_FP32,
             setting_choice(SET_PRECISION, settings->precision));
    put_flag(out, settings->optimizer != OPTIMIZER_ADAM, "optimizer sgd");
    put_flag(out, settings->optimizer == OPTIMIZER_SGD, "sgd-momentum 0");
    put_flag(out, settings->recompute == RECOMPUTE_SELECTIVE, "recompute-granularity selective");
    put_flag(out, settings->recompute == RECOMPUTE_FULL,
             "recompute-granularity full --recompute-method uniform --recompute-num-layers 1");
    put_flag(out, settings->attention == ATTENTION_EAGER, "attention-backend unfused");
}

/* Which blocks are of a kind, as in '[0]*3+[1]*58'; nothing if all are. */
static void put_pattern(const Transformer *transformer, int kind, const char *flag, Buffer *out)
{
    if (transformer_count_blocks(transformer, kind) == transformer->blocks)
        return;
    buffer_printf(out, " --%s '", flag);
    for (int first = 0, end; first < transformer->blocks; first = end) {
        int bit = transformer->block_kinds[first] & kind;
        for (end = first;
             end < transformer->blocks && (transformer->block_kinds[end] & kind) == bit;)
            end++;
        buffer_printf(out, "%s[%d]%s", first ? "+" : "", bit != 0,
                      end - first > 1 ? label_of("*%d", end - first).text : "");
    }
    buffer_putc(out, '\'');
}

static void put_attention(const Transformer *transformer, Buffer *out)
{
    bool latent = transformer->kv_rank, grouped = transformer->kv_heads < transformer->heads;
    put_count(out, "num-attention-heads", transformer->heads);
    put_count(out, "kv-channels", transformer->value_dim);
    if (latent) {
        put_flag(out, true, "multi-latent-attention");
        put_count(out, "q-lora-rank", transformer->q_rank);
        put_count(out, "kv-lora-rank", transformer->kv_rank);
        put_count(out, "qk-head-dim", transformer->head_dim - transformer->rope_dim);
        put_count(out, "qk-pos-emb-head-dim", transformer->rope_dim);
        put_count(out, "v-head-dim", transformer->value_dim);
    } else if (grouped) {
        put_count(out, "group-query-attention --num-query-groups", transformer->kv_heads);
    }
    put_flag(out, latent || transformer->qk_norm_weights, "qk-layernorm");
    put_flag(out, transformer->sinks, "softmax-type learnable");
    if (transformer->window && transformer_count_blocks(transformer, BLOCK_WINDOWED)) {
        buffer_printf(out, " --window-size %d,0", transformer->window - 1); /* before each token */
        put_pattern(transformer, BLOCK_WINDOWED, "window-attn-skip-freq", out);
    }
}

static void put_experts(const Transformer *transformer, Buffer *out)
{
    if (!transformer_count_blocks(transformer, BLOCK_SPARSE))
        return;
    put_count(out, "num-experts", transformer->experts);
    put_count(out, "moe-router-topk", transformer->top_k);
    /* A softmax over one expert has no gradient, and Megatron refuses it. */
    put_flag(out, transformer->top_k == 1, "moe-router-pre-softmax");
    put_count(out, "moe-ffn-hidden-size", transformer->expert_ffn);
    put_count(out, "moe-shared-expert-intermediate-size", transformer->shared_ffn);
    put_flag(out, transformer->shared_gate, "moe-shared-expert-gate");
    put_pattern(transformer, BLOCK_SPARSE, "moe-layer-freq", out);
    put_flag(out, true, "moe-token-dispatcher-type alltoall");
}

static void put_dimensions(const Transformer *transformer, int seq_len, Buffer *out)
{
    bool biased = transformer->output_bias || transformer->mlp_bias;
    put_count(out, "seq-length", seq_len);
    put_count(out, "max-position-embeddings", MAX(seq_len, transformer->max_positions));
    put_count(out, "vocab-size", transformer->vocabulary);
    put_count(out, "hidden-size", transformer->hidden);
    put_count(out, "ffn-hidden-size", transformer->ffn);
    put_attention(transformer, out);
    put_experts(transformer, out);
    put_flag(out, transformer->gated, "swiglu");
    put_flag(out, transformer->rms_norm, "normalization RMSNorm");
    put_flag(out, !transformer->positions,
             transformer->rotary ? "position-embedding-type rope" : "position-embedding-type none");
    put_flag(out, !transformer->tied, "untie-embeddings-and-output-weights");
    put_flag(out, !biased, "disable-bias-linear");
    put_flag(out, !biased && transformer->qkv_bias, "add-qkv-bias");
    put_flag(out, !transformer->attention_dropout, "attention-dropout 0");
    put_flag(out, !transformer->hidden_dropout, "hidden-dropout 0");
}

bool export_megatron(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Model *model = study->setup->model;
    buffer_printf(out, "--num-layers %d", blocks_in_model(model));
    put_parallelism(study, out);
    put_training(study, out);
    if (model->transformer)
        put_dimensions(model->transformer, study->setup->settings.seq_len, out);
    buffer_putc(out, '\n');
    return true;
}
