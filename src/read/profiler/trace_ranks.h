/* Traces of several ranks that were merged into one file. */
#ifndef STAGECUT_PROFILER_TRACE_RANKS_H
#define STAGECUT_PROFILER_TRACE_RANKS_H

#include "read/profiler/trace_events.h"

/* If several processes ran ops, keeps the events of the one that ran most, and says so. The events
 * must still be in the file's order. */
void trace_keep_one_rank(Trace *trace, Strings *warnings);

#endif
