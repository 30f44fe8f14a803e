/* How fast a loaded pipeline runs, and what limits it. */
#ifndef STAGECUT_PACE_H
#define STAGECUT_PACE_H

#include "predict/prediction.h"
#include "predict/predictor.h"

/* Fills in every time of a prediction whose stages and ranks have their loads and placements. */
void pace_find(const Predictor *predictor, Prediction *prediction);
StageTimes pace_stage_times(const Setup *setup, const Prediction *prediction, int stage);
/* Simulates its step; see simulate(). */
void pace_simulate(const Predictor *predictor, const Prediction *prediction, double *end_ms,
                   Spans *spans);

#endif
