/* Small parts, of which each GPU of tp has a whole copy. Patch embeddings, projectors and the odds
 * and ends of blocks are made of them. */
#include "base/alloc.h"
#include "parts/builder.h"

#include <limits.h>

enum {
    INPUTS = OWN_DIMENSIONS,
    OUTPUTS,
    LINEAR_BIAS,
    USES,   /* for each token; 0 is 1 */
    COPIES, /* each with weights of its own; 0 is 1 */
};

static const Dimension linear_dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [INPUTS] = {"inputs", DIMENSION_SIZE},
    [OUTPUTS] = {"outputs", DIMENSION_SIZE},
    [LINEAR_BIAS] = {"linear_bias", DIMENSION_FLAG},
    [USES] = {"uses", DIMENSION_COUNT},
    [COPIES] = {"copies", DIMENSION_COUNT},
};

static void emit_linear(OpBuilder *build, const int *size)
{
    Product product = {MAX(1, size[COPIES]), build->own_tokens * MAX(1, size[USES]), size[INPUTS],
                       size[OUTPUTS]};
    build_projection(build, "linear", product, size[LINEAR_BIAS], 0);
    build->ops->output_bytes = product.count * product.rows * product.columns * build->element;
}

enum { NORM_WIDTH = OWN_DIMENSIONS /* 0 is `hidden` */ };

static const Dimension norm_dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [NORM_WIDTH] = {"norm_width", DIMENSION_COUNT},
};

static void emit_norm(OpBuilder *build, const int *size)
{
    double width = size[NORM_WIDTH] ? size[NORM_WIDTH] : build->hidden;
    build_norm(build, width);
    build->ops->output_bytes = build->own_tokens * width * build->element;
}

enum { ELEMENTS = OWN_DIMENSIONS };

static const Dimension weights_dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [ELEMENTS] = {"elements", DIMENSION_COUNT, INT_MAX},
};

/* Such as a table of positions: they cost no more than one sum with the hidden state. */
static void emit_weights(OpBuilder *build, const int *size)
{
    double bytes = size[ELEMENTS] ? build->own_tokens * build->hidden * build->element : 0;
    op_give_weight(build_pointwise(build, "weights", build->own_tokens, build->hidden,
                                   (PointwiseBytes){3 * bytes, 2 * bytes}),
                   size[ELEMENTS]);
}

enum {
    STREAMS = OWN_DIMENSIONS,
    MIXES,  /* the coefficients that a token has for reading, writing and exchanging them */
    MIXERS, /* one for each of the block's halves */
};

static const Dimension streams_dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [STREAMS] = {"streams", DIMENSION_SIZE, 64},
    [MIXES] = {"mixes", DIMENSION_SIZE},
    [MIXERS] = {"mixers", DIMENSION_SIZE, 4},
};

/* Hyper-connections: the hidden state is several streams, which each half of a block reads as one
 * and then adds its result to. The coefficients come in up to three kinds, each with a scale. */
static void emit_streams(OpBuilder *build, const int *size)
{
    double width = size[STREAMS] * build->hidden, own = build->own_tokens * build->element;
    for (int i = 0; i < size[MIXERS]; i++) {
        Op *mixes =
            build_linear(build, "mixes", (Product){1, build->own_tokens, width, size[MIXES]}, true);
        op_give_weight(mixes, mixes->weight.elements + MIN(3, size[MIXES] / size[STREAMS]));
        mixes->saves_for_weight = false;
        double bytes = own * (3 * width + 2 * build->hidden);
        build_pointwise(build, "mix streams", build->own_tokens, width,
                        (PointwiseBytes){bytes, 2 * bytes, own * (build->hidden + size[MIXES])});
    }
}

#define PLAIN_PART(id)                                                                             \
    const PartType id##_part = {.name = #id,                                                       \
                                .label = #id,                                                      \
                                .category = CATEGORY_OTHER,                                        \
                                .traits = HIDDEN_STATE_TRAITS,                                     \
                                .recomputed = true,                                                \
                                .dimensions = id##_dimensions,                                     \
                                .dimension_count = COUNT_OF(id##_dimensions),                      \
                                .emit = emit_##id}

PLAIN_PART(linear);
PLAIN_PART(norm);
PLAIN_PART(weights);
PLAIN_PART(streams);
