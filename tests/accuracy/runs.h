/* Measured training runs, and what stagecut predicts for them. */
#ifndef STAGECUT_RUNS_H
#define STAGECUT_RUNS_H

#include "accuracy/fit.h"
#include "accuracy/table.h"
#include "command/session.h"

typedef struct {
    double step_ms, peak_bytes; /* NAN if not known */
} Figures;

typedef struct {
    char *set, *id;
    Session *session; /* with its model and arguments */
    Figures measured, reference, predicted;
    double fill;    /* predicted: the most that a GPU holds of its capacity */
    double best_ms; /* measured, among the runs whose ids agree up to a slash */
    bool out_of_memory;
    Label gpu; /* whose constants of a whole job it has: its own GPU, or one that it is like */
} MeasuredRun;

typedef struct {
    MeasuredRun *items;
    int count;
    Strings sets;
} MeasuredRuns;

/* Adds those of FOLDER/runs.csv, and predicts them. Call runs_free() in any case. */
bool runs_read(const char *folder, MeasuredRuns *runs, Error *error);
void runs_free(MeasuredRuns *runs);

/* Opens a row's model with its arguments. */
bool run_open(Session *session, const char *folder, const Table *row, Error *error);
/* With the constants of its engine, of the GPU `like`, and then of its own. */
void run_predict_again(Session *session, const char *like, const Constants *constants);
/* Predicts it again, with these in place of the catalog's. */
void run_predict(MeasuredRun *run, const Constants *constants);
/* Far slower than the best of its sweep, and so not worth predicting closely. */
bool run_is_slow(const MeasuredRun *run);

/* Absolute errors, in percent of what was measured. */
typedef struct {
    int count;
    double mean, median, worst;
    double reference_mean; /* of the authors' own predictor, or NAN */
} Score;

/* Sorts them. */
Score score_of(double *errors, int count);
/* Of one set's peak memory, or else its step time. */
Score runs_score(const MeasuredRuns *runs, const char *set, bool memory);

/* How the predictions would guide a choice. */
typedef struct {
    int sweeps, failed_picks; /* the fastest that leaves the headroom ran out of memory */
    double pick_loss;         /* how much slower it is than the best: the mean, in percent */
    int ran, refused, out_of_memory, accepted;
} Guidance;

Guidance runs_guidance(const MeasuredRuns *runs);

enum { LEAST_RUNS = 5 };

/* Whether data/errors.ini counts it under that heading. */
bool run_is_of_kind(const Setup *setup, const char *kind);
/* A figure's range in that file, after the heading `kind` unless that is NULL; nothing for too few
 * runs. */
void ratios_write(const char *kind, const char *figure, double *ratios, int count, Buffer *out);
/* Sorts them. NAN if there are none. */
double quantile(double *values, int count, double share);

#endif
