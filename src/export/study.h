/* A plan and all that is known of it. */
#ifndef STAGECUT_STUDY_H
#define STAGECUT_STUDY_H

#include "optimize/trial.h"

/* Everything is borrowed. */
typedef struct {
    const Setup *setup;
    const Predictor *predictor; /* which last predicted this plan */
    const Plan *plan;
    const Prediction *prediction;
    const Outcome *outcome;
    const Strings *warnings;
    const Trials *remedies; /* for a plan that does not fit; NULL if none were sought */
    const Trial *pipeline;  /* the best, where the optimizer found none best; else NULL */
    const Trials *search;   /* NULL if there has been none */
    const bool *in_file;    /* by setting: the file gives it, perhaps through its plan */
    const char *baseline;   /* what `gain` is over: "start", "default", "unfit start" */
    double gain;            /* over the starting plan, by the objective, or NAN */
} Study;

/* Of the layer at this position, in the stage where it is. O(log stages). */
const Variant *study_variant(const Study *study, int position);
const LayerCost *study_cost(const Study *study, int position);
/* Of positions first to end - 1, each as its stage has it. O(stages among them * log layers). */
Load study_load(const Study *study, int first, int end);
/* `priced` is scratch space. */
void study_breakdown(const Study *study, int position, PricedOps *priced, Breakdown *breakdown);

#endif
