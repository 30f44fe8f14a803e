/* A step is at least as long as any path through its actions, and as any weighted mean of paths.
 * Such a path is a sum of one linear function for each cut. */
#ifndef STAGECUT_PATHS_H
#define STAGECUT_PATHS_H

#include "base/vector.h"
#include "optimize/cut_points.h"
#include "optimize/pipeline.h"
#include "predict/critical_path.h"

/* A path has one of these for each stage: for the first its constant, in by[0], and for the others
 * the slopes of the cut before it. A position has the same form, with 1 in place of the constant.
 */
typedef struct {
    double by[AXIS_COUNT];
} Slopes;

_Static_assert(AXIS_COUNT % 2 == 0, "the axes are taken in pairs");

static inline double slopes_at(const Slopes *slopes, const CutPoint *point)
{
    double sums[2] = {0};
#pragma GCC unroll 8
    for (Axis axis = 0; axis < AXIS_COUNT; axis += 2)
        for (int i = 0; i < 2; i++)
            sums[i] += slopes->by[axis + i] * point->at[axis + i];
    return sums[0] + sums[1];
}

/* What ends a rank's step: its sync and its update, at their least. */
typedef struct {
    double ms, dense_ms, expert_ms; /* once, and for each parameter */
    double sum_ms, copy_ms;         /* to sum the shared weight, and to update a copy of it */
    double tied_ms;                 /* for each unit of AXIS_TIED, at the last position */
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
Paths paths_new(const Pipeline *pipeline, CutPoint whole);
void paths_free(Paths *paths);
/* The length of the longest path with the cuts at `position`, which may lie between plans.
 * O(actions). */
double paths_step_ms(Paths *paths, const Slopes *position);
/* Fills in that path too, which takes longer. */
double paths_longest(Paths *paths, const Slopes *position, Slopes *path);

#endif
