/* A profile alone, as a model: a chain, since no profile records data flow. */
#ifndef STAGECUT_CHAIN_H
#define STAGECUT_CHAIN_H

#include "read/profiler/profile.h"

/* Reads a profile, and makes and finishes reading->model from it: a chain. */
bool profile_read_chain(ProfileReader *read, Reading *reading, Error *error);

#endif
