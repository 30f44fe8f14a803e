/* The time of a layer whose operators a capture recorded. */
#ifndef STAGECUT_CAPTURED_TIME_H
#define STAGECUT_CAPTURED_TIME_H

#include "cost/passes.h"

/* As passes_time(), for the operators that this layer emitted. Where the workload's timing keeps
 * the layer's measured times, the prices only share them out and say how they change. */
void captured_time(const Model *model, int layer, const Device *device, const Workload *work,
                   const Ops *ops, OpCost *shares);

#endif
