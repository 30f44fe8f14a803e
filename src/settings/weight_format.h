/* The values of --weights. The mixes are those of llama.cpp's llama-quantize. */
#ifndef STAGECUT_WEIGHT_FORMAT_H
#define STAGECUT_WEIGHT_FORMAT_H

#include "settings/dtype.h"

/* The blocks in which a mix gives attention's values and the MLP's down projection more bits. */
typedef enum { WIDER_NOWHERE, WIDER_FIRST_EIGHTH, WIDER_ENDS_AND_THIRDS, WIDER_EVERYWHERE } Wider;

/* clang-format off */
#define GGUF_MIX(base) .dtype = DTYPE_##base, .gguf = true
#define WIDER(type, blocks) .wider = DTYPE_##type, .where = WIDER_##blocks
#define WEIGHT_FORMATS(X) \
    X(WEIGHTS_FILE, "file", .dtype = DTYPE_BF16) \
    X(WEIGHTS_FP32, "fp32", .dtype = DTYPE_FP32) \
    X(WEIGHTS_FP16, "fp16", .dtype = DTYPE_FP16) \
    X(WEIGHTS_BF16, "bf16", .dtype = DTYPE_BF16) \
    X(WEIGHTS_FP8, "fp8", .dtype = DTYPE_FP8) \
    X(WEIGHTS_MXFP8, "mxfp8", .dtype = DTYPE_MXFP8) \
    X(WEIGHTS_INT8, "int8", .dtype = DTYPE_INT8) \
    X(WEIGHTS_INT4, "int4", .dtype = DTYPE_INT4) \
    X(WEIGHTS_MXFP4, "mxfp4", .dtype = DTYPE_MXFP4, .experts_only = true) \
    X(WEIGHTS_NVFP4, "nvfp4", .dtype = DTYPE_NVFP4) \
    X(WEIGHTS_Q8_0, "q8_0", GGUF_MIX(Q8_0)) \
    X(WEIGHTS_Q6_K, "q6_k", GGUF_MIX(Q6_K)) \
    X(WEIGHTS_Q5_K_M, "q5_k_m", GGUF_MIX(Q5_K), WIDER(Q6_K, ENDS_AND_THIRDS)) \
    X(WEIGHTS_Q5_K_S, "q5_k_s", GGUF_MIX(Q5_K)) \
    X(WEIGHTS_Q5_1, "q5_1", GGUF_MIX(Q5_1)) \
    X(WEIGHTS_Q5_0, "q5_0", GGUF_MIX(Q5_0)) \
    X(WEIGHTS_Q4_K_M, "q4_k_m", GGUF_MIX(Q4_K), WIDER(Q6_K, ENDS_AND_THIRDS)) \
    X(WEIGHTS_Q4_K_S, "q4_k_s", GGUF_MIX(Q4_K), WIDER(Q5_K, FIRST_EIGHTH)) \
    X(WEIGHTS_Q4_1, "q4_1", GGUF_MIX(Q4_1)) \
    X(WEIGHTS_Q4_0, "q4_0", GGUF_MIX(Q4_0)) \
    X(WEIGHTS_IQ4_NL, "iq4_nl", GGUF_MIX(IQ4_NL), WIDER(Q5_K, FIRST_EIGHTH)) \
    X(WEIGHTS_IQ4_XS, "iq4_xs", GGUF_MIX(IQ4_XS), WIDER(Q5_K, FIRST_EIGHTH)) \
    X(WEIGHTS_Q3_K_L, "q3_k_l", GGUF_MIX(Q3_K), WIDER(Q5_K, EVERYWHERE)) \
    X(WEIGHTS_Q3_K_M, "q3_k_m", GGUF_MIX(Q3_K), WIDER(Q4_K, EVERYWHERE)) \
    X(WEIGHTS_Q3_K_S, "q3_k_s", GGUF_MIX(Q3_K)) \
    X(WEIGHTS_Q2_K, "q2_k", GGUF_MIX(Q2_K), WIDER(Q3_K, EVERYWHERE))
/* clang-format on */

enum { WEIGHT_FORMATS(CHOICE_ID) WEIGHT_FORMAT_COUNT };

typedef struct {
    DtypeId dtype;
    bool experts_only; /* in a model that has any */
    bool gguf;         /* the embedding and the logits are quantized too, and the rest is fp32 */
    DtypeId wider;
    Wider where; /* if everywhere, attention's output is wider too */
} WeightFormat;

extern const WeightFormat weight_formats[WEIGHT_FORMAT_COUNT];

#endif
