/* The dimensions of a tensor, or any short list of numbers, held by value. */
#ifndef STAGECUT_SHAPE_H
#define STAGECUT_SHAPE_H

#include "base/buffer.h"

enum { MAX_RANK = 8 };

/* {0} is unknown; a scalar is known and has rank 0. */
typedef struct {
    bool known;
    int rank;
    double dims[MAX_RANK];
} TensorShape;

#define SHAPE(...)                                                                                 \
    ((TensorShape){true, sizeof((double[]){__VA_ARGS__}) / sizeof(double), {__VA_ARGS__}})
#define SCALAR ((TensorShape){.known = true})

/* Reads "(5, 3)", "(5,)", "()" or "5"; anything else is unknown. *end, if wanted, is after it. */
TensorShape shape_parse(const char *text, const char **end);
/* The dimensions, between `separator`s. */
void shape_write(Buffer *buffer, const TensorShape *shape, const char *separator);

/* 0 if unknown. */
double shape_elements(const TensorShape *shape);
/* The product of the dimensions from `axis` on. */
double shape_elements_from(const TensorShape *shape, int axis);
/* A negative axis counts from the end. A dimension that is not there is 1. */
double shape_dim(const TensorShape *shape, int axis);
/* The index of a possibly negative axis, or -1 if the shape has no such axis. */
int shape_axis(const TensorShape *shape, double axis);
bool shape_equal(const TensorShape *a, const TensorShape *b);

/* Each leaves the shape as it is if it has no such axis. */
TensorShape shape_with(TensorShape shape, int axis, double size);
TensorShape shape_without(TensorShape shape, int axis);
TensorShape shape_swapped(TensorShape shape, int axis, int other);
/* Beyond MAX_RANK, the size is merged into the last dimension. */
TensorShape shape_inserted(TensorShape shape, int axis, double size);
/* Unknown if the two do not broadcast. */
TensorShape shape_broadcast(const TensorShape *a, const TensorShape *b);

#endif
