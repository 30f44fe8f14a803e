/* Forward passes that nothing marks: no ProfilerStep, no modules and no backward. */
#ifndef STAGECUT_PROFILER_TRACE_PASSES_H
#define STAGECUT_PROFILER_TRACE_PASSES_H

#include "base/units.h"
#include "read/profiler/trace_calls.h"

/* The call at which each pass but the first begins. The ops with weights must repeat exactly, and
 * the last of a round must be unable to feed the first, as it could in a stack of like blocks. The
 * caller frees the items. */
Counts passes_find(const Trace *trace, const Calls *calls);

#endif
