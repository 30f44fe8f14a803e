/* Pairs a graph's layers with a profile's ops: by family and weights, then by size and order. */
#ifndef STAGECUT_PROFILER_MATCH_H
#define STAGECUT_PROFILER_MATCH_H

#include "read/profiler/match_result.h"

/* Borrows both. Linear in their sizes. */
Match match_profile(const Model *graph, const Profile *profile);
void match_free(Match *match);

#endif
