/* Evens out the stages of the best asynchronous plan, at no cost in period. */
#ifndef STAGECUT_EVEN_OUT_H
#define STAGECUT_EVEN_OUT_H

#include "optimize/problem.h"

void even_out_stages(Problem *problem);

#endif
