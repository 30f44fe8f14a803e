/* Gives a state's plan the cuts and replicas that its settings ask for. */
#ifndef STAGECUT_SHAPE_H
#define STAGECUT_SHAPE_H

#include "command/state.h"

/* Carries out --order, --split and --layout, which need only the model. */
bool state_take_cuts(State *state, Error *error);
/* Brings the plan into line with the other settings, making an even one if there is none. */
bool state_shape_plan(State *state, const Setup *setup, Error *error);
/* How the target would cut the model into that many stages, with the replicas of the plan's first.
 * No stages if there is no target, or it cannot. The caller frees it. */
Plan state_default_split(const State *state, int stage_count);
/* Gives the plan the replicas that the user's global batch and micro-batches call for. False, and
 * no change, if they call for none or the replicas are given too. */
bool state_derive_replicas(State *state, const Setup *setup);
/* Makes the plan's cuts anew, evenly, at the next state_shape_plan(). */
void state_drop_cuts(State *state);
/* After a change by hand: unsets the settings that fixed a shape which the plan no longer has. */
void state_release_shape(State *state, int chunks);

#endif
