/* Measured training runs, and what stagecut predicts for them. */
#ifndef STAGECUT_RUNS_H
#define STAGECUT_RUNS_H

#include "accuracy/fit.h"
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

/* Of one set's peak memory, or else its step time. */
Score runs_score(const MeasuredRuns *runs, const char *set, bool memory);

/* How the predictions would guide a choice. */
typedef struct {
    int sweeps, failed_picks; /* the fastest that leaves the headroom ran out of memory */
    double pick_loss;         /* how much slower it is than the best: the mean, in percent */
    int ran, refused, out_of_memory, accepted;
} Guidance;

Guidance runs_guidance(const MeasuredRuns *runs);
/* Sorts them. NAN if there are none. */
double quantile(double *values, int count, double share);

#endif
