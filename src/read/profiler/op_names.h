/* What a name in a profile or a graph stands for. aten::conv2d, cudnn_convolution,
 * ConvolutionBackward0 and Conv2d(3, 64, ...) are all of the family "conv". */
#ifndef STAGECUT_PROFILER_OP_NAMES_H
#define STAGECUT_PROFILER_OP_NAMES_H

#include "base/units.h"

#define MODULE_PREFIX "nn.Module: "

typedef enum {
    NAME_PLAIN,  /* arithmetic that backward and other ops use too, and all that is unknown */
    NAME_HELPER, /* views, copies and bookkeeping */
    /* The rest are what layers do. */
    NAME_CONV,
    NAME_LINEAR,
    NAME_EMBEDDING,
    NAME_NORM,
    NAME_POINTWISE, /* the output has the input's shape */
    NAME_RESHAPING, /* it has another */
    NAME_LOSS,
} NameClass;

typedef struct {
    NameClass kind;
    Label stem;   /* "aten::native_batch_norm_backward" gives "batchnorm" */
    Label family; /* the stem, for a plain op or a helper */
} OpName;

/* The commonest plain ops, for op_is(). */
#define ARITHMETIC "add sub mul div sum mean"

OpName op_name(const char *name);
/* The name without "aten::". */
const char *op_short_name(const char *name);
/* Whether the stem is among `words`; see name_list_has(). */
bool op_is(const OpName *op, const char *words);
/* Whether its output is a tensor that was there already. */
bool op_reuses_tensor(const char *name);

/* The part of a training step that an event or a row belongs to. */
typedef enum {
    ACTIVITY_OP,
    ACTIVITY_ENGINE, /* autograd's wrapper around a node */
    ACTIVITY_NODE,   /* ReluBackward0, AccumulateGrad */
    ACTIVITY_STEP,
    ACTIVITY_MODULE,
    ACTIVITY_OPTIMIZER,
    ACTIVITY_DATA,
    ACTIVITY_COMMUNICATION,
} Activity;

Activity op_activity(const char *name);
/* Whether this node or wrapper stores a parameter's gradient. */
bool op_accumulates(const char *name);
/* Whether this op or call is made only for a GPU. */
bool op_needs_gpu(const char *name);
/* "nn.Module: Conv2d_3" gives "Conv2d_3". */
const char *op_module_label(const char *name);

#endif
