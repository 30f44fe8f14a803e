/* The work and the memory of each operation, once its shapes are known. */
#ifndef STAGECUT_TORCHVIZ_COSTS_H
#define STAGECUT_TORCHVIZ_COSTS_H

#include "model/model.h"
#include "read/torchviz/inference.h"

/* The file does not give the type of a tensor. */
enum { ELEMENT_BYTES = 4 };

/* Fills in the passes, the output and the saved bytes of layers[i] from operation i. */
void costs_fill(const Inference *inference, Layer *layers);

#endif
