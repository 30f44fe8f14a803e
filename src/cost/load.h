/* The sums that the searches work with. They are inline because the searches do little else. */
#ifndef STAGECUT_LOAD_H
#define STAGECUT_LOAD_H

#include "base/alloc.h"

/* What layers ask of one GPU of a replica, for one micro-batch. What is unknown counts as 0. These
 * add up over layers. */
#define LOAD_SUMS(X)                                                                               \
    X(forward_ms)                                                                                  \
    X(backward_ms)        /* with recomputation */                                                 \
    X(weight_ms)          /* the part of backward that makes the weights' gradients */             \
    X(parameter_bytes)    /* as the forward pass reads them */                                     \
    X(expert_bytes)       /* the part of those that only every ep-th replica shares */             \
    X(copy_bytes)         /* of weights, as the operands of their products */                      \
    X(trained_parameters) /* elements that have a gradient and the optimizer's state */            \
    X(expert_parameters)  /* likewise */                                                           \
    X(saved_bytes)        /* for each micro-batch in flight */                                     \
    X(replayed_bytes)     /* made again all at once, where a stage is recomputed as a whole */     \
    X(kv_bytes)           /* per cached token, when serving */

typedef struct {
#define DECLARE(field) double field;
    LOAD_SUMS(DECLARE)
#undef DECLARE
    double workspace_bytes; /* held only while one layer runs: the largest */
} Load;

/* Forward and backward together. */
static inline double load_ms(const Load *load)
{
    return load->forward_ms + load->backward_ms;
}

static inline void load_add(Load *sum, const Load *more)
{
#define ADD(field) sum->field += more->field;
    LOAD_SUMS(ADD)
#undef ADD
    sum->workspace_bytes = MAX(sum->workspace_bytes, more->workspace_bytes);
}

/* What was added to `before` to give `after`; without a workspace. */
static inline Load load_between(const Load *before, const Load *after)
{
#define SUBTRACT(field) .field = after->field - before->field,
    return (Load){LOAD_SUMS(SUBTRACT)};
#undef SUBTRACT
}

/* Of so many layers like this one, or such a share of it. Only none has no workspace. */
static inline Load load_times(const Load *load, double factor)
{
#define MULTIPLY(field) .field = factor * load->field,
    return (Load){LOAD_SUMS(MULTIPLY).workspace_bytes = factor > 0 ? load->workspace_bytes : 0};
#undef MULTIPLY
}

/* Lowers each figure of `least` to that of `other`; and each part of backward, as they may run
 * apart. */
static inline void load_lower(Load *least, const Load *other)
{
    double input_ms =
        MIN(least->backward_ms - least->weight_ms, other->backward_ms - other->weight_ms);
#define LOWER(field) least->field = MIN(least->field, other->field);
    LOAD_SUMS(LOWER)
    LOWER(workspace_bytes)
#undef LOWER
    least->backward_ms = MIN(least->backward_ms, input_ms + least->weight_ms);
}

/* Likewise raises them. */
static inline void load_raise(Load *most, const Load *other)
{
#define RAISE(field) most->field = MAX(most->field, other->field);
    LOAD_SUMS(RAISE)
    RAISE(workspace_bytes)
#undef RAISE
}

/* A weight that several layers use, on one GPU. */
typedef struct {
    double bytes, parameters, trained_parameters;
} SharedWeight;

/* Takes away that many further copies of it. */
static inline void load_drop_copies(Load *load, SharedWeight weight, int copies)
{
    load->parameter_bytes = MAX(0, load->parameter_bytes - copies * weight.bytes);
    load->trained_parameters =
        MAX(0, load->trained_parameters - copies * weight.trained_parameters);
}

/* What crosses a cut for one micro-batch: activations, and the gradients that come back. */
typedef struct {
    double bytes, gradient_bytes;
} Traffic;

/* How many tensors make up that traffic. */
typedef struct {
    int outputs, gradients;
} Crossing;

/* Adds one output to a cut if `sign` is 1, and takes it away if it is -1. */
static inline void crossing_add(Crossing *crossing, Traffic *traffic, Traffic output, int sign)
{
    crossing->outputs += output.bytes > 0 ? sign : 0;
    crossing->gradients += output.gradient_bytes > 0 ? sign : 0;
    traffic->bytes += sign * output.bytes;
    traffic->gradient_bytes += sign * output.gradient_bytes;
}

/* Makes no traffic exactly 0, whatever the rounding. */
static inline void crossing_settle(Crossing crossing, Traffic *traffic)
{
    *traffic = (Traffic){crossing.outputs ? traffic->bytes : 0,
                         crossing.gradients ? traffic->gradient_bytes : 0};
}

#endif
