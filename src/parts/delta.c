/* Linear attention: gated delta nets, and lightning attention. */
#include "base/alloc.h"
#include "parts/scan.h"

enum {
    LINEAR_HEADS = OWN_DIMENSIONS, /* of values */
    LINEAR_KEY_DIM,
    LINEAR_VALUE_DIM,
    CHUNK,
    LIGHTNING_DIMENSIONS,
    LINEAR_KEY_HEADS = LIGHTNING_DIMENSIONS,
    TAPS,
    DECAY_RANK, /* of the projection to a decay for each channel of the keys; 0 for one a head */
    GATE_RANK,  /* of the projection to the output's gate; 0 for full */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [LINEAR_HEADS] = {"linear_heads", DIMENSION_SIZE},
    [LINEAR_KEY_DIM] = {"linear_key_dim", DIMENSION_SIZE},
    [LINEAR_VALUE_DIM] = {"linear_value_dim", DIMENSION_SIZE},
    [CHUNK] = {"chunk", DIMENSION_COUNT},
    [LINEAR_KEY_HEADS] = {"linear_key_heads", DIMENSION_SIZE},
    [TAPS] = {"taps", DIMENSION_SIZE},
    [DECAY_RANK] = {"decay_rank", DIMENSION_COUNT},
    [GATE_RANK] = {"gate_rank", DIMENSION_COUNT},
};

/* That of flash-linear-attention's kernels. */
enum { USUAL_CHUNK = 64 };

static Scan scan_of(const OpBuilder *build, const int *size)
{
    double heads = mesh_shard(build->work->mesh, size[LINEAR_HEADS]);
    return (Scan){.heads = heads,
                  .key_heads = heads,
                  .key_dim = size[LINEAR_KEY_DIM],
                  .value_dim = size[LINEAR_VALUE_DIM],
                  .chunk = size[CHUNK] ? size[CHUNK] : USUAL_CHUNK,
                  .saved = heads * (2.0 * size[LINEAR_KEY_DIM] + size[LINEAR_VALUE_DIM])};
}

static void project_through(OpBuilder *build, const char *name, int rank, double width)
{
    if (!rank)
        return;
    build_linear(build, name, (Product){1, build->own_tokens, build->hidden, rank}, false)
        ->saved_bytes = 0;
    build_widening(build, name, (Product){1, build->tokens, rank, width}, false);
}

/* Each value head has a decay of its own, so shared keys are repeated for it. The kernel saves its
 * inputs, and the solved system of each chunk. */
static void emit_delta(OpBuilder *build, const int *size)
{
    Scan scan = scan_of(build, size);
    double keys = mesh_shard(build->work->mesh, size[LINEAR_KEY_HEADS]) * scan.key_dim;
    double values = scan.heads * scan.value_dim, channels = 2 * keys + values;
    double decays = scan.heads * (size[DECAY_RANK] ? scan.key_dim : 1);
    double width =
        channels + scan.heads + (size[DECAY_RANK] ? 0 : decays) + (size[GATE_RANK] ? 0 : values);
    build_mixer_norms(build);
    build_projection(build, "input", (Product){1, build->tokens, build->hidden, width}, false,
                     WIDENS | MAKES_QKV);
    project_through(build, "decay", size[DECAY_RANK], decays);
    project_through(build, "gate", size[GATE_RANK], values);
    build_convolution(build, channels, size[TAPS], false);
    op_give_weight(build_transform(build, "decays", build->tokens, decays + scan.heads),
                   decays + scan.heads);
    scan.delta = true;
    scan.saved += decays + scan.heads * (1 + scan.chunk);
    build_scan(build, scan);
    build_gating(build, values, scan.value_dim);
    build_mixer_output(build, channels + values + decays + scan.heads, values, false);
}

static void emit_lightning(OpBuilder *build, const int *size)
{
    Scan scan = scan_of(build, size);
    double values = scan.heads * scan.value_dim, qkv = scan.saved;
    build_mixer_norms(build);
    build_projection(build, "input", (Product){1, build->tokens, build->hidden, qkv + values},
                     false, WIDENS | MAKES_QKV);
    build_transform(build, "activation", build->tokens, qkv);
    build_scan(build, scan);
    build_gating(build, values, values);
    build_mixer_output(build, qkv, values, false);
}

static bool check_delta(const int *size, Error *error)
{
    return size[LINEAR_HEADS] % size[LINEAR_KEY_HEADS] == 0 ||
           fail(error, "%d value heads of linear attention cannot share %d key heads equally",
                size[LINEAR_HEADS], size[LINEAR_KEY_HEADS]);
}

static bool divides(const int *size, Mesh mesh, Label *what)
{
    return divides_count(size[LINEAR_HEADS], "heads of linear attention", mesh, what);
}

static const char *remark(const int *size)
{
    return size[TAPS] ? "delta" : "lightning";
}

#define LINEAR_PART                                                                                \
    .category = CATEGORY_ATTENTION, .traits = HIDDEN_STATE_TRAITS, .recomputed = true,             \
    .dimensions = dimensions, .divides = divides, .remark = remark

const PartType delta_part = {.name = "delta",
                             .label = "delta",
                             LINEAR_PART,
                             .dimension_count = COUNT_OF(dimensions),
                             .emit = emit_delta,
                             .check = check_delta};

const PartType lightning_part = {.name = "lightning",
                                 .label = "lightning",
                                 LINEAR_PART,
                                 .dimension_count = LIGHTNING_DIMENSIONS,
                                 .emit = emit_lightning};
