/* The state of a script as it is worked out, and what the files of this folder ask of each other.
 * No program is ever started, and no file read. */
#ifndef STAGECUT_SHELL_SHELL_H
#define STAGECUT_SHELL_SHELL_H

#include "base/names.h"
#include "launch/shell/parser.h"

/* Also a function, under "NAME()"; an item of an associative array, under "NAME[KEY]"; and a file
 * that the script writes, under ">PATH". */
typedef struct {
    const char *name;
    Traced value, written_name;
    const SyntaxNode *function;
    bool set, exported, keyed;
} ShellVariable;

typedef struct {
    ShellVariable *items;
    int count;
} Scope;

/* `holds` is a guess if there is an unknown. */
typedef struct {
    bool holds;
    int unknown;
} Truth;

typedef enum {
    COUNT_NODES,
    COUNT_GPUS_PER_NODE,
    COUNT_GPUS,
    COUNT_TASKS,
    COUNT_TASKS_PER_NODE,
    COUNT_GPUS_PER_TASK,
    COUNT_KINDS,
} CountKind;

/* What Slurm or a launcher has been told, the latest first. */
typedef struct LauncherCount {
    CountKind kind;
    Traced flag, value, gpu_name;
    const struct LauncherCount *earlier;
} LauncherCount;

typedef struct {
    Fields words; /* from the program on */
    Scope scope;
    const LauncherCount *counts;
    int score, origin, rival_origin;
    Span command_at;
} ScriptJob;

typedef enum { FLOW_ON, FLOW_CONTINUE, FLOW_BREAK, FLOW_RETURN, FLOW_EXIT } Flow;

typedef struct {
    Pool pool;
    const char *source;
    const Strings *given;
    Scope scope;
    Names names;
    Strings unknowns;
    Names unknown_names;
    Strings warnings;

    const Traced *input;    /* NULL if not known */
    Traced *output;         /* NULL if nobody reads it */
    Scope *locals;          /* what the running function has hidden */
    const SyntaxNode *node; /* the command being run */
    const LauncherCount *counts;
    Flow flow;
    int depth, origin, commands;
    int unsure;        /* how many branches around us may not be taken */
    int branching;     /* and how many in all */
    bool *conditional; /* by byte of the source: it was run within one */
    int nested;        /* how many subshells are around us */
    bool testing;      /* in the condition of an if or a loop */
    bool choosing;     /* in one with no branch for an unset variable */
    bool launched;     /* under a launcher of ranks */
    ScriptJob job;
    int jobs_seen;
    int doubtful_leaps; /* breaks, returns and exits that may or may not have been taken */
    const char *fault;
    int fault_origin;
} Script;

static const Truth TRUTH_YES = {true, 0}, TRUTH_NO = {false, 0};

/* state.c */

void shell_fail(Script *shell, int origin, const char *fault);
/* Whether work may go on. */
bool shell_alive(Script *shell);
/* Counts a level of nesting, which the caller takes back; false past the limit. */
bool shell_descend(Script *shell);
int shell_line(Script *shell, int origin);
void shell_warn(Script *shell, int origin, const char *format, ...) PRINTF_LIKE(3);
/* The number of the unknown that is named by these three in a row. */
int shell_unknown(Script *shell, const char *before, Traced name, const char *after);
Traced shell_hole(Script *shell, int unknown, int flags);
Traced shell_number(Script *shell, long long number, int unknown);
/* In the pool, with the names of unknowns in place of holes. */
const char *shell_show(Script *shell, Traced text);
const char *shell_string(Script *shell, Traced text);

/* variables.c */

/* Makes an unset one if need be. The result holds until the next is made. */
ShellVariable *variable_named(Script *shell, const char *name);
ShellVariable *variable_keyed(Script *shell, const char *before, Traced name, const char *after);
void variable_set(Script *shell, const char *name, Traced value);
/* What stands for a variable that is not set. */
Traced variable_missing(Script *shell, Traced name);
/* Whether the text is nothing but holes for unset variables. */
bool variable_is_missing(Traced value);
/* Carries out NAME=VALUE, as written or, if `expanded`, as it is. Returns the variable. */
ShellVariable *variable_assign(Script *shell, Traced word, bool expanded);
Scope scope_save(Script *shell);
/* Files that were written since then stay. */
void scope_restore(Script *shell, Scope saved);

/* branches.c: where a condition is unknown, each branch is run, and what differs is unknown. */

typedef struct {
    Scope before, merged;
    int unknown;
    bool any;
} Branches;

Branches branches_open(Script *shell, int unknown);
/* Call after running each branch, or nothing for the branch that does nothing. */
void branches_next(Script *shell, Branches *branches);
void branches_close(Script *shell, Branches *branches);

/* expand.c */

typedef enum { EXPAND_WORD, EXPAND_QUOTED, EXPAND_DOCUMENT } ExpandMode;

/* Leaves the marks of quoting in `out`. */
void expand_into(Script *shell, Traced raw, ExpandMode mode, Traced *out);
Traced expand_text(Script *shell, Traced raw, ExpandMode mode);
void expand_fields(Script *shell, Traced raw, Fields *fields);
/* For fnmatch(); *unknown gets the first that it depends on. */
const char *expand_pattern(Script *shell, Traced raw, int *unknown);
bool pattern_matches(Script *shell, const char *pattern, Traced text);

/* parameter.c: the value of ${inside}. */
Traced parameter_value(Script *shell, Traced inside, ExpandMode mode);

/* arithmetic.c: the digits of an expanded expression's value, or a hole. */
Traced arithmetic_value(Script *shell, Traced expression);
Truth arithmetic_truth(Script *shell, Traced expression);

/* condition.c: the words of test, or the unexpanded words of [[ ]] if `raw`. */
Truth condition_truth(Script *shell, Fields words, bool raw);

/* builtins.c and utilities.c: each is false if it has no such command. */
bool declaration_run(Script *shell, Fields raw_words);
bool builtin_run(Script *shell, Fields words, Truth *status);
bool utility_run(Script *shell, Fields words);

/* run.c */

Truth run_text(Script *shell, Traced text);
/* As another shell would, which sees only what is exported. */
Truth run_child(Script *shell, Traced text, Fields arguments);
/* What the commands print, without its last line ends; a hole if that is not known. */
Traced run_captured(Script *shell, Traced text);

/* launchers.c: looks through wrappers and launchers for the program. */
void launcher_run(Script *shell, Fields words);

/* counts.c */

typedef enum { COUNTS_NONE, COUNTS_SLURM, COUNTS_TORCH, COUNTS_MPI } CountDialect;

void counts_note(Script *shell, CountDialect dialect, Traced flag, Traced value);
/* Reads the #SBATCH lines, and sets Slurm's variables. */
void counts_read_directives(Script *shell, Traced text);
void counts_report(Script *shell, const LauncherCount *counts, LaunchFile *file);

/* job.c */

bool job_is_flag(Traced word);
bool job_names_program(const char *word);
/* Keeps the command if it is the likeliest to be the job. */
void job_consider(Script *shell, Fields words);
bool job_found(const Script *shell);

/* arguments.c */

LaunchOption *arguments_add(Script *shell, LaunchFile *file, OptionKind kind, Traced name,
                            const Traced *value);
void arguments_report(Script *shell, const ScriptJob *job, LaunchFile *file);

#endif
