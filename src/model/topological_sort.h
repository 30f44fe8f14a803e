/* Checks a model's graph and sorts it. */
#ifndef STAGECUT_TOPOLOGICAL_SORT_H
#define STAGECUT_TOPOLOGICAL_SORT_H

#include "model/model.h"

/* Checks the graph and sorts it topologically, moving layers as little as it can; indices from
 * before no longer hold. O(n log n). An error begins with `file`. */
bool model_finish(Model *model, const char *file, Error *error);

#endif
