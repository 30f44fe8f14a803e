/* Which argument each operand is. The graph leaves out those that need no gradient, so position
 * alone does not tell. */
#ifndef STAGECUT_ROLES_H
#define STAGECUT_ROLES_H

#include "read/torchviz/graph.h"

/* Tells inputs from parameters, and data from weights. `input_shape` may be unknown. */
void roles_assign(Graph *graph, const TensorShape *input_shape);

#endif
