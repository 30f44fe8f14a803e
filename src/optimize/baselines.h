/* The plans that a given one is measured against. */
#ifndef STAGECUT_BASELINES_H
#define STAGECUT_BASELINES_H

#include "optimize/trial.h"

/* Adds the optimum, plain data parallelism and one GPU. */
void trials_add_baselines(Trials *trials, const Request *request, const Trial *now);

#endif
