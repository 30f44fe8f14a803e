/* Gives each layer its op's time, and scales what the profile lacks to agree with those. */
#ifndef STAGECUT_MATCH_TIMES_H
#define STAGECUT_MATCH_TIMES_H

#include "read/profiler/match_result.h"

/* Sets the times of every layer of `model`, which is a copy of the graph. */
void match_put_times(const Match *match, Model *model);
/* The part of a layer's time that the profile could have measured. */
double match_profiled_ms(const Match *match, const Layer *layer);

#endif
