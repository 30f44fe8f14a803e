/* Measured training runs, and what stagecut predicts for them. */
#ifndef STAGECUT_ACCURACY_TRIALS_H
#define STAGECUT_ACCURACY_TRIALS_H

#include "command/state.h"

typedef struct {
    double step_ms, peak_bytes; /* NAN if not known */
} Figures;

typedef struct {
    char *set, *id;
    State state; /* its model and arguments */
    Figures measured, reference, predicted;
} Trial;

typedef struct {
    Trial *items;
    int count;
    Strings sets;
} Trials;

/* Reads FOLDER/runs.csv and the models that it names. Call trials_free() in any case. */
bool trials_read(const char *folder, Trials *trials, Error *error);
void trials_free(Trials *trials);

/* Fills in trial->predicted. `constants`, unless NULL, are lines of a stagecut-hardware(5) file
 * that replace those of the run's GPU. */
bool trial_predict(Trial *trial, const char *constants, Error *error);
bool trials_predict(Trials *trials, Error *error);

/* Absolute errors, in percent of what was measured. */
typedef struct {
    int count;
    double mean, median, worst;
    double reference_mean; /* of the authors' own predictor, or NAN */
} Score;

/* Of one set's peak memory, or else its step time. */
Score trials_score(const Trials *trials, const char *set, bool memory);

#endif
