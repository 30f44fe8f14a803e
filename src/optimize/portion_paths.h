/* The paths through a step, as functions of the ranks' portions. Paths and positions have the form
 * that relaxation.h gives, with rank r as group r + 1. */
#ifndef STAGECUT_PORTION_PATHS_H
#define STAGECUT_PORTION_PATHS_H

#include "optimize/portions.h"
#include "predict/critical_path.h"

typedef struct {
    const Pipeline *pipeline;
    const Portions *portions;
    PathFinder finder;
    StageTimes *times;
    int length;   /* of a path or a position */
    double *path; /* the last that was filled in */
} PortionPaths;

/* The pipeline must be simulated, and be the one last built. */
PortionPaths portion_paths_new(const Pipeline *pipeline, const Portions *portions);
void portion_paths_free(PortionPaths *paths);

/* Fills in the longest path at the position, and returns its length. O(actions). */
double portion_paths_longest(PortionPaths *paths, const double *position);
/* Fills in one that takes no time. */
void portion_paths_clear(PortionPaths *paths);
/* If the position has more or less work than the model, fills in a row that is positive there and 0
 * for every plan. */
bool portion_paths_wrong_total(PortionPaths *paths, const double *position);

#endif
