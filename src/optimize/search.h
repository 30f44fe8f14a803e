/* The search over settings. */
#ifndef STAGECUT_SEARCH_H
#define STAGECUT_SEARCH_H

#include "optimize/trial.h"

/* Tries degrees of parallelism, micro-batch sizes, recomputation and schedules, as far as they are
 * not given. Lists the best that fit, best first, and then the best without a pipeline. */
Trials trials_search(const Request *request, const Trial *now);

#endif
