/* Reads a split in a framework's own notation: Megatron's layout string, or vLLM's list. */
#ifndef STAGECUT_LAYOUT_H
#define STAGECUT_LAYOUT_H

#include "model/plan.h"

/* Cuts `plan`, which is in the model's order, as it says. *mtp is how many m it has. */
bool layout_read(const char *layout, const Model *model, Plan *plan, int *mtp, Error *error);

#endif
