/* A capture as a profile, for --profile. */
#ifndef STAGECUT_CAPTURED_H
#define STAGECUT_CAPTURED_H

#include "read/profiler/profile.h"

/* The measured times of a model in our own format, by operator where it lists them. Its
 * modules are those that `graph` has as layers. */
Profile profile_of_capture(const Model *capture, const Model *graph);

#endif
