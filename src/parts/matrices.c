/* Weights of which a checkpoint tells only the size. Each matrix is taken to multiply the hidden
 * state of every token once. */
#include "base/alloc.h"
#include "parts/builder.h"

enum {
    INPUT_WIDTH = OWN_DIMENSIONS, /* of all that read the hidden state, together */
    OUTPUT_WIDTH,                 /* of those that write it */
    STATE_ELEMENTS,               /* kept for each request, in 32 bits */
    IDLE_ROWS,                    /* of the hidden size, that only take room */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [INPUT_WIDTH] = {"input_width", DIMENSION_COUNT},
    [OUTPUT_WIDTH] = {"output_width", DIMENSION_COUNT},
    [STATE_ELEMENTS] = {"state_elements", DIMENSION_COUNT},
    [IDLE_ROWS] = {"idle_rows", DIMENSION_COUNT},
};

static void emit_mixer(OpBuilder *build, const int *size)
{
    Mesh mesh = build->work->mesh;
    double inputs = mesh_shard(mesh, size[INPUT_WIDTH]),
           outputs = mesh_shard(mesh, size[OUTPUT_WIDTH]);
    build_norm(build, build->hidden);
    if (inputs)
        build_projection(build, "in", (Product){1, build->tokens, build->hidden, inputs}, false,
                         WIDENS);
    Op *mix = build_transform(build, "mix", build->tokens, outputs);
    mix->cache.state_bytes = mesh_shard(mesh, size[STATE_ELEMENTS]) * dtype_bytes(DTYPE_FP32);
    mix->forward.moved_bytes += 2 * build->work->samples * mix->cache.state_bytes;
    if (outputs)
        build_projection(build, "output", (Product){1, build->tokens, outputs, build->hidden},
                         false, 0);
    build_join(build);
}

static void emit_matrices(OpBuilder *build, const int *size)
{
    double width = mesh_shard(build->work->mesh, size[INPUT_WIDTH]);
    if (width)
        build_widening(build, "matrices", (Product){1, build->tokens, build->hidden, width}, false);
    if (size[IDLE_ROWS])
        op_give_weight(build_op(build, OP_POINTWISE, "other weights", (Product){0}),
                       size[IDLE_ROWS] * build->hidden);
}

#define SIZED_PART                                                                                 \
    .traits = HIDDEN_STATE_TRAITS, .recomputed = true, .dimensions = dimensions,                   \
    .dimension_count = COUNT_OF(dimensions)

const PartType mixer_part = {.name = "mixer",
                             .label = "mixer",
                             .category = CATEGORY_ATTENTION,
                             .emit = emit_mixer,
                             SIZED_PART};
const PartType matrices_part = {.name = "matrices",
                                .label = "other",
                                .category = CATEGORY_OTHER,
                                .emit = emit_matrices,
                                SIZED_PART};
