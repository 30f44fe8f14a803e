/* A model as frameworks for transformers see it: an embedding, blocks and a head. In a capture the
 * embedding and the head may each be several layers, and other work may follow a block. */
#ifndef STAGECUT_BLOCKS_H
#define STAGECUT_BLOCKS_H

#include "model/plan.h"

/* The number of blocks; 0 unless the model starts with an embedding and ends with a head. */
int blocks_in_model(const Model *model);
int blocks_in_stage(const Model *model, const Plan *plan, int stage);
/* Whether this layer is a block or the start of the head. O(1). */
bool blocks_begin_at(const Model *model, int layer);
/* Cuts a plan in the model's order so that stage s has counts[s] blocks. They add up to all of
 * them, and only the first and the last may be 0. */
void blocks_cut(const Model *model, const int *counts, int stage_count, Plan *plan);
/* Moves each cut that parts blocks which must stay together to the nearest place within its two
 * stages that does not, if there is one. Returns whether any moved. */
bool blocks_rejoin(const Model *model, Plan *plan);

#endif
