/* Builds a model from its tensors alone, for a family that is not known. */
#ifndef STAGECUT_TENSOR_LAYERS_H
#define STAGECUT_TENSOR_LAYERS_H

#include "read/weights/tensor_parts.h"

/* Adds the layers to an empty model, and tells each entry its own. It reorders the entries.
 * `towers` is a TOWERS_*. */
bool tensor_layers_add(Inventory *inventory, Clues *clues, int towers, Model *model, Error *error);

#endif
