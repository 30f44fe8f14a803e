/* What can be said of a shape of pipeline from the layers' totals alone, in O(1). */
#ifndef STAGECUT_PROSPECT_H
#define STAGECUT_PROSPECT_H

#include "predict/setup.h"

typedef struct {
    Load load;       /* the least of all layers, with each shared weight once */
    double block_ms; /* of the quickest block */
    int blocks;
} Whole;

/* Merit is trial_merit(), and fill the share of the memory that may be used. */
typedef struct {
    double most_merit, least_fill; /* bounds on every plan */
    double merit, fill;            /* what its best plan will hardly beat */
} Prospect;

Whole whole_of(const Setup *setup);
/* The most merit of any shape in which so many replicas run, over all ranks. */
double whole_most_merit(const Whole *whole, const Setup *setup, int slots);
/* Under the setup's schedule and chunks. */
Prospect prospect_of(const Whole *whole, const Setup *setup, int ranks, int replicas);

#endif
