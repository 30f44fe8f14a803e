/* The search under pipedream and 2bw: bisection on the period, over ever more of the cuts. */
#ifndef STAGECUT_ASYNCHRONOUS_H
#define STAGECUT_ASYNCHRONOUS_H

#include "optimize/problem.h"

void solve_asynchronous(Problem *problem);

#endif
