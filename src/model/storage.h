/* How a layer's weights are stored: as a checkpoint has them, or as a quantization would. */
#ifndef STAGECUT_STORAGE_H
#define STAGECUT_STORAGE_H

#include "settings/dtype.h"

/* Weights that quantizers treat alike. A mixer is attention, or what stands in its place. */
typedef enum {
    USE_OTHER,
    USE_MIXER_INPUT,
    USE_MIXER_OUTPUT,
    USE_MLP, /* or shared experts */
    USE_EXPERTS,
    USE_EMBEDDING,
    USE_LOGITS,
    USE_COUNT
} WeightUse;

typedef struct {
    double bits;      /* for each element, with its share of scales; 0 leaves it to the precision */
    DtypeId dtype;    /* of most of them */
    bool trainable;   /* a checkpoint in floating point, which training takes as it is */
    bool wide_inputs; /* activations stay in the precision, whatever the GPU could multiply */
    bool on_host;
} Stored;

typedef struct {
    Stored uses[USE_COUNT];
    bool on_host; /* all of it, with its cache */
} Storage;

static inline Stored stored_as(DtypeId dtype)
{
    return (Stored){.bits = dtypes[dtype].bits, .dtype = dtype};
}

#endif
