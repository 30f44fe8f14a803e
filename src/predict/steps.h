/* The time that each stage takes for one step of a serving engine. */
#ifndef STAGECUT_STEPS_H
#define STAGECUT_STEPS_H

#include "predict/prediction.h"

/* What a step holds; both are means, and so need not be whole. */
typedef struct {
    double requests; /* that get one token each */
    double prompt_tokens;
} StepSize;

typedef struct {
    double ms;                         /* on its GPUs */
    double collective_ms[GROUP_COUNT]; /* within that */
    double expert_ms;                  /* likewise */
    double send_ms;
} StepTime;

/* The setup's job, for a step in which so many requests decode, each halfway through its answer. */
Job step_decode_job(const Setup *setup, double requests);
/* Fills in `times`, by stage, for a prediction whose stages are placed. O(layers). */
void steps_time(const Setup *setup, const Plan *plan, const Prediction *prediction, StepSize size,
                StepTime *times);

#endif
