/* Cross-attention: the text's queries read what an encoder or a tower made. */
#include "base/alloc.h"
#include "parts/scores.h"

#include <math.h>

enum {
    HEADS = OWN_DIMENSIONS,
    KV_HEADS,
    HEAD_DIM,
    QK_NORM_WEIGHTS,
    QKV_BIAS,
    UNBIASED_KEYS,
    OUTPUT_BIAS,
    ATTENTION_DROPOUT,
    SOURCE_LENGTH, /* 0 if it is as long as the text */
    SOURCE_WIDTH,  /* 0 if it is `hidden` */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [HEADS] = {"heads", DIMENSION_DEFINING},
    [KV_HEADS] = {"kv_heads", DIMENSION_SIZE},
    [HEAD_DIM] = {"head_dim", DIMENSION_SIZE},
    [QK_NORM_WEIGHTS] = {"qk_norm_weights", DIMENSION_COUNT},
    [QKV_BIAS] = {"qkv_bias", DIMENSION_FLAG},
    [UNBIASED_KEYS] = {"unbiased_keys", DIMENSION_FLAG},
    [OUTPUT_BIAS] = {"output_bias", DIMENSION_FLAG},
    [ATTENTION_DROPOUT] = {"attention_dropout", DIMENSION_FLAG},
    [SOURCE_LENGTH] = {"source_length", DIMENSION_COUNT},
    [SOURCE_WIDTH] = {"source_width", DIMENSION_COUNT},
};

static double source_length(const OpBuilder *build, const int *size)
{
    const Workload *work = build->work;
    if (!isnan(work->image_tokens))
        return MAX(1, work->image_tokens);
    return size[SOURCE_LENGTH] ? size[SOURCE_LENGTH] : work->context + work->seq_len;
}

/* Decoding finds them in the cache. Every block reads the same source, and so none counts it as
 * saved: it is the encoder's output, or the stage's input. */
static void project_source(OpBuilder *build, const int *size, double rows, double kv_width)
{
    int first = build->ops->count;
    double width = size[SOURCE_WIDTH] ? size[SOURCE_WIDTH] : build->hidden;
    build_projection(build, "kv", (Product){1, rows, width, kv_width}, size[QKV_BIAS],
                     MAKES_QKV | SAVED_ALREADY);
    if (size[QKV_BIAS] && size[UNBIASED_KEYS])
        builder_add_weight(build, first, -kv_width / 2);
    build_collective(build, GROUP_TP, 0, rows * width * build->element);
    if (build->work->phase == PHASE_DECODE)
        ops_make_idle(build->ops, first);
}

static void emit(OpBuilder *build, const int *size)
{
    const Workload *work = build->work;
    double heads = mesh_shard(work->mesh, size[HEADS]), q_width = heads * size[HEAD_DIM];
    double kv_width = 2 * mesh_shard(work->mesh, size[KV_HEADS]) * size[HEAD_DIM];
    double keys = source_length(build, size), rows = work->samples * mesh_context(work->mesh, keys);
    bool decodes = work->phase == PHASE_DECODE;
    build_mixer_norms(build);
    build_projection(build, "q", (Product){1, build->tokens, build->hidden, q_width},
                     size[QKV_BIAS], WIDENS | MAKES_QKV);
    project_source(build, size, rows, kv_width);
    double elements = build->tokens * q_width + (decodes ? 0 : rows * kv_width);
    if (size[QK_NORM_WEIGHTS])
        op_give_weight(build_transform(build, "qk norm", build->tokens, q_width),
                       size[QK_NORM_WEIGHTS]);
    double bytes = elements * build->element;
    Cache cache = {.state_bytes = cache_bytes(cache_of_tokens(work, kv_width, 0), keys)};
    build_pointwise(build, "split heads", build->tokens, q_width,
                    (PointwiseBytes){2 * bytes, 2 * bytes, bytes})
        ->cache = cache;
    int first = build->ops->count;
    build_scores(build, (Scores){.heads = heads,
                                 .key_dim = size[HEAD_DIM],
                                 .value_dim = size[HEAD_DIM],
                                 .keys = keys,
                                 .span = keys,
                                 .width = 2 * size[HEAD_DIM],
                                 .unmasked = 1,
                                 .elements = elements,
                                 .read_bytes = decodes * work->samples * cache_bytes(cache, keys),
                                 .dropout = size[ATTENTION_DROPOUT]});
    mark_selective(build, first, build->ops->count);
    double ring_bytes = decodes ? 0 : rows * kv_width * build->element;
    build_collective(build, GROUP_CP, ring_bytes, 2 * ring_bytes);
    build_projection(build, "output", (Product){1, build->tokens, q_width, build->hidden},
                     size[OUTPUT_BIAS], work->flash ? SHARES_INPUT : 0);
    build_join(build);
}

static bool check(const int *size, Error *error)
{
    return check_heads(size[HEADS], size[KV_HEADS], error);
}

static bool divides(const int *size, Mesh mesh, Label *what)
{
    return divides_heads(size[HEADS], size[KV_HEADS], mesh, what);
}

const PartType cross_part = {.name = "cross",
                             .label = "cross",
                             .category = CATEGORY_ATTENTION,
                             .traits = HIDDEN_STATE_TRAITS | HAS_ATTENTION,
                             .recomputed = true,
                             .dimensions = dimensions,
                             .dimension_count = COUNT_OF(dimensions),
                             .emit = emit,
                             .check = check,
                             .divides = divides};
