/* Whether any plan on a lattice keeps to a period, under an asynchronous schedule.
 *
 * One sweep goes from the last layer to the first, so that the micro-batches in flight are known
 * for each stage. At each node it holds the stages that are still open there, and drops any that
 * another beats in GPUs, time and memory alike. */
#ifndef STAGECUT_PACK_H
#define STAGECUT_PACK_H

#include "optimize/lattice.h"

typedef enum {
    PACK_FEWEST, /* at most `slots` replicas, and as few as can be: exact on a uniform cluster */
    PACK_FULL,   /* exactly that many: exact on any cluster, and slower */
} PackMode;

typedef struct {
    const Lattice *lattice;
    PackMode mode;
    int slots;
    Counts choices; /* of a stage's replicas, ascending */
    double period_ms;
    double slack_bytes; /* by which a GPU may be over its capacity; INFINITY ignores memory */
    /* If not NULL, by the replicas after a cut: a bound on the time of the layers before it. */
    const double *most_before_ms;
} Packing;

typedef enum { PACK_NONE, PACK_FOUND, PACK_GAVE_UP } PackResult;

/* A plan that is found is offered to the problem, and *score is its score. */
PackResult pack(Problem *problem, const Packing *packing, Score *score);

#endif
