/* Puts a profile on a graph: its times, its batch, and a report of how well the two agree. */
#ifndef STAGECUT_ONTO_H
#define STAGECUT_ONTO_H

#include "read/profiler/profile.h"

/* A copy of `graph` with the profile's times, or NULL if it is of another model. `name` is the
 * profile's file. */
Model *profile_onto(const Profile *profile, const char *name, const Model *graph, Error *error);
/* Whether each layer is the same one of the same model, whatever its figures. */
bool profile_has_same_layers(const Model *capture, const Model *graph);
/* For such a capture: a copy of it, in the place of `graph`. */
Model *profile_in_place_of(const Model *capture, const char *name, const Model *graph);

#endif
