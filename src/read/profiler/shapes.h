/* Operand shapes in the profiler's notation: [[5, 3, 224, 224], [64, 3, 7, 7], []]. */
#ifndef STAGECUT_PROFILER_SHAPES_H
#define STAGECUT_PROFILER_SHAPES_H

#include "base/units.h"
#include "read/shape.h"

enum { SHAPES_MOST_OPERANDS = 6 };

/* Rank 0 is a scalar, something that is no tensor, or a shape that is unknown or was cut short. */
typedef struct {
    TensorShape of[SHAPES_MOST_OPERANDS];
} Shapes;

/* Never fails; `text` may be NULL. A list of tensors stands as its first. */
Shapes shapes_parse(const char *text);
/* Its elements; NAN for rank 0. */
double shape_size(const TensorShape *shape);
/* "5x3x224x224", or "" for rank 0. */
Label shape_label(const TensorShape *shape);

#endif
