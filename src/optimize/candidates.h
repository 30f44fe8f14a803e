/* Which combinations of a space are worth the optimizer's time. The answers do not depend on the
 * number of threads. */
#ifndef STAGECUT_CANDIDATES_H
#define STAGECUT_CANDIDATES_H

#include "optimize/space.h"

typedef struct {
    int threads;
    const Progress *progress;
    bool stopped; /* some listing was, so that combinations are missing */
} Crew;

/* The caller frees what each returns. */

/* The meshes that can run, by their most merit. */
Combinations candidates_meshes(const Space *space, Crew *crew);
/* What the list will probably show, by estimated merit: the best of each leading layout; the best
 * within half the memory; and the best without a pipeline, or else the one that lacks least. */
Combinations candidates_likely(const Space *space, const Combinations *meshes, Crew *crew);
/* Every one that no bound shows to lack memory or this merit, the likeliest first. */
Combinations candidates_open(const Space *space, const Combinations *meshes, double least_merit,
                             Crew *crew);
/* Whether there is such a one, or it was stopped, in a space of one mesh; on this thread. */
bool candidates_any_open(const Space *space, double least_merit, bool usual,
                         const Progress *progress);

#endif
