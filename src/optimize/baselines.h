/* The plans that a given one is measured against. */
#ifndef STAGECUT_BASELINES_H
#define STAGECUT_BASELINES_H

#include "optimize/trial.h"

/* The best plan of two ranks or more. False, leaving {0}, if there is none. */
bool trial_best_pipeline(Trial *trial, const Request *request);
/* Adds the optimum, the best pipeline if that is none, plain data parallelism and one GPU. */
void trials_add_baselines(Trials *trials, const Request *request, const Trial *now);

#endif
