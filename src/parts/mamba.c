/* State-space mixers: Mamba 1 and 2, and the simpler ones that share their pieces. */
#include "base/alloc.h"
#include "parts/scan.h"

enum {
    INNER = OWN_DIMENSIONS, /* the channels that are mixed */
    TAPS,                   /* of the convolution */
    CONV_BIAS,
    MIXER_BIAS,
    CONVOLUTION_DIMENSIONS,
    SSM_HEADS = CONVOLUTION_DIMENSIONS,
    LRU_DIMENSIONS,
    STATE = LRU_DIMENSIONS, /* for each channel */
    STEP_RANK,              /* of Mamba 1's projection to its time steps */
    GROUPS,                 /* of Mamba 2's heads, which share B and C */
    CHUNK,
    MIXER_NORMS, /* Mamba 1: on the steps, B and C; Mamba 2: on its output */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [INNER] = {"inner", DIMENSION_SIZE},
    [TAPS] = {"taps", DIMENSION_SIZE},
    [CONV_BIAS] = {"conv_bias", DIMENSION_FLAG},
    [MIXER_BIAS] = {"mixer_bias", DIMENSION_FLAG},
    [SSM_HEADS] = {"ssm_heads", DIMENSION_COUNT},
    [STATE] = {"state", DIMENSION_SIZE},
    [STEP_RANK] = {"step_rank", DIMENSION_COUNT},
    [GROUPS] = {"groups", DIMENSION_COUNT},
    [CHUNK] = {"chunk", DIMENSION_COUNT},
    [MIXER_NORMS] = {"mixer_norms", DIMENSION_FLAG},
};

static void project_in(OpBuilder *build, const int *size, double width)
{
    build_mixer_norms(build);
    build_projection(build, "input", (Product){1, build->tokens, build->hidden, width},
                     size[MIXER_BIAS], WIDENS | MAKES_QKV);
}

/* The steps, B and C come from all channels, so the GPUs of tp add up theirs. */
static void emit_mamba(OpBuilder *build, const int *size)
{
    double inner = mesh_shard(build->work->mesh, size[INNER]);
    double selectors = size[STEP_RANK] + 2.0 * size[STATE];
    double selector_bytes = build->tokens * selectors * build->element;
    project_in(build, size, 2 * inner);
    build_convolution(build, inner, size[TAPS], size[CONV_BIAS]);
    build_projection(build, "selectors", (Product){1, build->tokens, inner, selectors}, false,
                     SHARES_INPUT);
    build_collective(build, GROUP_TP, selector_bytes, selector_bytes);
    if (size[MIXER_NORMS])
        op_give_weight(build_transform(build, "norm", build->tokens, selectors), selectors);
    build_linear(build, "steps", (Product){1, build->tokens, size[STEP_RANK], inner}, true);
    Op *scan = build_elementwise_scan(build, inner * size[STATE], 3 * inner + 2 * size[STATE],
                                      inner + 2 * size[STATE]);
    op_give_weight(scan, inner * (size[STATE] + 1));
    scan->forward.flops = 2 * build->tokens * inner * size[STATE];
    scan->backward.flops = 2 * scan->forward.flops;
    build_gating(build, inner, 0);
    build_mixer_output(build, 2 * inner, inner, size[MIXER_BIAS]);
}

/* The fused kernel makes the convolution's output again in backward. */
static void emit_mamba2(OpBuilder *build, const int *size)
{
    Mesh mesh = build->work->mesh;
    double heads = mesh_shard(mesh, size[SSM_HEADS]), groups = mesh_shard(mesh, size[GROUPS]);
    double head_dim = (double)size[INNER] / size[SSM_HEADS], inner = heads * head_dim;
    double channels = inner + 2 * groups * size[STATE];
    project_in(build, size, inner + channels + heads);
    build_convolution(build, channels, size[TAPS], size[CONV_BIAS]);
    build_scan(build, (Scan){.heads = heads,
                             .key_heads = groups,
                             .key_dim = size[STATE],
                             .value_dim = head_dim,
                             .chunk = size[CHUNK],
                             .saved = heads});
    op_give_weight(&build->ops->items[build->ops->count - 1],
                   3 * heads); /* A, D and a step's bias */
    build_gating(build, inner, size[MIXER_NORMS] ? inner : 0);
    build_mixer_output(build, inner + channels + heads, inner, size[MIXER_BIAS]);
}

/* LFM2's: a short convolution between two gates. */
static void emit_convolution(OpBuilder *build, const int *size)
{
    double inner = mesh_shard(build->work->mesh, size[INNER]);
    project_in(build, size, 3 * inner);
    build_gating(build, inner, 0);
    build_convolution(build, inner, size[TAPS], size[CONV_BIAS]);
    build_gating(build, inner, 0);
    build_mixer_output(build, 0, inner, size[MIXER_BIAS]);
}

/* Griffin's gated linear recurrence, whose two gates are block-diagonal. */
static void emit_lru(OpBuilder *build, const int *size)
{
    double heads = mesh_shard(build->work->mesh, size[SSM_HEADS]);
    double head_dim = (double)size[INNER] / size[SSM_HEADS], inner = heads * head_dim;
    project_in(build, size, 2 * inner);
    build_convolution(build, inner, size[TAPS], size[CONV_BIAS]);
    build_linear(build, "gates", (Product){heads, build->tokens, head_dim, 2 * head_dim}, true)
        ->saves_for_weight = false;
    op_give_weight(build_elementwise_scan(build, inner, 4 * inner, 2 * inner), inner);
    build_gating(build, inner, 0);
    build_mixer_output(build, 2 * inner, inner, size[MIXER_BIAS]);
}

static bool check_mamba(const int *size, Error *error)
{
    return size[STEP_RANK] || fail(error, "the projection to Mamba's time steps has no rank");
}

static bool check_ssm_heads(const int *size, Error *error)
{
    return (size[SSM_HEADS] && size[INNER] % size[SSM_HEADS] == 0) ||
           fail(error, "%d recurrent heads cannot share %d channels equally", size[SSM_HEADS],
                size[INNER]);
}

static bool check_mamba2(const int *size, Error *error)
{
    if (!size[GROUPS] || size[SSM_HEADS] % size[GROUPS])
        return fail(error, "%d Mamba heads cannot form %d equal groups", size[SSM_HEADS],
                    size[GROUPS]);
    return check_ssm_heads(size, error) && (size[CHUNK] || fail(error, "Mamba's chunk size is 0"));
}

static bool divides_channels(const int *size, Mesh mesh, Label *what)
{
    return divides_count(size[INNER], "channels", mesh, what);
}

static bool divides_ssm_heads(const int *size, Mesh mesh, Label *what)
{
    return divides_count(size[SSM_HEADS], "recurrent heads", mesh, what);
}

static const char *remark_mamba(const int *size)
{
    return "mamba";
}

static const char *remark_recurrent(const int *size)
{
    return size[SSM_HEADS] ? "lru" : "convolution";
}

#define MIXER_PART                                                                                 \
    .category = CATEGORY_ATTENTION, .traits = HIDDEN_STATE_TRAITS, .recomputed = true,             \
    .dimensions = dimensions

const PartType mamba_part = {.name = "mamba",
                             .label = "mamba",
                             MIXER_PART,
                             .dimension_count = COUNT_OF(dimensions),
                             .emit = emit_mamba,
                             .check = check_mamba,
                             .divides = divides_channels,
                             .remark = remark_mamba};

const PartType mamba2_part = {.name = "mamba2",
                              .label = "mamba",
                              MIXER_PART,
                              .dimension_count = COUNT_OF(dimensions),
                              .emit = emit_mamba2,
                              .check = check_mamba2,
                              .divides = divides_ssm_heads,
                              .remark = remark_mamba};

const PartType convolution_part = {.name = "convolution",
                                   .label = "convolution",
                                   MIXER_PART,
                                   .dimension_count = CONVOLUTION_DIMENSIONS,
                                   .emit = emit_convolution,
                                   .divides = divides_channels,
                                   .remark = remark_recurrent};

const PartType lru_part = {.name = "lru",
                           .label = "lru",
                           MIXER_PART,
                           .dimension_count = LRU_DIMENSIONS,
                           .emit = emit_lru,
                           .check = check_ssm_heads,
                           .divides = divides_ssm_heads,
                           .remark = remark_recurrent};
