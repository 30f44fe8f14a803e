/* A block's feed-forward half: one MLP, or a mixture of experts. */
#include "base/alloc.h"
#include "parts/builder.h"

#include <math.h>

enum {
    FFN = OWN_DIMENSIONS, /* of a dense block */
    GATED,
    MLP_BIAS,
    MLP_WEIGHTS, /* of small things that take no time worth counting */
    DENSE_DIMENSIONS,
    EXPERTS = DENSE_DIMENSIONS,
    TOP_K,
    EXPERT_FFN,
    SHARED_FFN,  /* of all the experts that every token passes through */
    SHARED_GATE, /* a learned gate on those */
    ROUTER_BIAS,
    EXPERT_WIDTH, /* of the latent that the routed experts work on; 0 for the hidden state */
};

static const Dimension dimensions[] = {
    HIDDEN_STATE_DIMENSIONS,
    [FFN] = {"ffn", DIMENSION_SIZE},
    [GATED] = {"gated", DIMENSION_FLAG},
    [MLP_BIAS] = {"mlp_bias", DIMENSION_FLAG},
    [MLP_WEIGHTS] = {"mlp_weights", DIMENSION_COUNT},
    [EXPERTS] = {"experts", DIMENSION_COUNT},
    [TOP_K] = {"top_k", DIMENSION_COUNT},
    [EXPERT_FFN] = {"expert_ffn", DIMENSION_COUNT},
    [SHARED_FFN] = {"shared_ffn", DIMENSION_COUNT},
    [SHARED_GATE] = {"shared_gate", DIMENSION_FLAG},
    [ROUTER_BIAS] = {"router_bias", DIMENSION_FLAG},
    [EXPERT_WIDTH] = {"expert_width", DIMENSION_COUNT},
};

/* As many MLPs as `up` has products, on one GPU. */
static void feed_forward(OpBuilder *build, const int *size, Product up, unsigned how)
{
    double copies = up.count, tokens = up.rows, width = up.columns, branches = size[GATED] ? 2 : 1;
    double out_bytes = copies * tokens * width * build->element, in_bytes = branches * out_bytes;
    up.columns *= branches;
    build_projection(build, size[GATED] ? "gate, up" : "up", up, size[MLP_BIAS], how);
    build_pointwise(build, "activation", copies * tokens, width,
                    (PointwiseBytes){in_bytes + out_bytes, 2 * in_bytes + out_bytes, in_bytes})
        ->scratch_bytes = in_bytes + out_bytes;
    build_projection(build, "down", (Product){copies, tokens, width, up.inner}, size[MLP_BIAS], 0);
}

static void feed_all_tokens(OpBuilder *build, const int *size, int ffn)
{
    double width = mesh_shard(build->work->mesh, ffn);
    feed_forward(build, size, (Product){1, build->tokens, build->hidden, width}, WIDENS);
}

/* Attention has the other half of the block's. */
static void normalize(OpBuilder *build, const int *size)
{
    for (int i = 0; i < size[BLOCK_NORMS] / 2; i++)
        build_norm(build, build->hidden);
}

static void add_small_weights(OpBuilder *build, const int *size)
{
    op_give_weight(&build->ops->items[build->ops->count - 1], size[MLP_WEIGHTS]);
}

static void emit_dense(OpBuilder *build, const int *size)
{
    normalize(build, size);
    feed_all_tokens(build, size, size[FFN]);
    build_join(build);
    add_small_weights(build, size);
}

/* In serving, the GPUs of a tp group all have every token. Experts that are spread over only those
 * need no exchange but the all-reduce that follows any MLP. */
static bool experts_within_tp(const OpBuilder *build)
{
    Mesh mesh = build->work->mesh;
    return !build->trains && mesh_expert_gpus(mesh) == mesh.tp;
}

static double routed_width(const OpBuilder *build, const int *size)
{
    return size[EXPERT_WIDTH] ? size[EXPERT_WIDTH] : build->hidden;
}

/* Carries tokens to their experts, or back. */
static void route(OpBuilder *build, const int *size, const char *name)
{
    double width = routed_width(build, size), bytes = build->own_tokens * width * build->element;
    double routed_bytes = bytes * size[TOP_K];
    double moved_bytes = (bytes + routed_bytes) * build->work->engine.routing;
    Op *op = build_pointwise(build, name, build->own_tokens * size[TOP_K], width,
                             (PointwiseBytes){moved_bytes, moved_bytes, 0});
    op->kind = OP_COPY;
    op->scratch_bytes = routed_bytes;
    if (!experts_within_tp(build))
        build_collective(build, GROUP_EP, routed_bytes, routed_bytes);
}

/* The share of the experts that some token chooses, if each chooses at random. */
static double touched_share(const OpBuilder *build, const int *size, double routed)
{
    double choosers = routed * build->work->mesh.ep / size[TOP_K];
    return build->trains ? 1 : 1 - pow(1 - (double)size[TOP_K] / size[EXPERTS], choosers);
}

/* Every expert gets the same number of tokens. Where tp alone divides the experts, its GPUs need
 * each token once, as for an MLP; else those of etp gather every routed copy. */
static void emit_experts(OpBuilder *build, const int *size)
{
    Mesh mesh = build->work->mesh;
    bool like_mlp =
        experts_within_tp(build) || (mesh.etp == mesh.tp && (mesh.ep == 1 || !build->trains));
    double own_experts = (double)size[EXPERTS] / mesh.ep, width = routed_width(build, size);
    double routed = build->tokens * size[TOP_K] * mesh.etp / mesh.tp;
    normalize(build, size);
    build_linear(build, "router",
                 (Product){1, build->own_tokens, build->hidden, size[EXPERTS] + size[SHARED_GATE]},
                 size[ROUTER_BIAS]);
    build_transform(build, "top k", build->own_tokens, size[EXPERTS]);
    if (size[EXPERT_WIDTH])
        build_projection(build, "to latent", (Product){1, build->own_tokens, build->hidden, width},
                         false, SAVED_ALREADY);
    route(build, size, "dispatch");
    int first = build->ops->count;
    feed_forward(build, size,
                 (Product){own_experts, routed / own_experts, width,
                           mesh_expert_shard(mesh, size[EXPERT_FFN])},
                 like_mlp ? WIDENS : 0);
    for (int i = first; i < build->ops->count; i++) {
        build->ops->items[i].weight.expert = true;
        build->ops->items[i].weight.unread = 1 - touched_share(build, size, routed);
    }
    double routed_bytes = routed * width * build->element;
    if (!like_mlp)
        build_collective(build, GROUP_ETP, routed_bytes, routed_bytes);
    route(build, size, "combine");
    if (size[EXPERT_WIDTH])
        build_projection(build, "from latent",
                         (Product){1, build->own_tokens, width, build->hidden}, false, 0);
    if (size[SHARED_FFN])
        feed_all_tokens(build, size, size[SHARED_FFN]);
    if (like_mlp || size[SHARED_FFN] || !build->work->sequence_parallel)
        build_join(build);
    else
        build_residual(build);
    add_small_weights(build, size);
}

static bool check_experts(const int *size, Error *error)
{
    if (!size[TOP_K] || size[TOP_K] > size[EXPERTS])
        return fail(error, "num_experts_per_tok: %d is not from 1 to the %d experts", size[TOP_K],
                    size[EXPERTS]);
    return size[EXPERT_FFN] || fail(error, "moe_intermediate_size: the experts have no width");
}

static bool divides_experts(const int *size, Mesh mesh, Label *what)
{
    if (size[EXPERTS] % mesh.ep == 0)
        return true;
    *what = label_of("%d experts", size[EXPERTS]);
    return false;
}

static const char *remark_experts(const int *size)
{
    return "experts";
}

const PartType mlp_part = {.name = "mlp",
                           .label = "mlp",
                           .category = CATEGORY_MLP,
                           .traits = HIDDEN_STATE_TRAITS,
                           .recomputed = true,
                           .dimensions = dimensions,
                           .dimension_count = DENSE_DIMENSIONS,
                           .emit = emit_dense};

const PartType experts_part = {.name = "experts",
                               .label = "experts",
                               .category = CATEGORY_EXPERTS,
                               .traits = HIDDEN_STATE_TRAITS | HAS_EXPERTS,
                               .recomputed = true,
                               .dimensions = dimensions,
                               .dimension_count = COUNT_OF(dimensions),
                               .emit = emit_experts,
                               .check = check_experts,
                               .divides = divides_experts,
                               .remark = remark_experts};
