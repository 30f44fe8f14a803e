/* All that undo brings back, and how settings give a plan its shape. */
#ifndef STAGECUT_STATE_H
#define STAGECUT_STATE_H

#include "optimize/optimize.h"
#include "read/read.h"

/* Owns everything in it; the model by reference. */
typedef struct {
    Model *model;
    char *path; /* that the model was read from */
    Settings settings;
    Plan plan;  /* no stages: one is still to be made */
    Plan start; /* what gains are measured against; no stages: this plan */
    Outcome outcome;
    bool is_saved_plan; /* `path` is a plan in our own format, so writing over it loses nothing */
} State;

/* Reads a file. `settings` override those that were saved in it; `usual`, unless it is NULL, serves
 * for a file that was saved with none. */
bool state_read(State *state, const char *path, const Settings *settings, const Settings *usual,
                const Progress *progress, Error *error);
State state_copy(const State *state);
/* In all that a saved plan would hold. */
bool state_equal(const State *a, const State *b);
void state_free(State *state);

/* Of settings that cannot all hold, the newest wins: this unsets the others. */
void state_drop_rivals(State *state, SettingId id);
/* Carries out --split and --layout, which need only the model. */
bool state_take_cuts(State *state, Error *error);
/* Brings the plan into line with the other settings, making an even one if there is none. */
bool state_shape_plan(State *state, const Setup *setup, Error *error);
/* How the target would cut the model into that many stages, with the replicas of the plan's first.
 * No stages if there is no target, or it cannot. The caller frees it. */
Plan state_default_split(const State *state, int stage_count);
/* Makes the plan's cuts anew, evenly, at the next state_shape_plan(). */
void state_drop_cuts(State *state);
/* After a change by hand: unsets the settings that fixed a shape which the plan no longer has. */
void state_release_shape(State *state, int chunks);

#endif
