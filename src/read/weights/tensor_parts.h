/* The parts of a layer, from the shapes of its tensors. */
#ifndef STAGECUT_TENSOR_PARTS_H
#define STAGECUT_TENSOR_PARTS_H

#include "read/weights/inventory.h"

/* What shapes do not tell. */
typedef struct {
    const Json *config;  /* of the text model, or NULL */
    const Model *hinted; /* what the config alone gives, or NULL */
    bool counts_drafts;  /* the config's blocks include those for multi-token prediction */
    bool causal, tied;
    double vocabulary, embedding_width;
    bool guessed; /* the number of experts for each token */
} Clues;

/* The entries are those of one layer. `block` counts within its section. */
PartList tensor_parts(const Entry *entries, int count, LayerRole role, int block, Clues *clues);

#endif
