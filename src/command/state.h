/* All that undo brings back. */
#ifndef STAGECUT_STATE_H
#define STAGECUT_STATE_H

#include "optimize/optimize.h"
#include "read/read.h"

/* Owns everything in it; the model by reference. */
typedef struct {
    Model *model;
    char *path; /* that the model was read from */
    Settings settings;
    Plan plan;      /* no stages: one is still to be made */
    Plan start;     /* what gains are measured against; no stages: this plan */
    KeptPlans kept; /* as read, until the shell takes them; a copy has none */
    Outcome outcome;
    bool in_file[SETTING_COUNT]; /* the file gives it, perhaps through its plan */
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

/* Also what the setting has left in the state: the marks of a plan, the text of a cluster. */
void state_unset(State *state, SettingId id);
/* Of settings that cannot all hold, the newest wins: this unsets the others. */
void state_drop_rivals(State *state, SettingId id);
#endif
