/* The pieces that parts are built from. They follow Megatron-LM: matrices are divided over tp, and
 * pointwise work is fused. An Op that one returns lasts until the next is added. */
#ifndef STAGECUT_BUILDER_H
#define STAGECUT_BUILDER_H

#include "parts/part_type.h"

enum { MASK_BYTES = 1 };

/* The first dimensions of every part that works on a transformer's hidden state. */
enum {
    HIDDEN,
    NORM_VECTORS, /* in each norm: 0, 1 (a scale) or 2 (and a bias) */
    RMS_NORM,
    BLOCK_NORMS, /* 1 where attention and MLP share theirs, else mostly 2 or 4 */
    HIDDEN_DROPOUT,
    OWN_DIMENSIONS
};
#define HIDDEN_STATE_DIMENSIONS                                                                    \
    [HIDDEN] = {"hidden", DIMENSION_DEFINING}, [NORM_VECTORS] = {"norm_vectors", DIMENSION_COUNT}, \
    [RMS_NORM] = {"rms_norm", DIMENSION_FLAG},                                                     \
    [BLOCK_NORMS] = {"block_norms", DIMENSION_COUNT, 8},                                           \
    [HIDDEN_DROPOUT] = {"hidden_dropout", DIMENSION_FLAG}
#define HIDDEN_STATE_TRAITS (COUNTS_TOKENS | CAN_SHARD | SAVES_INPUTS)

struct OpBuilder {
    const Model *model;
    const Layer *layer;
    const Part *part;
    int slot;
    const Workload *work;
    Ops *ops;
    double length; /* of this GPU's part of a sample */
    double tokens;
    double own_tokens; /* that this GPU holds outside attention and the MLP */
    double hidden;
    double element; /* bytes */
    bool trains;
};

OpBuilder builder_start(const Model *model, int layer, const Part *part, int slot,
                        const Workload *workload, Ops *ops);
/* One that does nothing yet. */
Op *build_op(OpBuilder *build, OpKind kind, const char *name, Product shape);
void op_give_weight(Op *op, double elements);
/* To the first operator from that index on that has a weight. */
void builder_add_weight(OpBuilder *build, int first, double elements);
/* Of the operators from that index on, only the weights remain. */
void ops_make_idle(Ops *ops, int first);

typedef struct {
    double forward, backward, saved;
} PointwiseBytes;

Op *build_pointwise(OpBuilder *build, const char *name, double rows, double width,
                    PointwiseBytes bytes);
/* It reads and writes each element, and saves its input; backward reads its gradient too. */
Op *build_transform(OpBuilder *build, const char *name, double rows, double width);
void build_norm(OpBuilder *build, double width);
/* Those before attention or another mixer: half of the block's, rounded up. */
void build_mixer_norms(OpBuilder *build);
/* Multiplies by an activated gate, perhaps after a norm with these weights. It saves both inputs.
 */
void build_gating(OpBuilder *build, double width, double norm_weights);
/* Adds two hidden states, with any dropout on one. */
Op *build_residual(OpBuilder *build);

Op *build_matmul(OpBuilder *build, const char *name, Product product);
/* A product with weights, which saves its input. */
Op *build_linear(OpBuilder *build, const char *name, Product product, bool bias);
/* One that reads the hidden state, of which each GPU saves only its own tokens. */
Op *build_widening(OpBuilder *build, const char *name, Product product, bool bias);

enum {
    WIDENS = 1, /* as build_widening() */
    MAKES_QKV = 2,
    SHARES_INPUT = 4,  /* another operator needs that input in backward */
    SAVED_ALREADY = 8, /* and has saved it */
};
/* One of a block's large products: with the casts to its operands' type, and any adapter. */
void build_projection(OpBuilder *build, const char *name, Product product, bool bias, unsigned how);

/* The group's all-reduce, all-to-all or ring; nothing if it is one GPU. */
void build_collective(OpBuilder *build, GroupId group, double forward_bytes, double backward_bytes);
/* Ends attention or an MLP: joins the shards, and adds the result to the hidden state. */
void build_join(OpBuilder *build);

/* For PartType.divides: whether tp divides so many `things`. */
bool divides_count(int count, const char *things, Mesh mesh, Label *what);

#endif
