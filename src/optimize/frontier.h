/* What each GPU yields against what each user sees, for every deployment at every concurrency. */
#ifndef STAGECUT_FRONTIER_H
#define STAGECUT_FRONTIER_H

#include "optimize/trial.h"

/* One plan at one concurrency, at which no request waits for room. */
typedef struct {
    double user_tokens_per_s, gpu_tokens_per_s;
    int concurrency;
    int plan; /* among those that were traced; the current one is 0 */
} LoadPoint;

typedef struct {
    LoadPoint *items;
    int count;
} LoadPoints;

LoadPoint load_point_of(const Serving *serving, int gpus);
/* The plans that no other beats in both, from the quickest for a user on. *points gets all that
 * were weighed, and the caller frees its `items`. `now` must decode. */
Trials frontier_find(const Request *request, const Trial *now, LoadPoints *points);

#endif
