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
} Shape;

#define SHAPE(...) ((Shape){true, sizeof((double[]){__VA_ARGS__}) / sizeof(double), {__VA_ARGS__}})
#define SCALAR ((Shape){.known = true})

/* Reads "(5, 3)", "(5,)", "()" or "5"; anything else is unknown. *end, if wanted, is after it. */
Shape shape_parse(const char *text, const char **end);
/* The dimensions, between `separator`s. */
void shape_write(Buffer *buffer, const Shape *shape, const char *separator);

/* 0 if unknown. */
double shape_elements(const Shape *shape);
/* The product of the dimensions from `axis` on. */
double shape_elements_from(const Shape *shape, int axis);
/* A negative axis counts from the end. A dimension that is not there is 1. */
double shape_dim(const Shape *shape, int axis);
/* The index of a possibly negative axis, or -1 if the shape has no such axis. */
int shape_axis(const Shape *shape, double axis);
bool shape_equal(const Shape *a, const Shape *b);

/* Each leaves the shape as it is if it has no such axis. */
Shape shape_with(Shape shape, int axis, double size);
Shape shape_without(Shape shape, int axis);
Shape shape_swapped(Shape shape, int axis, int other);
/* Beyond MAX_RANK, the size is merged into the last dimension. */
Shape shape_inserted(Shape shape, int axis, double size);
/* Unknown if the two do not broadcast. */
Shape shape_broadcast(const Shape *a, const Shape *b);

#endif
