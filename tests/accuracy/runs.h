/* Measured training runs, and what stagecut predicts for them. */
#ifndef STAGECUT_ACCURACY_RUNS_H
#define STAGECUT_ACCURACY_RUNS_H

#include "command/state.h"

typedef struct {
    double step_ms, peak_bytes; /* NAN if not known */
} Figures;

typedef struct {
    char *set, *id;
    State state; /* its model and arguments */
    Figures measured, reference, predicted;
} MeasuredRun;

typedef struct {
    MeasuredRun *items;
    int count;
    Strings sets;
} MeasuredRuns;

/* Reads FOLDER/runs.csv and the models that it names. Call runs_free() in any case. */
bool runs_read(const char *folder, MeasuredRuns *runs, Error *error);
void runs_free(MeasuredRuns *runs);

/* Fills in run->predicted. `constants`, unless NULL, are lines of a stagecut-hardware(5) file
 * that replace those of the run's GPU. */
bool run_predict(MeasuredRun *run, const char *constants, Error *error);
bool runs_predict(MeasuredRuns *runs, Error *error);

/* Absolute errors, in percent of what was measured. */
typedef struct {
    int count;
    double mean, median, worst;
    double reference_mean; /* of the authors' own predictor, or NAN */
} Score;

/* Of one set's peak memory, or else its step time. */
Score runs_score(const MeasuredRuns *runs, const char *set, bool memory);

#endif
