/* Whether a profile is of the graph's model, judged by the layers that have weights. */
#ifndef STAGECUT_MATCH_CHECK_H
#define STAGECUT_MATCH_CHECK_H

#include "read/profiler/match_result.h"

/* Fails, with the evidence, if the profile is of another model. */
bool match_check(const Match *match, Error *error);

#endif
