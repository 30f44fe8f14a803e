/* Puts a profile's times on a graph. */
#ifndef STAGECUT_TIMING_H
#define STAGECUT_TIMING_H

#include "base/progress.h"
#include "model/model.h"
#include "settings/settings.h"

/* A copy of `graph` with the times of the profiler table, trace or capture that `settings` name. */
Model *read_profile_onto(const Model *graph, const Settings *settings, const Progress *progress,
                         Error *error);
/* The same for a profile that is already in memory, and a graph of recorded layers. */
Model *read_profile_text_onto(const Model *graph, const char *name, const char *text,
                              const Settings *settings, Error *error);

#endif
