/* Fits a GPU's constants to the step times of its runs. */
#ifndef STAGECUT_ACCURACY_FIT_H
#define STAGECUT_ACCURACY_FIT_H

#include "accuracy/runs.h"

enum { FOLDS = 4, ALL_FOLDS = -1 };

/* Runs of one model, tp and micro-batch size have the same layer times, so they share a fold. */
int run_fold(const MeasuredRun *run);

/* Starts from the catalog's defaults, and minimizes the sum over sets of the mean absolute error.
 * Runs of the fold `held_out` are not looked at. Gives lines for data/gpus.ini, which the caller
 * frees; or NULL. */
char *fit_constants(MeasuredRuns *runs, const char *gpu, int held_out, Error *error);

#endif
