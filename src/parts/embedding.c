/* The tables that turn tokens into the hidden state. */
#include "base/alloc.h"
#include "parts/builder.h"

enum {
    VOCABULARY = OWN_DIMENSIONS,
    EMBEDDING_WIDTH, /* of a word's vector; if not `hidden`, it is projected in and out */
    MAX_POSITIONS,   /* the longest sequence that it was made for, or 0 if not known */
    POSITIONS,       /* rows of the learned position table */
    TOKEN_TYPES,     /* rows of the segment table */
    TIED,
    EMBEDDING_NORM,
    PROJECTS_LAST,        /* positions and the norm come before that projection, which has a bias */
    PER_LAYER_VOCABULARY, /* rows of a table with an input for each block */
    PER_LAYER_WIDTH,      /* of all those inputs */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [VOCABULARY] = {"vocabulary", DIMENSION_SIZE},
    [EMBEDDING_WIDTH] = {"embedding_width", DIMENSION_SIZE},
    [MAX_POSITIONS] = {"max_positions", DIMENSION_COUNT, 1 << 30},
    [POSITIONS] = {"positions", DIMENSION_COUNT},
    [TOKEN_TYPES] = {"token_types", DIMENSION_COUNT},
    [TIED] = {"tied", DIMENSION_FLAG},
    [EMBEDDING_NORM] = {"embedding_norm", DIMENSION_FLAG},
    [PROJECTS_LAST] = {"projects_last", DIMENSION_FLAG},
    [PER_LAYER_VOCABULARY] = {"per_layer_vocabulary", DIMENSION_COUNT},
    [PER_LAYER_WIDTH] = {"per_layer_width", DIMENSION_COUNT},
};

/* Backward clears a gradient as large as the table, and adds it to the step's. */
static void look_up(OpBuilder *build, double rows, double width, bool tied)
{
    double table = mesh_shard(build->work->mesh, rows) * width;
    double bytes = build->tokens * width * build->element;
    Op *lookup =
        build_pointwise(build, "lookup", build->tokens, width,
                        (PointwiseBytes){2 * bytes, 2 * bytes + 4 * table * build->element});
    op_give_weight(lookup, table);
    lookup->weight.tied = tied ? table : 0;
    build_collective(build, GROUP_TP, bytes, 0);
}

/* Gemma's: each block's input is its row of the table, plus a projection of the embedding. */
static void make_per_layer_inputs(OpBuilder *build, const int *size)
{
    double width = size[PER_LAYER_WIDTH];
    look_up(build, size[PER_LAYER_VOCABULARY], width, false);
    build_linear(build, "per layer", (Product){1, build->own_tokens, build->hidden, width}, false);
    build_transform(build, "norm", build->own_tokens, width);
}

static void emit(OpBuilder *build, const int *size)
{
    double width = size[EMBEDDING_WIDTH], summed = size[PROJECTS_LAST] ? width : build->hidden;
    Product projection = {1, build->own_tokens, width, build->hidden};
    look_up(build, size[VOCABULARY], width, size[TIED]);
    if (width != summed)
        build_linear(build, "project", projection, false);
    if (size[POSITIONS] || size[TOKEN_TYPES]) {
        Op *sum = build_residual(build);
        sum->name = "positions";
        op_give_weight(sum, ((double)size[POSITIONS] + size[TOKEN_TYPES]) * summed);
    }
    if (size[EMBEDDING_NORM])
        build_norm(build, summed);
    if (summed != build->hidden)
        build_linear(build, "project", projection, true);
    if (size[PER_LAYER_WIDTH])
        make_per_layer_inputs(build, size);
}

static void warn(const int *size, const Workload *workload, Strings *warnings)
{
    if (size[POSITIONS] && workload->seq_len > size[MAX_POSITIONS])
        strings_add(warnings, "seq-len %.0f is more than the model's %d learned positions",
                    workload->seq_len, size[MAX_POSITIONS]);
}

const PartType embedding_part = {.name = "embedding",
                                 .label = "embedding",
                                 .category = CATEGORY_OTHER,
                                 .traits = HIDDEN_STATE_TRAITS,
                                 .dimensions = dimensions,
                                 .dimension_count = COUNT_OF(dimensions),
                                 .emit = emit,
                                 .warn = warn};
