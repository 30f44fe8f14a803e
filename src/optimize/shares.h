/* What a rank of a chain's pipeline can hold: the work that its chunks may have between them, and
 * the recomputation without which that would not fit. */
#ifndef STAGECUT_SHARES_H
#define STAGECUT_SHARES_H

#include "optimize/pipeline.h"

/* Stands for choices of layers with no more work, and with no less of anything else. */
typedef struct {
    double work_ms;  /* at its least */
    double extra_ms; /* in the input gradient's pass, beyond that */
    Load load;
    Footprint peak;
} Share;

typedef struct {
    Share *items;
    int count;
} Shares;

/* What all the ranks have in common. */
typedef struct {
    const Pipeline *pipeline;
    const PrefixSums *sums;
    const Places *places;
    const int *held; /* by stage: micro-batches in flight, at one moment of its rank */
    double most_ms;  /* that a rank may take for a micro-batch */
    int fewest_blocks, most_blocks; /* that a stage which chooses recomputes, if it has them */
} Sharing;

/* One for every choice that fits. The caller frees the items. False, with nothing to free, if they
 * are too many or time runs out. */
bool shares_of_rank(const Sharing *sharing, int rank, Shares *shares);

#endif
