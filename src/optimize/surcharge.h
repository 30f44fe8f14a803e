/* What memory adds to a rank's time in a chain's pipeline, at the least. It is a convex function of
 * the rank's work, so each of its pieces is a bound, and a path stays linear. */
#ifndef STAGECUT_SURCHARGE_H
#define STAGECUT_SURCHARGE_H

#include "optimize/pipeline.h"

/* For one micro-batch, in the passes that make input gradients. */
typedef struct {
    double ms, per_work;
} Piece;

typedef struct {
    Piece *pieces;
    int count;
} Surcharge;

/* By rank; it holds for the plans that fit and beat the best so far. */
typedef struct {
    Surcharge *ranks;
    int count; /* 0 if the model is no chain, or too long, or memory does not matter */
} Surcharges;

/* The pipeline must be simulated, and be the one last built; and some plan must fit. */
Surcharges surcharges_find(const Pipeline *pipeline);
void surcharges_free(Surcharges *surcharges);
/* The highest piece at that much work. */
Piece surcharges_piece(const Surcharges *surcharges, int rank, double work_ms);

#endif
