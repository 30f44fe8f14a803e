/* Bounds on the period under an asynchronous schedule that need no search. Each is O(layers). */
#ifndef STAGECUT_LEAST_PERIOD_H
#define STAGECUT_LEAST_PERIOD_H

#include "optimize/problem.h"

/* All the work spread evenly, or the dearest layer on as many replicas as a stage can have. */
double least_period_ms(const Problem *problem, int slots);
/* With far more GPUs than layers, a plan that beats the best so far has many replicas of most
 * layers, and must sum their gradients. 0 where that tells nothing. */
double least_synced_period_ms(const Problem *problem);

#endif
