/* The ops of a trace's typical step, with their mean times and their sizes. */
#ifndef STAGECUT_PROFILER_TRACE_OPS_H
#define STAGECUT_PROFILER_TRACE_OPS_H

#include "read/profiler/profile.h"
#include "read/profiler/trace_steps.h"

/* Adds the ops and the modules. Views and bookkeeping are counted with the op that they serve. */
void trace_add_ops(const Trace *trace, const Calls *calls, const Steps *steps, Profile *profile);

#endif
