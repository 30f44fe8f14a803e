/* What users see of a plan that decodes: each sends a request, and another once it is answered. */
#ifndef STAGECUT_PREDICT_SERVING_H
#define STAGECUT_PREDICT_SERVING_H

#include "predict/prediction.h"

extern const Serving NO_SERVING;

/* Fills in `serving`, the period and the ranks' times, and grows the caches, of a prediction that
 * has its memory with one request. */
void serving_predict(const Setup *setup, const Plan *plan, Prediction *prediction);

#endif
