/* Shows that no plan of a pipeline beats a time, by branch and bound over where each cut lies, with
 * the paths of simulated steps as bounds. The plans that it meets on the way are offered. */
#ifndef STAGECUT_REFUTE_H
#define STAGECUT_REFUTE_H

#include "optimize/relaxation.h"

/* The relaxation grows with the square of the stages. */
enum { MOST_REFUTED_STAGES = 160 };

/* Some plans of a pipeline. {0} is all of them. */
typedef struct {
    Domains domains;
    Relaxation relaxation;
} Branch;

/* A time that no plan beats, unless it is no better than the best so far: `wanted_ms` or more, if
 * about `work` of problem_spend() and the points suffice for that. `all` keeps what a later call
 * can use; after INFINITY there must be none. The pipeline must be simulated, have a cut, and be
 * the one last built; and some plan must fit. */
double pipeline_refute(const Pipeline *pipeline, const CutPoints *points, Branch *all,
                       double wanted_ms, double work);
void branch_free(Branch *branch);

#endif
