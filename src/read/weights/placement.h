/* Finds each tensor's layer in a model that was built from its config. */
#ifndef STAGECUT_TENSOR_PLACEMENT_H
#define STAGECUT_TENSOR_PLACEMENT_H

#include "read/weights/inventory.h"

/* `towers` is a TOWERS_*. Fails if the tensors are not those of this model. */
bool tensors_place(Inventory *inventory, const Model *model, int towers, Error *error);

#endif
