/* The operators that a capture recorded for a layer, for one micro-batch in the model's own
 * precision. They say what the work is, and so carry over to any GPU, batch and precision. */
#ifndef STAGECUT_OPERATORS_H
#define STAGECUT_OPERATORS_H

#include <stdbool.h>

/* Bytes, by what they grow with. An index is a sum of these. */
enum { KEEPS_TYPE = 1, KEEPS_BATCH = 2, SIZE_TERMS = 4 };

typedef struct {
    double bytes[SIZE_TERMS];
} Size;

/* `batch` and `element` are the samples and an element's size, each over the capture's. */
double size_bytes(Size size, double batch, double element);

typedef enum {
    OPERATOR_POINTWISE, /* whatever memory limits */
    OPERATOR_PRODUCT,
    OPERATOR_ATTENTION,
    OPERATOR_CONVOLUTION,
    OPERATOR_KINDS
} OperatorKind;

/* In place of a DtypeId: whatever the precision is. */
enum { MODEL_DTYPE = -1 };

enum { SHAPE_COUNT, SHAPE_ROWS, SHAPE_INNER, SHAPE_COLUMNS, SHAPE_TERMS };

typedef struct {
    char *name;   /* of its weight, or NULL */
    char *op;     /* in ATen */
    char *shapes; /* as in a Layer, or NULL */
    int kind;
    int dtype, weight_dtype;
    double shape[SHAPE_TERMS];
    double flops;                 /* of forward, with masked scores */
    double masked;                /* the share of its scores that attention leaves out */
    Size forward, backward;       /* read from and written to memory */
    Size saved, result;           /* saved, even if only while it is recomputed */
    double weights, frozen, tied; /* elements */
    bool borrowed;                /* another operator holds those weights */
    bool unbatched;               /* its shape is the same for any batch */
    bool no_backward;
    bool recomputed; /* the model checkpoints it */
} CapturedOp;

/* Like layers share one. It is never empty. */
typedef struct {
    CapturedOp *items;
    int count;
} OperatorList;

/* The same work on `batch` times the samples. It borrows the texts. */
CapturedOp operator_at_batch(const CapturedOp *recorded, double batch);
OperatorList operator_list_copy(const OperatorList *list);
void operator_list_free(OperatorList *list);

#endif
