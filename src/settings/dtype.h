/* Data types. A row of DTYPES is all that one needs. */
#ifndef STAGECUT_DTYPE_H
#define STAGECUT_DTYPE_H

#include "settings/choices.h"

/* Which of a GPU's peak rates runs a type's products. */
typedef enum { RATE_FP32, RATE_HALF } Rate;

/* clang-format off */
#define DTYPES(X) \
    X(DTYPE_FP32, "fp32", .bits = 32, .rate = RATE_FP32, .gradient = DTYPE_FP32) \
    X(DTYPE_FP16, "fp16", .bits = 16, .rate = RATE_HALF, .gradient = DTYPE_FP16) \
    X(DTYPE_BF16, "bf16", .bits = 16, .rate = RATE_HALF, .gradient = DTYPE_FP32)
/* clang-format on */

typedef enum { DTYPES(CHOICE_ID) DTYPE_COUNT } DtypeId;

typedef struct {
    const char *name;
    double bits; /* for each element */
    Rate rate;
    DtypeId gradient; /* in which the gradients of such weights are summed */
} Dtype;

extern const Dtype dtypes[DTYPE_COUNT];

static inline double dtype_bytes(DtypeId dtype)
{
    return dtypes[dtype].bits / 8;
}

#endif
