/* What is known of each autograd operator: how it shapes its output, and what it keeps. */
#ifndef STAGECUT_TORCHVIZ_OPERATORS_H
#define STAGECUT_TORCHVIZ_OPERATORS_H

#include <stdbool.h>

typedef enum {
    KIND_UNKNOWN,
    KIND_SAME,      /* one operand, whose shape it keeps */
    KIND_ADD,       /* broadcasts, though its operands are mostly alike */
    KIND_BROADCAST, /* and these often are not */
    KIND_CHANNEL_NORM,
    KIND_FEATURE_NORM,
    KIND_CONVOLUTION,
    KIND_POOL,
    KIND_AVERAGE_POOL,
    KIND_ADAPTIVE_POOL,
    KIND_UPSAMPLE,
    KIND_PIXEL_SHUFFLE,
    KIND_PAD,
    KIND_REGIONS,
    KIND_MATMUL,
    KIND_BATCHED_MATMUL,
    KIND_DENSE, /* multiplies each row by all its matrices, which are (out, in) */
    KIND_RECURRENT,
    KIND_ATTENTION,
    KIND_EMBEDDING,
    KIND_REDUCE,
    KIND_LOSS,
    KIND_RESHAPE,
    KIND_TRANSPOSE,
    KIND_SQUEEZE,
    KIND_UNSQUEEZE,
    KIND_SPLIT,
    KIND_UNBIND,
    KIND_SELECT,
    KIND_SLICE,
    KIND_GATHER,
    KIND_SCATTER,
    KIND_CONCATENATE,
    KIND_STACK,
    KIND_COUNT
} Kind;

enum {
    KEEPS_INPUTS = 1,
    KEEPS_OUTPUT = 2,
    KEEPS_FACTORS = 4, /* each operand, if another needs a gradient */
    IS_VIEW = 8,       /* makes no tensor and takes no time */
    FOLDS = 16,        /* applied to a weight, it gives that weight in another form */
    HAS_BIAS = 32,     /* its first argument is added to the product of the others */
    IS_TRANSPOSED = 64,
    AVERAGES = 128,
};

typedef struct {
    Kind kind;
    int traits;
    /* What else it keeps (a mask, indices, gates), in 4-byte elements for each of its output. */
    double extra_kept;
    /* The tensors that it saves, in the order in which torchviz draws them. */
    const char *saves[2];
    const char *names; /* in lower case, for name_list_has() */
} Operator;

/* "ThAddmm" for "ThAddmmBackward0". The caller frees it. */
char *operator_title(const char *node_name);
/* The operator of a node, whatever its backend and PyTorch's version. Never NULL. */
const Operator *operator_find(const char *node_name);

#endif
