/* Chooses what to suppose about the input, and about strides, so that the graph's sizes agree. */
#ifndef STAGECUT_SEARCH_H
#define STAGECUT_SEARCH_H

#include "read/torchviz/inference.h"

/* Tries likely input sizes and strides, and leaves the graph with those that fit it best.
 * It needs an operation; `given` may be unknown, and `batch` 0. */
Inference inference_search(Graph *graph, const TensorShape *given, int batch);

#endif
