/* Improves a plan of a synchronous pipeline by seeded random moves, some of them for the worse. */
#ifndef STAGECUT_ANNEAL_H
#define STAGECUT_ANNEAL_H

#include "optimize/problem.h"

/* From the best plan so far, for about `work` of problem_spend(). Each `round` goes another way. */
void pipeline_anneal(Problem *problem, int round, double work);

#endif
