/* Fits engines, and what a whole job makes of each GPU, to measured runs. */
#ifndef STAGECUT_JOBS_H
#define STAGECUT_JOBS_H

#include "accuracy/runs.h"

enum { FOLDS = 10, NO_FOLD = -1 };

/* Adds the constants that it fits, and predicts the runs of the fold `held_out` with them, without
 * having looked at those; or all, for NO_FOLD. All runs of one model share a fold.
 * `results`, by run, gets a shallow copy of each that it predicts. */
void jobs_fit(MeasuredRuns *runs, int held_out, Constants *constants, MeasuredRun *results);
/* The sections of data/errors.ini, from the runs' predictions. */
void jobs_write_errors(const MeasuredRuns *runs, Buffer *out);

#endif
