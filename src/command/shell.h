/* Runs prompt commands on a session. The explorer's keys and drags, -c and the start-up file all
 * come through shell_run(). */
#ifndef STAGECUT_SHELL_H
#define STAGECUT_SHELL_H

#include "command/arguments.h"
#include "command/inputs.h"
#include "command/session.h"
#include "optimize/frontier.h"

typedef struct Shell Shell;

typedef enum {
    COMPLETE_NOTHING,
    COMPLETE_FILE,
    COMPLETE_SETTING, /* a name, and then its value */
    COMPLETE_FORMAT,  /* an export format, and then a file */
    COMPLETE_LAYER,
    COMPLETE_PART, /* or a layer */
    COMPLETE_GPU,
    COMPLETE_KEPT,
    COMPLETE_WORDS, /* those that `usage` has between bars */
} Completion;

/* `argument` is the rest of the line, trimmed. A failure changes nothing. */
typedef bool CommandFunction(Shell *shell, const char *argument, Error *error);

typedef struct {
    const char *name;  /* NULL ends a table */
    const char *usage; /* of its argument: what is in brackets is optional, and "" is none */
    const char *help;
    CommandFunction *run;
    Completion completion;
    bool prepares; /* with -c, it runs before --optimize */
    int since; /* the releases after 0.1 that it came in. A start that once was enough stays so. */
} Command;

extern const Command command_table[];

typedef enum {
    TABLE_COMPARE,
    TABLE_SWEEP,
    TABLE_SEARCH,
    TABLE_FRONTIER,
    TABLE_CHANGES,
    TABLE_COUNT
} TableId;

typedef struct {
    Trials trials;
    long revision; /* of the session when they were made, or 0 */
} TrialTable;

/* Starts as {0}. */
struct Shell {
    Session session;
    int cursor;  /* the position that commands act on by default */
    bool on_cut; /* the cursor is on the cut just before that position */
    /* For one command: the explorer's row there, which may be a fold of several positions, or a
     * part. */
    struct {
        int first, end; /* 0 and 0 for just the cursor */
        const char *part;
    } row;
    bool amend;  /* changes join the last step of undo */
    bool yields; /* the work under way is not worth keeping a key waiting */
    bool quit;
    const Settings *fixed; /* if not NULL, `set` passes over what these were given */

    /* What the last command had to say: one line, and perhaps a page with a title. */
    Buffer message, page;
    const char *page_title;

    Trials kept;
    TrialTable tables[TABLE_COUNT], remedies;
    LoadPoints load_points; /* among which the frontier was found */
    Trial pipeline;         /* the best, where the optimizer found that none is best */
    long pipeline_revision;
    TableId last_table; /* which `adopt` takes from */
    SettingId swept;    /* by the last sweep */

    InputFiles inputs;
    char *warned_of; /* the file that the last command would have overwritten, if repeated */
    char *left_out;  /* what the last export could not say, or NULL */
    char *save_path;
    bool left_unsaved; /* an earlier model has changes that only undo holds */
    State saved;       /* as last opened or written */

    /* The explorer's own commands, which come before the others, and their context. */
    const Command *more_commands;
    void *context;
};

bool shell_run(Shell *shell, const char *line, Error *error);
/* Runs each line of a file. An error names the line, and the rest are not run. */
bool shell_run_file(Shell *shell, const char *path, Error *error);
/* See state_read() for the settings. */
bool shell_open(Shell *shell, const char *path, const Settings *settings, const Settings *usual,
                Error *error);
/* Lasts until the next command. */
Study shell_study(const Shell *shell);
void shell_free(Shell *shell);

/* The command that a line would run: by its name, or by a start of it that no other has. */
const Command *shell_find(const Shell *shell, const char *line, Error *error);
void shell_command_names(const Shell *shell, Strings *names);
/* Where the open model was last saved or, if it came as a saved plan, read from; or NULL. */
const char *shell_save_path(const Shell *shell);
bool shell_unsaved(const Shell *shell);
void shell_mark_saved(Shell *shell);

/* The current plan. The caller frees it. */
Trial shell_trial(const Shell *shell);

/* The cut that `move` and `merge` take by default, or 0 if there is none. */
int shell_active_cut(const Shell *shell);

/* For commands. */
void shell_say(Shell *shell, const char *format, ...) PRINTF_LIKE(2);
/* The position of the layer that `argument` names, or the cursor if it is empty. */
bool shell_position(const Shell *shell, const char *argument, int *position, Error *error);
/* Commits a state, as a step of undo or as part of the last. */
bool shell_commit(Shell *shell, State *state, Error *error);

#endif
