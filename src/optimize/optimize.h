/* Finds the best plan for one setup. */
#ifndef STAGECUT_OPTIMIZE_H
#define STAGECUT_OPTIMIZE_H

#include "base/progress.h"
#include "predict/predict.h"

/* What the optimizer can say of its answer. */
typedef struct {
    bool ran;
    /* No plan within the limits does better. If the plan does not fit: none does. */
    bool proven;
    /* On prediction_cost_ms(), for every plan that fits; NAN for the objective capacity. */
    double lower_bound_ms;
    double seconds;
} Outcome;

#endif
