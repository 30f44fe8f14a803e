/* Sparse attention: the indexer, which picks the keys that each query attends to; and DeepSeek-V4's
 * attention, over a short window and over keys that each stand for several tokens. */
#include "base/alloc.h"
#include "parts/scores.h"

#include <math.h>

enum {
    Q_RANK = OWN_DIMENSIONS,
    SELECTED,
    COMPRESS_RATIO,   /* the tokens that one key stands for; 0 for none */
    COMPRESS_OVERLAP, /* and it looks at as many before them */
    HEADS,
    HEAD_DIM,
    INDEXER_DIMENSIONS,
    WINDOW = INDEXER_DIMENSIONS,
    OUTPUT_GROUPS,
    OUTPUT_RANK,
};

#define SPARSE_DIMENSIONS                                                                          \
    HIDDEN_STATE_DIMENSIONS, [Q_RANK] = {"q_rank", DIMENSION_COUNT},                               \
                             [SELECTED] = {"selected", DIMENSION_COUNT},                           \
                             [COMPRESS_RATIO] = {"compress_ratio", DIMENSION_COUNT},               \
                             [COMPRESS_OVERLAP] = {"compress_overlap", DIMENSION_FLAG}

static const Dimension indexer_dimensions[] = {
    SPARSE_DIMENSIONS,
    [HEADS] = {"index_heads", DIMENSION_SIZE},
    [HEAD_DIM] = {"index_dim", DIMENSION_SIZE},
};

static const Dimension compressed_dimensions[] = {
    SPARSE_DIMENSIONS,
    [HEADS] = {"heads", DIMENSION_DEFINING},
    [HEAD_DIM] = {"head_dim", DIMENSION_SIZE},
    [WINDOW] = {"window", DIMENSION_SIZE},
    [OUTPUT_GROUPS] = {"output_groups", DIMENSION_SIZE},
    [OUTPUT_RANK] = {"output_rank", DIMENSION_SIZE},
};

enum { INDEX_BYTES = 4 };

/* A key is the softmax-weighted sum of its tokens' projections. Those of the key that is not yet
 * complete wait in the cache, in 32 bits. */
static Cache compress(OpBuilder *build, const int *size)
{
    double ratio = size[COMPRESS_RATIO], reach = 1 + size[COMPRESS_OVERLAP];
    double width = reach * size[HEAD_DIM], bytes = 2 * build->own_tokens * width * build->element;
    build_projection(build, "compress", (Product){1, build->own_tokens, build->hidden, 2 * width},
                     false, MAKES_QKV | SAVED_ALREADY);
    Cache cache = cache_of_tokens(build->work, size[HEAD_DIM] / ratio, 0);
    Op *pool = build_pointwise(build, "pool", build->own_tokens, width,
                               (PointwiseBytes){bytes, 2 * bytes, bytes});
    op_give_weight(pool, ratio * width);
    pool->cache = cache;
    pool->cache.state_bytes = 2 * reach * ratio * width * dtype_bytes(DTYPE_FP32);
    op_give_weight(build_transform(build, "norm", build->own_tokens / ratio, size[HEAD_DIM]),
                   size[HEAD_DIM]);
    return cache;
}

static Cache index_keys(OpBuilder *build, const int *size)
{
    if (size[COMPRESS_RATIO])
        return compress(build, size);
    build_projection(build, "k", (Product){1, build->own_tokens, build->hidden, size[HEAD_DIM]},
                     false, MAKES_QKV | SAVED_ALREADY);
    Op *norm = build_transform(build, "norm", build->own_tokens, size[HEAD_DIM]);
    op_give_weight(norm, 2 * size[HEAD_DIM]);
    norm->cache = cache_of_tokens(build->work, size[HEAD_DIM], 0);
    return norm->cache;
}

/* Each GPU of tp has all of it. No gradient passes through the choice of keys, so the scores have
 * no backward; the projections learn from a loss of their own. Without a latent query, the heads'
 * scores are not weighted. */
static void emit_indexer(OpBuilder *build, const int *size)
{
    const Workload *work = build->work;
    double length = work->context + work->seq_len, width = (double)size[HEADS] * size[HEAD_DIM];
    double keys = MAX(1, floor(length / MAX(1, size[COMPRESS_RATIO])));
    build_projection(
        build, "q", (Product){1, build->tokens, size[Q_RANK] ? size[Q_RANK] : build->hidden, width},
        false, MAKES_QKV | SAVED_ALREADY);
    if (size[Q_RANK])
        build_linear(build, "head weights",
                     (Product){1, build->own_tokens, build->hidden, size[HEADS]}, false)
            ->saved_bytes = 0;
    Cache cache = index_keys(build, size);
    int first = build->ops->count;
    build_fused_scores(build, "index scores",
                       (Scores){.heads = size[HEADS],
                                .key_dim = size[HEAD_DIM],
                                .span = keys,
                                .width = size[HEAD_DIM],
                                .unmasked = causal_share(work, length),
                                .elements = build->tokens * (width + size[HEAD_DIM]),
                                .read_bytes = work->samples * cache_bytes(cache, work->context)});
    double score_bytes = build->tokens * keys * dtype_bytes(DTYPE_FP32);
    double index_bytes = build->tokens * MIN(keys, size[SELECTED]) * INDEX_BYTES;
    Op *top = build_pointwise(build, "top k", build->tokens, keys,
                              (PointwiseBytes){score_bytes + index_bytes, 0, index_bytes});
    top->kind = OP_COPY;
    top->scratch_bytes = score_bytes;
    build->ops->items[first].runs_backward = false;
    double key_bytes = build->tokens / length * keys * size[HEAD_DIM] * build->element;
    build_collective(build, GROUP_CP, key_bytes, 0);
}

/* One head's keys serve all queries, and are their values too. */
static void attend_compressed(OpBuilder *build, const int *size, double heads, Cache recent)
{
    const Workload *work = build->work;
    double length = work->context + work->seq_len, window = MIN(length, size[WINDOW]);
    double older = size[COMPRESS_RATIO] ? floor(length / size[COMPRESS_RATIO]) : 0;
    double chosen = size[SELECTED] ? MIN(older, size[SELECTED]) : older;
    Cache pooled = size[COMPRESS_RATIO] ? compress(build, size) : (Cache){0};
    double seen = chosen * size[COMPRESS_RATIO], span = window + chosen;
    double unmasked =
        window * causal_share(work, window) + (chosen > 0 ? chosen * causal_share(work, seen) : 0);
    double read_bytes = cache_bytes(recent, work->context) +
                        cache_bytes(pooled, MIN(work->context, seen * work->seq_len));
    int first = build->ops->count;
    build_scores(build, (Scores){.heads = heads,
                                 .key_dim = size[HEAD_DIM],
                                 .value_dim = size[HEAD_DIM],
                                 .keys = length + older,
                                 .span = span,
                                 .width = 2 * size[HEAD_DIM],
                                 .unmasked = unmasked / span,
                                 .elements = build->tokens * (heads + 1) * size[HEAD_DIM],
                                 .read_bytes = work->samples * read_bytes});
    mark_selective(build, first, build->ops->count);
    double ring_bytes = build->tokens / length * (window + older) * size[HEAD_DIM] * build->element;
    build_collective(build, GROUP_CP, ring_bytes, 2 * ring_bytes);
}

static void emit_compressed(OpBuilder *build, const int *size)
{
    const Workload *work = build->work;
    double heads = mesh_shard(work->mesh, size[HEADS]), width = heads * size[HEAD_DIM];
    double groups = mesh_shard(work->mesh, size[OUTPUT_GROUPS]);
    build_mixer_norms(build);
    build_projection(build, "latents",
                     (Product){1, build->own_tokens, build->hidden, size[Q_RANK] + size[HEAD_DIM]},
                     false, MAKES_QKV);
    build_norm(build, size[Q_RANK]);
    build_projection(build, "q", (Product){1, build->tokens, size[Q_RANK], width}, false,
                     WIDENS | MAKES_QKV);
    build_transform(build, "q norm", build->tokens, width);
    build_norm(build, size[HEAD_DIM]);
    double bytes = build->tokens * (width + size[HEAD_DIM]) * build->element;
    Cache recent = cache_of_tokens(work, size[HEAD_DIM], size[WINDOW]);
    Op *rotary = build_pointwise(build, "rotary", build->tokens, width + size[HEAD_DIM],
                                 (PointwiseBytes){2 * bytes, 2 * bytes, bytes});
    op_give_weight(rotary, heads); /* a sink for each */
    rotary->cache = recent;
    attend_compressed(build, size, heads, recent);
    build_projection(build, "output groups",
                     (Product){groups, build->tokens, width / groups, size[OUTPUT_RANK]}, false,
                     work->flash ? SHARES_INPUT : 0);
    build_projection(build, "output",
                     (Product){1, build->tokens, groups * size[OUTPUT_RANK], build->hidden}, false,
                     0);
    build_join(build);
}

static bool divides_compressed(const int *size, Mesh mesh, Label *what)
{
    return divides_heads(size[HEADS], 1, mesh, what);
}

static const char *remark_compressed(const int *size)
{
    return size[COMPRESS_RATIO] ? "compressed" : "window";
}

static const char *remark_indexer(const int *size)
{
    return "indexer";
}

const PartType indexer_part = {.name = "indexer",
                               .label = "indexer",
                               .category = CATEGORY_ATTENTION,
                               .traits = HIDDEN_STATE_TRAITS,
                               .recomputed = true,
                               .dimensions = indexer_dimensions,
                               .dimension_count = COUNT_OF(indexer_dimensions),
                               .emit = emit_indexer,
                               .remark = remark_indexer};

const PartType compressed_part = {.name = "compressed",
                                  .label = "attention",
                                  .category = CATEGORY_ATTENTION,
                                  .traits = HIDDEN_STATE_TRAITS | HAS_ATTENTION,
                                  .recomputed = true,
                                  .dimensions = compressed_dimensions,
                                  .dimension_count = COUNT_OF(compressed_dimensions),
                                  .emit = emit_compressed,
                                  .divides = divides_compressed,
                                  .remark = remark_compressed};
