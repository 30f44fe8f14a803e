/* What each rank of a chain's pipeline may have: a stretch for each of its chunks. A portion is
 * weighed by the prediction itself, so its memory, recomputation and sync are exact; and any path
 * through a step is a sum of one linear function for each rank. */
#ifndef STAGECUT_PORTIONS_H
#define STAGECUT_PORTIONS_H

#include "optimize/domains.h"
#include "optimize/stretches.h"

/* The axes of a portion: its sync and update; its layers' least time; and then each chunk's passes.
 */
enum { PORTION_ENDING, PORTION_WORK, PORTION_PASSES };

typedef struct {
    Places places;
    Stretches *stages;
    Transfer *transfers; /* by stage */
    int stage_count, most_stretches;
    int chunks, passes, axes;
    /* By portion: */
    double *at;     /* its axes */
    int *stretches; /* by chunk */
    int *sizes;     /* of all those */
    int count;
    /* The portions of the plans that fit and beat the best so far, with rank r as group r + 1.
     * There is one set for each count of blocks, where all stages must recompute as many. */
    Domains *sets;
    int set_count;
} Portions;

/* False, with nothing to free, unless the model is a short chain whose cuts all carry the same, and
 * the portions are few. The pipeline must be simulated. */
bool portions_list(Portions *portions, const Pipeline *pipeline);
void portions_free(Portions *portions);

/* Offers the plan in which each rank has the sizes of its chosen portion, if they add up. */
void portions_offer(const Portions *portions, const Pipeline *pipeline, const int *chosen);
/* Writes a stage's times as the axes of its chunk. */
void portions_put_passes(const Portions *portions, StageTimes times, double *axes);

static inline double portions_work_ms(const Portions *portions, int portion)
{
    return portions->at[portion * portions->axes + PORTION_WORK];
}

static inline const Stretch *portions_stretch(const Portions *portions, const Pipeline *pipeline,
                                              int rank, int portion, int chunk)
{
    int index = portions->stretches[portion * portions->chunks + chunk];
    return &portions->stages[pipeline_stage_of(pipeline, rank, chunk)].items[index];
}

#endif
