/* A plain graph does not say which convolutions and pools shrink the image. This guesses it, from
 * the sizes of kernels, from the need for joined branches to agree, and from common practice. */
#ifndef STAGECUT_TORCHVIZ_STRIDES_H
#define STAGECUT_TORCHVIZ_STRIDES_H

#include "read/torchviz/graph.h"

/* Sets each GradNode.stride. The likeliest convolutions are strided until the image has been halved
 * `halvings` times before the classifier; for 0, as often as is usual for an image of this side. */
void strides_guess(Graph *graph, int halvings, double side);

#endif
