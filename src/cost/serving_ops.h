/* What a serving engine adds to a layer's operators, and changes in them. */
#ifndef STAGECUT_SERVING_OPS_H
#define STAGECUT_SERVING_OPS_H

#include "parts/part.h"

/* `ops` are those that `parts` emitted. */
void serving_rewrite(const PartList *parts, const Workload *work, Ops *ops);

#endif
