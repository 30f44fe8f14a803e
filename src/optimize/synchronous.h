/* The search under a simulated schedule. */
#ifndef STAGECUT_SYNCHRONOUS_H
#define STAGECUT_SYNCHRONOUS_H

#include "optimize/problem.h"

void solve_synchronous(Problem *problem);

#endif
