/* What an op's operand shapes tell about it. Counts are of elements; NAN is unknown. */
#ifndef STAGECUT_PROFILER_OP_SIZES_H
#define STAGECUT_PROFILER_OP_SIZES_H

#include "read/profiler/op_names.h"
#include "read/profiler/shapes.h"

typedef struct {
    TensorShape input, weight; /* the weight is the second factor of any product */
    double fan_in, fan_out;
    double weights;    /* without the bias; 0 for an op that has none */
    double parameters; /* with it; 0 also where the weight may well be an activation */
    double output;
    double batch;
} OpSizes;

OpSizes op_sizes(const OpName *op, const Shapes *shapes);
/* Whether a convolution of these sizes could have given that tensor. */
bool op_could_give(const OpSizes *conv, const TensorShape *output);
/* 2 per multiply-add in a product or a convolution, given its output; else 0. */
double op_flops(const OpName *op, const OpSizes *sizes, double output);

#endif
