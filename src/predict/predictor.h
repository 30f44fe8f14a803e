/* What the predictions for one setup share. */
#ifndef STAGECUT_PREDICTOR_H
#define STAGECUT_PREDICTOR_H

#include "predict/prefix_sums.h"
#include "predict/simulate.h"

/* Keeps what plans of one setup have in common, so that a prediction for a plan in the same order
 * costs only its simulation. Starts as {setup}. */
typedef struct {
    const Setup *setup;
    PrefixSums sums;
    Timetable timetable;
} Predictor;

/* A stage has the positions from the plan's first[s] to just before ends[s]. */
typedef struct {
    const Plan *plan;
    const int *ends;
} StageRanges;

static inline void predictor_free(Predictor *predictor)
{
    prefix_sums_free(&predictor->sums);
    timetable_free(&predictor->timetable);
}

#endif
