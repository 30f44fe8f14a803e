/* Makes the prediction for a plan. */
#ifndef STAGECUT_PREDICT_H
#define STAGECUT_PREDICT_H

#include "predict/prediction.h"
#include "predict/predictor.h"
#include "predict/setup_build.h"

/* Fails, as bad usage, only for a plan that cannot run with these settings. One that does not fit
 * in memory is still predicted. *prediction is {0} or an earlier one, which is replaced. */
bool predict(Predictor *predictor, const Plan *plan, Prediction *prediction, Error *error);

/* Likewise for stages that need not adjoin, so that one call weighs a choice for every rank. What
 * it says of a rank holds if all cuts carry the same, and only the first and the last layer share a
 * weight. `recomputed`, by stage, stands in for the choice of recompute auto, or is NULL. */
bool predict_apart(Predictor *predictor, StageRanges ranges, const int *recomputed,
                   Prediction *prediction, Error *error);

/* The GPUs that a plan needs with these settings. */
long plan_gpus(const Settings *settings, const Plan *plan);

#endif
