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
/* Those that products can be computed in. */
#define OPERAND_DTYPES(X) PRECISIONS(X) \
    X(DTYPE_FP8, "fp8", .bits = 8, .rate = RATE_FP8) \
    X(DTYPE_MXFP8, "mxfp8", .bits = 8.25, .rate = RATE_FP8, .block_scaled = true) \
    X(DTYPE_NVFP4, "nvfp4", .bits = 4.5, .block = 64, .rate = RATE_FP4, .block_scaled = true)
/* Those that a KV cache can have. From here on, each is widened before it is multiplied. */
#define GGML_BLOCK(elements, bytes) .bits = 8.0 * (bytes) / (elements), .block = (elements), .rate = RATE_HALF
#define CACHE_DTYPES(X) OPERAND_DTYPES(X) \
    X(DTYPE_INT8, "int8", .bits = 8, .rate = RATE_HALF) \
    X(DTYPE_Q8_0, "q8_0", GGML_BLOCK(32, 34)) \
    X(DTYPE_Q5_1, "q5_1", GGML_BLOCK(32, 24)) \
    X(DTYPE_Q5_0, "q5_0", GGML_BLOCK(32, 22)) \
    X(DTYPE_Q4_1, "q4_1", GGML_BLOCK(32, 20)) \
    X(DTYPE_Q4_0, "q4_0", GGML_BLOCK(32, 18)) \
    X(DTYPE_IQ4_NL, "iq4_nl", GGML_BLOCK(32, 18))
/* int4 has a 16-bit scale and a 4-bit zero for each 128, as AWQ and GPTQ usually do. */
#define DTYPES(X) CACHE_DTYPES(X) \
    X(DTYPE_FP64, "fp64", .bits = 64, .rate = RATE_FP32) \
    X(DTYPE_INT4, "int4", .bits = 4 + 20.0 / 128, .rate = RATE_HALF) \
    X(DTYPE_MXFP4, "mxfp4", GGML_BLOCK(32, 17)) \
    X(DTYPE_Q8_K, "q8_k", GGML_BLOCK(256, 292)) \
    X(DTYPE_Q6_K, "q6_k", GGML_BLOCK(256, 210)) \
    X(DTYPE_Q5_K, "q5_k", GGML_BLOCK(256, 176)) \
    X(DTYPE_Q4_K, "q4_k", GGML_BLOCK(256, 144)) \
    X(DTYPE_Q3_K, "q3_k", GGML_BLOCK(256, 110)) \
    X(DTYPE_Q2_K, "q2_k", GGML_BLOCK(256, 84)) \
    X(DTYPE_IQ4_XS, "iq4_xs", GGML_BLOCK(256, 136)) \
    X(DTYPE_IQ3_S, "iq3_s", GGML_BLOCK(256, 110)) \
    X(DTYPE_IQ3_XXS, "iq3_xxs", GGML_BLOCK(256, 98)) \
    X(DTYPE_IQ2_S, "iq2_s", GGML_BLOCK(256, 82)) \
    X(DTYPE_IQ2_XS, "iq2_xs", GGML_BLOCK(256, 74)) \
    X(DTYPE_IQ2_XXS, "iq2_xxs", GGML_BLOCK(256, 66)) \
    X(DTYPE_IQ1_M, "iq1_m", GGML_BLOCK(256, 56)) \
    X(DTYPE_IQ1_S, "iq1_s", GGML_BLOCK(256, 50)) \
    X(DTYPE_TQ2_0, "tq2_0", GGML_BLOCK(256, 66)) \
    X(DTYPE_TQ1_0, "tq1_0", GGML_BLOCK(256, 54)) \
    X(DTYPE_Q8_1, "q8_1", GGML_BLOCK(32, 36)) \
    X(DTYPE_Q1_0, "q1_0", GGML_BLOCK(128, 18))
/* clang-format on */

typedef enum { DTYPES(CHOICE_ID) DTYPE_COUNT } DtypeId;

typedef struct {
    const char *name;
    double bits;       /* for each element, with its share of the scales */
    int block;         /* in a GGUF file, a row is a multiple of so many elements; 0 for any */
    bool block_scaled; /* which only GPUs that have FP4 units can run */
    Rate rate;
    DtypeId gradient; /* in which the gradients of such weights are summed */
} Dtype;

extern const Dtype dtypes[DTYPE_COUNT];

static inline bool dtype_is_quantized(DtypeId dtype)
{
    return dtypes[dtype].bits < 16;
}

static inline double dtype_bytes(DtypeId dtype)
{
    return dtypes[dtype].bits / 8;
}

#endif
