/* A plan tried under some settings, with the gist of its prediction: what the what-if features are
 * made of. A trial owns all that it holds, and starts as {0}. */
#ifndef STAGECUT_TRIAL_H
#define STAGECUT_TRIAL_H

#include "optimize/optimize.h"

typedef struct {
    char *name;
    Model *model;
    Settings settings; /* with defaults worked out */
    Plan plan;
    Outcome outcome;
    double samples_per_s, step_ms, kv_tokens;
    double merit; /* see prediction_merit() */
    Serving serving;
    double peak_bytes, capacity_bytes; /* on the fullest GPU */
    int gpus, ranks, microbatches;
    unsigned traits; /* of its setup */
    bool tight;      /* it fits, but not with the headroom */
    bool recomputes; /* auto chose some block */
    bool fits, batch_known;
} Trial;

/* Both leave the trial as {0} if the plan cannot run; and with only its outcome if it misses the
 * request's cutoff. */
bool trial_predict(Trial *trial, const Model *model, const Settings *settings, const Plan *plan,
                   Error *error);
bool trial_optimize(Trial *trial, const Request *request, Error *error);
/* In this shape or, if `ranks` is 0, in any. The shape is the result's, and no limit on later
 * optimizing. */
bool trial_optimize_in_shape(Trial *trial, const Request *request, int ranks, int replicas);
/* Likewise, but quickly, and with other settings than the request's. */
bool trial_optimize_shape(Trial *trial, const Request *request, const Settings *settings, int ranks,
                          int replicas);
void trial_free(Trial *trial);
/* Whether its plan is for the layers of this model, which may have other times. */
bool trial_suits(const Trial *trial, const Model *model);
/* The samples in its step. */
long trial_batch(const Trial *trial);
/* Its merit; but 0 if it does not fit, and next to nothing if it misses max-tpot. */
double trial_merit(const Trial *trial);

typedef struct {
    Trial *items;
    int count;
    bool cut_short; /* by the time limit */
} Trials;

/* Takes over the trial, and leaves it as {0}. */
void trials_add(Trials *trials, Trial *trial, const char *format, ...) PRINTF_LIKE(3);
/* Moves the last one up past those of less merit, but to no earlier place than `first`. */
void trials_promote_last(Trials *trials, int first);
/* By merit, and then with the fewest GPUs first. */
void trials_sort(Trials *trials);
void trials_free(Trials *trials);

/* A borrowing copy in which the optimizer chooses stages and replicas for that many GPUs. */
Settings settings_with_gpus(const Settings *settings, int gpus);
/* Likewise with another value for all stages, and with what must then give way. */
Settings settings_with(const Settings *settings, SettingId id, double value);

/* The greatest value of a setting that the search and the remedies try for this plan; 0 if it
 * cannot be varied. */
int trial_setting_limit(const Trial *now, SettingId id);

#endif
