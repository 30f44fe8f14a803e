/* The model of an autograd graph: a layer for each operation. */
#ifndef STAGECUT_TORCHVIZ_LAYERS_H
#define STAGECUT_TORCHVIZ_LAYERS_H

#include "model/model.h"
#include "read/torchviz/inference.h"

/* Adds the layers, edges, shared weights and inputs to an empty model, and counts its parameters.
 */
void layers_add(const Inference *inference, Model *model);

#endif
