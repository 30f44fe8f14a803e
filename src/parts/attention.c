/* Self-attention, with plain projections or through latents (MLA). */
#include "base/alloc.h"
#include "base/text.h"
#include "parts/builder.h"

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
    double qk_width, qkv_width;
    double span; /* the tokens that each attends to */
} Heads;

static Heads heads_of(const OpBuilder *build, const int *size)
{
    Heads own = {.heads = mesh_shard(build->work->mesh, size[HEADS]),
                 .kv_heads = mesh_shard(build->work->mesh, size[KV_HEADS]),
                 .span = build->work->context + build->work->seq_len};
    own.qk_width = (own.heads + own.kv_heads) * size[HEAD_DIM];
    own.qkv_width = own.qk_width + own.kv_heads * size[VALUE_DIM];
    if (has_window(size))
        own.span = MIN(own.span, size[WINDOW]);
    return own;
}

/* Every score is written out, whatever the mask. */
static void attend_eagerly(OpBuilder *build, const int *size, Heads own)
{
    double matrices = build->work->samples * own.heads, queries = build->length;
    double length = build->work->context + build->work->seq_len;
    build_matmul(build, "scores", (Product){matrices, queries, size[HEAD_DIM], length});
    build_transform(build, "softmax", matrices * queries, length)->on_scores = true;
    if (size[ATTENTION_DROPOUT] && build->trains) {
        double scores = matrices * queries * length;
        double bytes = scores * build->element, mask = scores * MASK_BYTES;
        build_pointwise(build, "dropout", matrices * queries, length,
                        (PointwiseBytes){2 * bytes + mask, 2 * bytes + mask, bytes + mask})
            ->on_scores = true;
    }
    build_matmul(build, "values", (Product){matrices, queries, length, size[VALUE_DIM]});
}

/* A decoding query is taken into the latents' space, so that the cache need not be widened. */
static double score_width(const OpBuilder *build, const int *size)
{
    bool absorbed = size[KV_RANK] && build->work->phase == PHASE_DECODE;
    return absorbed ? 2 * size[KV_RANK] + size[ROPE_DIM] : size[HEAD_DIM] + size[VALUE_DIM];
}

static void attend_fused(OpBuilder *build, const int *size, Heads own, Cache cache)
{
    const Workload *work = build->work;
    Op *op =
        build_op(build, OP_ATTENTION, "flash",
                 (Product){work->samples * own.heads, build->length, size[HEAD_DIM], own.span});
    op->forward.flops = 2 * build->tokens * own.heads * own.span * score_width(build, size);
    op->cache_read_bytes = work->samples * cache_bytes(cache, work->context);
    op->forward.moved_bytes =
        build->tokens * (own.qkv_width + own.heads * size[VALUE_DIM]) * build->element +
        op->cache_read_bytes;
    op->backward.flops = 2 * op->forward.flops;
    op->backward.moved_bytes = 2 * op->forward.moved_bytes;
    op->result_bytes = build->tokens * own.heads * size[VALUE_DIM] * build->element;
    /* The first queries have fewer tokens before them than the span. */
    double short_of = MAX(0, own.span - work->context);
    op->unmasked = size[CAUSAL] ? 1 - short_of / own.span * short_of / work->seq_len / 2 : 1;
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
    op_give_weight(layout, size[SINKS] ? own.heads : 0);
    Cache cache = {.token_bytes = size[CAUSAL] * cached * dtype_bytes(build->work->cache) /
                                  build->work->mesh.cp,
                   .window = has_window(size) ? size[WINDOW] : 0};
    layout->cache = cache;

    int first = build->ops->count;
    if (build->work->flash)
        attend_fused(build, size, own, cache);
    else
        attend_eagerly(build, size, own);
    int end = latent_op != NO_LATENT && build->work->flash ? first : build->ops->count;
    for (int i = latent_op == NO_LATENT ? first : latent_op; i < end; i++)
        build->ops->items[i].selective = true;
    /* Keys and values go round the ring, and in backward their gradients too. A window needs only
     * its neighbours'. */
    double ring_bytes = build->tokens * own.kv_heads * (size[HEAD_DIM] + size[VALUE_DIM]) *
                        build->element * own.span / build->work->seq_len;
    build_collective(build, GROUP_CP, ring_bytes, 2 * ring_bytes);

    build_projection(build, "output",
                     (Product){1, build->tokens, own.heads * size[VALUE_DIM], build->hidden},
                     size[OUTPUT_BIAS], build->work->flash ? SHARES_INPUT : 0);
    build_join(build);
}

/* The MLP has the other half of the block's. */
static void normalize(OpBuilder *build, const int *size)
{
    for (int i = 0; i < (size[BLOCK_NORMS] + 1) / 2; i++)
        build_norm(build, build->hidden);
}

static void emit_plain(OpBuilder *build, const int *size)
{
    Heads own = heads_of(build, size);
    normalize(build, size);
    build_projection(build, "qkv", (Product){1, build->tokens, build->hidden, own.qkv_width},
                     size[QKV_BIAS], WIDENS | MAKES_QKV);
    attend(build, size, own, own.kv_heads * (size[HEAD_DIM] + size[VALUE_DIM]), NO_LATENT);
}

static void emit_latent(OpBuilder *build, const int *size)
{
    Heads own = heads_of(build, size);
    double latent = size[KV_RANK] + size[ROPE_DIM], queries = own.heads * size[HEAD_DIM];
    double keys_and_values = own.heads * (size[HEAD_DIM] - size[ROPE_DIM] + size[VALUE_DIM]);
    normalize(build, size);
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
    return size[HEADS] % size[KV_HEADS] == 0 ||
           fail(error, "%d attention heads cannot share %d key-value heads equally", size[HEADS],
                size[KV_HEADS]);
}

/* Where the GPUs outnumber the key-value heads, several hold copies of one. */
static bool divides(const int *size, Mesh mesh, Label *what)
{
    if (size[HEADS] % mesh.tp)
        *what = label_of("%d attention heads", size[HEADS]);
    else if (size[KV_HEADS] % mesh.tp && mesh.tp % size[KV_HEADS])
        *what = label_of("%d key-value heads", size[KV_HEADS]);
    else
        return true;
    return false;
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
