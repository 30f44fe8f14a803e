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
} Run;

typedef struct {
    Run *items;
    int count;
    Strings sets;
} Runs;

/* Reads FOLDER/runs.csv and the models that it names. Call runs_free() in any case. */
bool runs_read(const char *folder, Runs *runs, Error *error);
void runs_free(Runs *runs);

/* Fills in run->predicted. `constants`, unless NULL, are lines of a stagecut-hardware(5) file that
 * replace those of the run's GPU. */
bool run_predict(Run *run, const char *constants, Error *error);

#endif
