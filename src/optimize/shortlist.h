/* The plans that a search has found, and the few of them that it shows: one for each layout, which
 * is a schedule, a tp, and the ranks to the nearest power of two. */
#ifndef STAGECUT_SHORTLIST_H
#define STAGECUT_SHORTLIST_H

#include "optimize/trial.h"

/* The most results that a search lists. */
enum { SEARCH_LISTED = 10 };
/* Plans within this share of each other's merit are as good as equal. */
#define NEARLY 0.99

/* The merit that a plan of this layout needs, to be shown. `found` is sorted by merit. */
double shortlist_threshold(const Trials *found, int schedule, int ranks, int tp);
/* Takes the plans to show out of `found`, best first, and then the one that needs least memory. Of
 * nearly equal ones it takes the simplest; but the first has at least `least_merit`. */
Trials shortlist_take(Trials *found, double least_merit);

#endif
