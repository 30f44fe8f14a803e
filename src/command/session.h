/* The open model with its plan, kept predicted. Every change goes through session_commit(), which
 * either takes a whole new state or changes nothing. */
#ifndef STAGECUT_SESSION_H
#define STAGECUT_SESSION_H

#include "command/state.h"
#include "export/export.h"
#include "predict/trust.h"

typedef struct {
    State *items;
    int count;
} States;

/* Starts as {0}. Only `progress` and `shows_prefill` are for others to set. */
typedef struct {
    State now;
    Setup *setup;
    Predictor predictor;
    Prediction prediction;
    Trust trust;
    double start_merit;    /* see session_merit() */
    bool start_is_default; /* of the target */
    bool start_fits;
    bool carried_over; /* the model last opened took over the plan of the one before */
    JobRun run;
    bool as_run;
    Strings warnings, setup_warnings;
    States undo, redo;
    long revision;         /* grows with every change */
    long listing_revision; /* and this when the layers' costs or order change */
    const Progress *progress;
    bool shows_prefill; /* even where requests decode */
} Session;

typedef enum {
    COMMIT_STEP,  /* one step of undo */
    COMMIT_AMEND, /* part of the last step, as in a drag */
} CommitKind;

/* Takes over `state`, whether or not it succeeds. */
bool session_commit(Session *session, State *state, CommitKind kind, Error *error);
/* The same, but cuts that cannot run with the state's settings give way to even ones, and *recut
 * says so. */
bool session_commit_or_recut(Session *session, State *state, bool *recut, Error *error);
/* See state_read() for the settings. With `usual`, another profile of the open model keeps its plan
 * and settings, unless it has a plan of its own. */
bool session_open(Session *session, const char *path, const Settings *settings,
                  const Settings *usual, Error *error);
bool session_undo(Session *session, Error *error);
bool session_redo(Session *session, Error *error);
void session_free(Session *session);

/* See prediction_merit(). */
double session_merit(const Session *session);
/* Lasts until the next change. */
Study session_study(const Session *session);

#endif
