/* A step is at least as long as any path through its actions, and as any weighted mean of paths.
 * Such a path is a sum of one linear function for each cut. */
#ifndef STAGECUT_PATHS_H
#define STAGECUT_PATHS_H

#include "optimize/cut_points.h"
#include "optimize/pipeline.h"
#include "predict/critical_path.h"

/* A path has one of these for each stage: for the first its constant, in by[0], and for the others
 * the slopes of the cut before it. A position has the same form, with 1 in place of the constant.
 */
typedef struct {
    double by[AXIS_COUNT];
} Slopes;

/* What ends a rank's step: its sync and its update, at their least. */
typedef struct {
    double ms, dense_ms, expert_ms; /* once, and for each parameter */
} Ending;

typedef struct {
    const Pipeline *pipeline;
    CutPoint whole;
    PathFinder finder;
    Link *links;     /* by stage, to the next: for the bytes of a whole cut */
    Ending *endings; /* by rank */
    StageTimes *times;
} Paths;

/* The pipeline must be simulated, and be the one last built. */
Paths paths_new(const Pipeline *pipeline, const CutPoints *points);
void paths_free(Paths *paths);
/* Fills in the longest path with the cuts at `position`, which may lie between plans, and returns
 * its length. O(actions). */
double paths_longest(Paths *paths, const Slopes *position, Slopes *path);

#endif
