/* Continuous batching on one replica. Its running requests form groups that go round the pipeline:
 * a request's next token cannot start until its last one has left the last stage. A cycle is the
 * time in which each running request is answered once. stagecut-serving(7) gives the formulas. */
#ifndef STAGECUT_RING_H
#define STAGECUT_RING_H

#include "predict/steps.h"

/* One kind of step. */
typedef struct {
    StepSize size;
    double count;     /* for each group, in a cycle */
    double host_ms;   /* that the engine spends on it, after the last stage */
    StepTime *stages; /* owned */
} StepKind;

typedef struct {
    double running, groups;
    double chunks;           /* of a prompt */
    StepKind prompt, decode; /* steps with prompts in them, and without */
    double cycle_ms;
    double prefill_ms; /* within that, from a request's admission to its first token */
    double round_ms;   /* of a step without prompts, among only such steps */
} Ring;

/* The most requests that the engine and the caches let one replica run; at least 1. */
double ring_most_running(const Setup *setup, const Prediction *prediction);
/* For a prediction whose stages are placed. O(layers). */
Ring ring_run(const Setup *setup, const Plan *plan, const Prediction *prediction, double running);
void ring_free(Ring *ring);

#endif
