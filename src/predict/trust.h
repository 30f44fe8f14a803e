/* How far to trust a prediction: how the measured runs most like it lay beside theirs. */
#ifndef STAGECUT_TRUST_H
#define STAGECUT_TRUST_H

#include "predict/setup.h"

/* Of the measured over the predicted: four in five runs lay between. */
typedef struct {
    double runs, low, high; /* no runs if there are none like it */
} ErrorRange;

typedef struct {
    ErrorRange time, memory; /* the time is a step's or, where requests decode, a token's */
    ErrorRange first_token;
    bool same_gpu; /* else they ran on others */
} Trust;

/* What runs are sorted by: "megatron dense flash" and, `with_gpu`, " H100". "" where no measured
 * run is at all like it. */
Label trust_kind(const Setup *setup, bool with_gpu);
/* From data/errors.ini. */
Trust trust_of(const Setup *setup);

#endif
