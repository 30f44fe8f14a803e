/* Divides a trace's calls into steps, and lines each step's ops up with those of a typical one. A
 * step that accumulates gradients counts as one step for each micro-batch. */
#ifndef STAGECUT_PROFILER_TRACE_STEPS_H
#define STAGECUT_PROFILER_TRACE_STEPS_H

#include "read/profiler/trace_calls.h"

typedef struct {
    int *ops; /* the forward calls of the typical step */
    int op_count;
    int *op_of;               /* by call: the op that a forward call stands for; else -1 */
    int count;                /* of steps that are not empty */
    double first_us, rest_us; /* of forward calls: in the first of those, and in the others */
} Steps;

/* O(calls + steps log steps). */
Steps steps_of(const Trace *trace, const Calls *calls);
void steps_free(Steps *steps);

#endif
