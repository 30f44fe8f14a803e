/* The single kernels that decoding is made of: thin products, attention to a long cache, and small
 * all-reduces. */
#ifndef STAGECUT_DECODE_KERNELS_H
#define STAGECUT_DECODE_KERNELS_H

#include "accuracy/fit.h"
#include "cost/price.h"

typedef struct {
    Gpu gpu;
    Op op;
    double ms;
} DecodeKernel;

typedef struct {
    DecodeKernel *items;
    int count;
} DecodeKernels;

/* From FOLDER/kernels. The caller frees `items` in any case. */
bool decode_kernels_read(const char *folder, DecodeKernels *kernels, Error *error);
/* Adds the constants that they bear on, and samples that borrow the kernels. */
void decode_kernels_add(const DecodeKernels *kernels, Constants *constants, Samples *samples);

#endif
