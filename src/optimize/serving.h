/* The optimizer for requests that decode. */
#ifndef STAGECUT_OPTIMIZE_SERVING_H
#define STAGECUT_OPTIMIZE_SERVING_H

#include "optimize/problem.h"

/* For throughput or latency, where requests decode. */
void solve_serving(Problem *problem);

#endif
