/* What can be said of a shape of pipeline from the layers' totals alone, in O(1). */
#ifndef STAGECUT_PROSPECT_H
#define STAGECUT_PROSPECT_H

#include "optimize/outline.h"

/* Merit is trial_merit(), and fill the share of the memory that may be used. */
typedef struct {
    double most_merit, least_fill; /* bounds on every plan */
    double merit, fill;            /* what its best plan will hardly beat */
} Prospect;

/* Each is under the setup's schedule and chunks. This is a part of the bound, and far quicker. */
double prospect_passes_ms(const Outline *outline, int ranks, int microbatches);
Prospect prospect_of(const Outline *outline, int ranks, int replicas);

#endif
