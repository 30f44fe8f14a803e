/* The chain of actions that decides a simulated step. Whatever the times, the step is at least as
 * long as that same chain, which is linear in them. */
#ifndef STAGECUT_CRITICAL_PATH_H
#define STAGECUT_CRITICAL_PATH_H

#include "predict/simulate.h"

/* The actions that one waits for, or -1. */
typedef struct {
    int on_rank, sender, on_link;
} Predecessors;

typedef struct {
    const Timetable *timetable; /* borrowed; it must have actions */
    bool overlap;
    Predecessors *before; /* by action */
    int *last;            /* by rank */
    ActionTimes *times;   /* by action, of the last run */
    double *end_ms;       /* by rank, likewise */
} PathFinder;

PathFinder path_finder_new(const Timetable *timetable, bool overlap);
void path_finder_free(PathFinder *finder);
/* Simulates the step, and fills in `end_ms`. */
void path_finder_run(PathFinder *finder, const StageTimes *stages);
/* `counts` gets, by stage, how often each of its times lies on the way to that rank's end. */
void path_finder_count(const PathFinder *finder, int rank, StageTimes *counts);

#endif
