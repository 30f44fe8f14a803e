/* What an operation tells about the ones before it, gathered from the outputs backwards. */
#ifndef STAGECUT_PROPAGATION_H
#define STAGECUT_PROPAGATION_H

#include "read/torchviz/graph.h"

/* Spreads the shapes that the file states, and the widths that weights call for. */
void propagation_run(Graph *graph);
/* What the file states of the `data` or the `factor` argument. */
TensorShape op_stated_data(const GradNode *op);
TensorShape op_stated_factor(const GradNode *op);
/* Of a convolution; 1 unless the file says. */
double op_groups(const GradNode *op);
/* The width of data that the weights of an operation call for, or 0. */
double op_wants_channels(const GradNode *op);
double op_wants_features(const GradNode *op);
/* Whether it gives all of its operand in another shape. */
bool op_rearranges(const GradNode *op);
/* Whether it concatenates images that were flattened, as a detector does those of all its levels.
 */
bool op_joins_flattened(const Graph *graph, const GradNode *op);

#endif
