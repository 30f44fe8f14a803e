/* What every rank does when. */
#ifndef STAGECUT_TIMELINE_H
#define STAGECUT_TIMELINE_H

#include "predict/predict.h"

/* Under a synchronous schedule, the simulated step of one replica, to the optimizer's end. An
 * asynchronous one has no step: every replica is shown as the pipeline fills, runs at its period
 * and drains. Where requests decode, it is some rounds of one replica. Each rank's compute is in
 * order of time within a replica and a kind of action. There are none if they would be too many.
 * The caller frees `items`. */
Spans timeline_build(const Predictor *predictor, const Prediction *prediction);
/* Of what it computes or sends: F, B, I or W; or D to decode, and P for a step with prompts. */
char timeline_letter(const TimeSpan *span);
/* Whether the span runs beside its rank's other work. */
bool timeline_is_beside(const Setup *setup, const TimeSpan *span);

#endif
