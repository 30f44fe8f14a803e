/* Self-attention, with plain projections or through latents (MLA). */
#include "base/alloc.h"
#include "base/text.h"
#include "parts/scores.h"

enum {
    HEADS = OWN_DIMENSIONS,
    KV_HEADS,
    HEAD_DIM, /* of one head's query and key */
    VALUE_DIM,
    WINDOW,
    WINDOWED,
    QK_NORM_WEIGHTS, /* of the query and key norms together */
    CAUSAL,
    ROTARY,
    QKV_BIAS,
    OUTPUT_BIAS,
    SINKS, /* a learned logit for each head */
    ATTENTION_DROPOUT,
    UNBIASED_KEYS,
    GATE_DIM,          /* of one head's gate on the output: 0, 1 or value_dim */
    SELECTED,          /* the keys that an indexer picks for each query; 0 for all */
    KEYS_ARE_VALUES,   /* one projection makes both */
    SHARES_KV,         /* it reads an earlier block's keys and values */
    BIAS_BUCKETS,      /* of distances, for each of which a head has learned a bias on its scores */
    ATTENTION_WEIGHTS, /* of small things that take no time worth counting */
    PLAIN_DIMENSIONS,
    Q_RANK = PLAIN_DIMENSIONS,
    KV_RANK,
    ROPE_DIM, /* the part of head_dim that bypasses the latent */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [HEADS] = {"heads", DIMENSION_DEFINING},
    [KV_HEADS] = {"kv_heads", DIMENSION_SIZE},
    [HEAD_DIM] = {"head_dim", DIMENSION_SIZE},
    [VALUE_DIM] = {"value_dim", DIMENSION_SIZE},
    [WINDOW] = {"window", DIMENSION_COUNT},
    [WINDOWED] = {"windowed", DIMENSION_FLAG},
    [QK_NORM_WEIGHTS] = {"qk_norm_weights", DIMENSION_COUNT},
    [CAUSAL] = {"causal", DIMENSION_FLAG},
    [ROTARY] = {"rotary", DIMENSION_FLAG},
    [QKV_BIAS] = {"qkv_bias", DIMENSION_FLAG},
    [OUTPUT_BIAS] = {"output_bias", DIMENSION_FLAG},
    [SINKS] = {"sinks", DIMENSION_FLAG},
    [ATTENTION_DROPOUT] = {"attention_dropout", DIMENSION_FLAG},
    [UNBIASED_KEYS] = {"unbiased_keys", DIMENSION_FLAG},
    [GATE_DIM] = {"gate_dim", DIMENSION_COUNT},
    [SELECTED] = {"selected", DIMENSION_COUNT},
    [KEYS_ARE_VALUES] = {"keys_are_values", DIMENSION_FLAG},
    [SHARES_KV] = {"shares_kv", DIMENSION_FLAG},
    [BIAS_BUCKETS] = {"bias_buckets", DIMENSION_COUNT},
    [ATTENTION_WEIGHTS] = {"attention_weights", DIMENSION_COUNT},
    [Q_RANK] = {"q_rank", DIMENSION_COUNT},
    [KV_RANK] = {"kv_rank", DIMENSION_COUNT},
    [ROPE_DIM] = {"rope_dim", DIMENSION_COUNT},
};

enum { NO_LATENT = -1 };

static bool has_window(const int *size)
{
    return size[WINDOWED] && size[WINDOW];
}

/* On one GPU. */
typedef struct {
    double heads, kv_heads;
    double qk_width, qkv_width; /* of what this block makes */
    double span;                /* the tokens that each attends to */
} Heads;

static Heads heads_of(const OpBuilder *build, const int *size)
{
    Heads own = {.heads = mesh_shard(build->work->mesh, size[HEADS]),
                 .kv_heads = mesh_shard(build->work->mesh, size[KV_HEADS]),
                 .span = build->work->context + build->work->seq_len};
    double made = size[SHARES_KV] ? 0 : own.kv_heads;
    own.qk_width = (own.heads + made) * size[HEAD_DIM];
    own.qkv_width = own.qk_width + made * size[VALUE_DIM];
    if (size[SELECTED])
        own.span = MIN(own.span, size[SELECTED]);
    if (has_window(size))
        own.span = MIN(own.span, size[WINDOW]);
    return own;
}

/* A query that decodes, or that reads scattered keys, is taken into the latents' space, so that the
 * cache need not be widened. */
static double score_width(const OpBuilder *build, const int *size, Heads own)
{
    const Workload *work = build->work;
    bool scattered = !build->trains && size[SELECTED] && own.span < work->context + work->seq_len;
    bool absorbed = size[KV_RANK] && (work->phase == PHASE_DECODE || scattered);
    return absorbed ? 2 * size[KV_RANK] + size[ROPE_DIM] : size[HEAD_DIM] + size[VALUE_DIM];
}

static Scores scores_of(const OpBuilder *build, const int *size, Heads own, Cache cache)
{
    const Workload *work = build->work;
    double read =
        size[SELECTED] ? MIN(work->context, size[SELECTED] * work->seq_len) : work->context;
    return (Scores){.heads = own.heads,
                    .key_dim = size[HEAD_DIM],
                    .value_dim = size[VALUE_DIM],
                    .keys = work->context + work->seq_len,
                    .span = own.span,
                    .width = score_width(build, size, own),
                    .unmasked = size[CAUSAL] ? causal_share(work, own.span) : 1,
                    .elements = build->tokens * own.qkv_width,
                    .read_bytes = work->samples * cache_bytes(cache, read),
                    .dropout = size[ATTENTION_DROPOUT]};
}

/* T5's: one matrix for each head, which serves all samples. */
static void look_up_bias(OpBuilder *build, const int *size, Heads own)
{
    double rows = own.heads * build->length, bytes = rows * own.span * build->element;
    op_give_weight(build_pointwise(build, "position bias", rows, own.span,
                                   (PointwiseBytes){bytes, bytes, bytes}),
                   size[BIAS_BUCKETS] * own.heads);
}

/* A gate saves attention's result, which fused attention needs anyway, and makes another. */
static void project_out(OpBuilder *build, const int *size, Heads own)
{
    double width = own.heads * size[VALUE_DIM], gates = own.heads * size[GATE_DIM];
    if (size[GATE_DIM]) {
        build_projection(build, "gate", (Product){1, build->tokens, build->hidden, gates}, false,
                         WIDENS | SAVED_ALREADY);
        build_gating(build, (width + gates) / 2, 0);
    }
    build_projection(build, "output", (Product){1, build->tokens, width, build->hidden},
                     size[OUTPUT_BIAS], build->work->flash && !size[GATE_DIM] ? SHARES_INPUT : 0);
    build_join(build);
}

/* All that follows the projections. `cached` elements are kept for each token. Selective
 * recomputation repeats the scores; but from `latent_op` on, unless that is NO_LATENT, what widens
 * the latents, which saves far more than repeating flash attention would. */
static void attend(OpBuilder *build, const int *size, Heads own, double cached, int latent_op)
{
    if (size[QK_NORM_WEIGHTS])
        op_give_weight(build_transform(build, "qk norm", build->tokens, own.qk_width),
                       size[QK_NORM_WEIGHTS]);
    double bytes = build->tokens * own.qkv_width * build->element;
    Op *layout = build_pointwise(build, size[ROTARY] ? "rotary" : "split heads", build->tokens,
                                 own.qkv_width, (PointwiseBytes){2 * bytes, 2 * bytes, bytes});
    op_give_weight(layout, (size[SINKS] ? own.heads : 0) + size[ATTENTION_WEIGHTS]);
    Cache cache =
        cache_of_tokens(build->work, size[CAUSAL] * cached, has_window(size) ? size[WINDOW] : 0);
    if (!size[SHARES_KV])
        layout->cache = cache;
    if (size[BIAS_BUCKETS])
        look_up_bias(build, size, own);

    int first = build->ops->count;
    build_scores(build, scores_of(build, size, own, cache));
    mark_selective(build, latent_op == NO_LATENT ? first : latent_op,
                   latent_op != NO_LATENT && build->work->flash ? first : build->ops->count);
    /* Keys and values go round the ring, and in backward their gradients too. A window needs only
     * its neighbours'. */
    double reach = size[SELECTED] ? build->work->context + build->work->seq_len : own.span;
    double ring_bytes = build->tokens * own.kv_heads * (size[HEAD_DIM] + size[VALUE_DIM]) *
                        build->element * reach / build->work->seq_len;
    build_collective(build, GROUP_CP, ring_bytes, 2 * ring_bytes);
    project_out(build, size, own);
}

static void emit_plain(OpBuilder *build, const int *size)
{
    Heads own = heads_of(build, size);
    build_mixer_norms(build);
    int first = build->ops->count;
    double width = size[KEYS_ARE_VALUES] ? own.qk_width : own.qkv_width;
    build_projection(build, "qkv", (Product){1, build->tokens, build->hidden, width},
                     size[QKV_BIAS], WIDENS | MAKES_QKV);
    if (size[QKV_BIAS] && size[UNBIASED_KEYS])
        builder_add_weight(build, first, own.heads * size[HEAD_DIM] - own.qk_width);
    attend(build, size, own, own.kv_heads * (size[HEAD_DIM] + size[VALUE_DIM]), NO_LATENT);
}

static void emit_latent(OpBuilder *build, const int *size)
{
    Heads own = heads_of(build, size);
    double latent = size[KV_RANK] + size[ROPE_DIM], queries = own.heads * size[HEAD_DIM];
    double keys_and_values = own.heads * (size[HEAD_DIM] - size[ROPE_DIM] + size[VALUE_DIM]);
    build_mixer_norms(build);
    build_projection(build, "latents",
                     (Product){1, build->own_tokens, build->hidden, latent + size[Q_RANK]},
                     size[QKV_BIAS], MAKES_QKV);
    int latent_op = build->ops->count;
    if (size[Q_RANK]) {
        build_norm(build, size[Q_RANK]);
        build_projection(build, "q", (Product){1, build->tokens, size[Q_RANK], queries}, false,
                         WIDENS | MAKES_QKV);
    } else {
        build_projection(build, "q", (Product){1, build->tokens, build->hidden, queries}, false,
                         MAKES_QKV | SAVED_ALREADY);
    }
    build_norm(build, size[KV_RANK]);
    build_projection(build, "kv", (Product){1, build->tokens, size[KV_RANK], keys_and_values},
                     false, WIDENS | MAKES_QKV);
    attend(build, size, own, latent, latent_op);
}

static bool check(const int *size, Error *error)
{
    if (size[ROPE_DIM] > size[HEAD_DIM])
        return fail(error, "a head of %d cannot have %d rotary channels", size[HEAD_DIM],
                    size[ROPE_DIM]);
    return check_heads(size[HEADS], size[KV_HEADS], error);
}

static bool divides(const int *size, Mesh mesh, Label *what)
{
    return divides_heads(size[HEADS], size[KV_HEADS], mesh, what);
}

static void warn(const int *size, const Workload *workload, Strings *warnings)
{
    int tp = workload->mesh.tp;
    if (tp > size[KV_HEADS])
        strings_add(warnings,
                    "tp %d is more than the %d key-value head%s, so %d GPUs hold copies of each; "
                    "not every framework can do that",
                    tp, size[KV_HEADS], text_plural(size[KV_HEADS]), tp / size[KV_HEADS]);
    if (workload->phase != PHASE_TRAIN && !size[CAUSAL])
        strings_add(warnings, "an encoder has no KV cache, and so no token capacity");
}

static const char *remark(const int *size)
{
    if (size[SHARES_KV])
        return has_window(size) ? "window shared-kv" : "shared-kv";
    return has_window(size) ? "window" : NULL;
}

#define ATTENTION_PART                                                                             \
    .label = "attention", .category = CATEGORY_ATTENTION,                                          \
    .traits = HIDDEN_STATE_TRAITS | HAS_ATTENTION, .recomputed = true, .dimensions = dimensions,   \
    .check = check, .divides = divides, .warn = warn, .remark = remark

const PartType attention_part = {
    .name = "attention", .dimension_count = PLAIN_DIMENSIONS, .emit = emit_plain, ATTENTION_PART};
const PartType latent_part = {
    .name = "latent", .dimension_count = COUNT_OF(dimensions), .emit = emit_latent, ATTENTION_PART};
