/* Shares out a table's time, so that each microsecond is counted once. The whole is the sum of the
 * rows' own times. Backward, the optimizer and data loading have rows that hold all of theirs, and
 * forward is the rest: first the ops that only layers run, then plain ops while time is left. */
#ifndef STAGECUT_PROFILER_TABLE_TIMES_H
#define STAGECUT_PROFILER_TABLE_TIMES_H

#include "read/profiler/table_groups.h"

/* For all of the table's steps. */
typedef struct {
    double whole_ms; /* NAN if the table does not tell */
    bool partial;
    double forward_ms, backward_ms; /* what belongs to no group */
    double unlisted_ms;             /* in no row of a partial table */
} Leftover;

/* Sets each group's `ms` and `calls` to its forward share, and fills `backward`, by group. */
Leftover table_share_times(const Table *table, Groups *groups, Pass *backward);

#endif
