/* The search over settings. */
#ifndef STAGECUT_SEARCH_H
#define STAGECUT_SEARCH_H

#include "optimize/trial.h"

/* Tries degrees of parallelism, micro-batch sizes, recomputation and schedules, as far as they are
 * not held. Lists the best that leave the headroom, best first, and then the best without a
 * pipeline; or if there is none, first the optimizer's plan for the settings as they are. The
 * request's progress and watch are called on this thread only. */
Trials trials_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT]);

/* Reports a search's progress. False once its time is up, or the user stops it. */
bool search_goes_on(const Request *request, double began_s, int done, int count);

#endif
