/* An autograd graph as a list of operations in execution order. Parameters, AccumulateGrad and
 * views of weights are folded into the operations that use them. Each pass over it is linear. */
#ifndef STAGECUT_TORCHVIZ_GRAPH_H
#define STAGECUT_TORCHVIZ_GRAPH_H

#include "base/dot.h"
#include "read/shape.h"
#include "read/torchviz/operators.h"

/* A tensor that needs a gradient and that no operation made: a parameter or an input. */
typedef struct {
    const char *id;
    char *name; /* or "" */
    TensorShape shape;
    bool is_input;
    int uses;
} Leaf;

/* Only arguments that need a gradient are in the graph: data and frozen weights are not. */
typedef struct {
    int op, leaf;      /* one is -1 */
    TensorShape shape; /* of a leaf, as the operation sees it */
    bool transposed, reshaped;
} Operand;

typedef struct {
    char *name;
    TensorShape shape;
    int node; /* the same for each operation that saves this tensor */
} Saved;

/* Where the file does not say how a view arranges a tensor, the tensor stays in one of these. */
typedef enum {
    LAYOUT_ROWS,   /* batch, perhaps positions, features */
    LAYOUT_IMAGE,  /* batch, channels, one to three more */
    LAYOUT_SCORES, /* of attention: batch, heads, queries, keys */
} AxisOrder;

typedef struct {
    TensorShape shape;
    AxisOrder layout;
    bool exact;    /* the dimensions are the real ones, in their real order */
    bool permuted; /* an image whose channels may have been moved last */
    double width;  /* of the queries that gave LAYOUT_SCORES */
} Value;

typedef struct {
    const char *id, *label;
    char *name;
    int line;
    const Operator *is;
    Kind kind; /* the operator's, unless the context says more */
    Operand *operands;
    Saved *saved;
    int operand_count, saved_count;

    /* From roles_assign(). */
    int data, factor, bias;    /* operands, or -1; `factor` is a kernel or the right of a product */
    bool of_weights;           /* it is computed from weights alone */
    int uses, selects, slices; /* edges from it: all, and those to such operations */
    int first_user;            /* or -1 */

    /* From propagation_run(), but `stated` also from the outputs that the file draws. */
    TensorShape stated;                      /* its output, if the file tells */
    TensorShape kernel;                      /* the shape of `factor` or of a frozen one */
    double wanted_channels, wanted_features; /* by the operations after it, or 0 */
    bool transposed;

    int stride; /* from strides_guess() */

    /* From inference_run(). */
    Value in, out;
    TensorShape second; /* the other side of a product */
    double flops;       /* NAN where a weight is missing */
} GradNode;

typedef struct {
    GradNode *ops;
    Leaf *leaves;
    int op_count, leaf_count, node_count;
    bool has_inner_shapes; /* drawn with show_attrs or show_saved */
} Graph;

/* Borrows from `dot`, whose labels it tidies. An error begins with `file`. The caller frees the
 * graph either way. */
bool graph_build(DotGraph *dot, const char *file, Graph *graph, Error *error);
void graph_free(Graph *graph);

/* Whether it is a product of two matrices, or of two batches of them. */
bool op_is_product(const GradNode *op);
/* The operation behind an operand, or NULL for a leaf or for the index -1. */
GradNode *graph_producer(const Graph *graph, const GradNode *op, int operand);
/* Whether an operand is a parameter or is computed from parameters alone. */
bool graph_is_weight(const Graph *graph, const GradNode *op, int operand);
/* The shape of the argument of this name, if a saved tensor or an attribute gives it. */
TensorShape op_argument(const GradNode *op, const char *name);

#endif
