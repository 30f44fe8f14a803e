/* Shows that no plan of a pipeline beats a time, by branch and bound over where each cut lies, with
 * the paths of simulated steps as bounds. The plans that it meets on the way are offered. */
#ifndef STAGECUT_REFUTE_H
#define STAGECUT_REFUTE_H

#include "optimize/branches.h"
#include "optimize/pipeline.h"

/* The relaxation grows with the square of the stages. */
enum { MOST_REFUTED_STAGES = 160 };

/* How far the refutation of one pipeline has come. It starts as {0}. */
typedef struct {
    OpenBranches open;
    bool begun;
    /* Of the items that it has tried for the cuts, those with the shortest step; or NULL. */
    int *lead;
    double lead_ms;
    bool stuck; /* at boxes, or for lack of memory */
} Refutation;

/* Goes on for about `work` of problem_spend(), and returns a time that no plan beats unless it is
 * no better than the best so far. `known_ms` is such a time already. The pipeline must be
 * simulated, have a cut, and be the one last built; and some plan must fit. */
double pipeline_refute(const Pipeline *pipeline, const CutPoints *points, Refutation *refutation,
                       double known_ms, double work);
void refutation_free(Refutation *refutation);

#endif
