/* The plans that a search has found, and the few of them that it shows: one for each layout, which
 * is a schedule, a tp, and the ranks to the nearest power of two. */
#ifndef STAGECUT_SHORTLIST_H
#define STAGECUT_SHORTLIST_H

#include "optimize/trial.h"

/* The most results that a search lists. */
enum { SEARCH_LISTED = 10 };
/* Plans within this share of each other's merit are as good as equal. */
#define NEARLY 0.99
/* Of the best merit: what is below this is not listed. */
#define WORTH_LISTING 0.5
/* The search looks for the best plan within this share of the memory too. */
#define ROOMY_FILL 0.5

typedef struct {
    int schedule, tp, doublings;
} LayoutKey;

LayoutKey layout_of(const Settings *settings, int ranks);
bool layouts_equal(LayoutKey a, LayoutKey b);

/* `found` is sorted by merit. */

/* The one that would be shown first, of at least one. */
const Trial *shortlist_first(const Trials *found);
/* The merit that a plan of these settings needs, to take its place. */
double shortlist_needed(const Trials *found, const Settings *settings, int ranks);
/* Takes the plans to show out of `found`, best first, and then the one that needs least memory. Of
 * nearly equal ones it takes the simplest; but the first has at least `least_merit`. */
Trials shortlist_take(Trials *found, double least_merit);

#endif
