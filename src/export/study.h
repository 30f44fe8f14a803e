/* A plan and all that is known of it. */
#ifndef STAGECUT_STUDY_H
#define STAGECUT_STUDY_H

#include "optimize/trial.h"
#include "read/job/run.h"

/* Everything is borrowed. */
typedef struct {
    const Setup *setup;
    const Predictor *predictor; /* which last predicted this plan */
    const Plan *plan;
    const Prediction *prediction;
    const Outcome *outcome;
    const Strings *warnings;
    const Trials *remedies;   /* for a plan that does not fit; NULL if none were sought */
    const Trial *pipeline;    /* the best, where the optimizer found none best; else NULL */
    const Trials *search;     /* NULL if there has been none */
    const Trials *changes;    /* likewise */
    const Trials *kept;       /* NULL or empty if there are none */
    const JobRun *run;        /* of the job that was imported; {0} if none was */
    bool as_run;              /* nothing has been changed from that */
    const bool *in_file;      /* by setting: the file gives it, perhaps through its plan */
    const Progress *progress; /* of long work; it may stop that */
    const char *path;         /* of the file that the model came from */
    bool shows_decode;    /* layers and stages are shown for a step of decoding, not for a prompt */
    const char *baseline; /* what `gain` is over: "start", "default", "unfit start" */
    double gain;          /* over the starting plan, by the objective, or NAN */
} Study;

/* Of the layer at this position, in the stage where it is. O(log stages). */
const Variant *study_variant(const Study *study, int position);
const LayerCost *study_cost(const Study *study, int position);
/* Of positions first to end - 1, each as its stage has it. O(stages among them * log layers). */
Load study_load(const Study *study, int first, int end);
/* `job` is the setup's, or the one that is shown. `priced` is scratch space. */
void study_breakdown(const Study *study, const Job *job, int position, PricedOps *priced,
                     Breakdown *breakdown);

/* Of the phase that is shown: the job, a stage's time, and its tokens over those of a prompt. */
Job study_shown_job(const Study *study);
double study_shown_ms(const Study *study, int stage);
double study_shown_share(const Study *study);
/* That the running requests of a replica hold, when serving. */
double study_cached_tokens(const Study *study);
/* What the host holds of a replica's weights and cache; NAN under an engine that leaves it none. */
double study_host_bytes(const Study *study);

#endif
