/* Data types. A row of DTYPES is all that one needs. */
#ifndef STAGECUT_DTYPE_H
#define STAGECUT_DTYPE_H

#include "settings/choices.h"

#include <stdbool.h>

/* Which of a GPU's peak rates runs a type's products. */
typedef enum { RATE_FP32, RATE_HALF, RATE_FP8, RATE_FP4, RATE_COUNT } Rate;

/* clang-format off */
/* Those that a whole model can have. */
#define PRECISIONS(X) \
    X(DTYPE_FP32, "fp32", .bits = 32, .rate = RATE_FP32, .gradient = DTYPE_FP32) \
    X(DTYPE_FP16, "fp16", .bits = 16, .rate = RATE_HALF, .gradient = DTYPE_FP16) \
    X(DTYPE_BF16, "bf16", .bits = 16, .rate = RATE_HALF, .gradient = DTYPE_FP32)
#define DTYPES(X) PRECISIONS(X) \
    X(DTYPE_FP8, "fp8", .bits = 8, .rate = RATE_FP8) \
    X(DTYPE_MXFP8, "mxfp8", .bits = 8.25, .rate = RATE_FP8, .block_scaled = true) \
    X(DTYPE_NVFP4, "nvfp4", .bits = 4.5, .rate = RATE_FP4, .block_scaled = true)
/* clang-format on */

typedef enum { DTYPES(CHOICE_ID) DTYPE_COUNT } DtypeId;

typedef struct {
    const char *name;
    double bits;       /* for each element, with its share of the scales */
    bool block_scaled; /* which only GPUs that have FP4 units can run */
    Rate rate;
    DtypeId gradient; /* in which the gradients of such weights are summed */
} Dtype;

extern const Dtype dtypes[DTYPE_COUNT];

static inline double dtype_bytes(DtypeId dtype)
{
    return dtypes[dtype].bits / 8;
}

#endif
