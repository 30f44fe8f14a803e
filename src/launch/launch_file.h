/* What a launch script, a config or a log says, in no framework's terms: a list of options. Nothing
 * is run, and nothing is taken from our own environment. */
#ifndef STAGECUT_LAUNCH_FILE_H
#define STAGECUT_LAUNCH_FILE_H

#include "base/buffer.h"

typedef enum {
    SYNTAX_SHELL,
    SYNTAX_YAML,
    SYNTAX_TOML, /* also Python's lines `config.a.b = value` */
    SYNTAX_JSON,
    SYNTAX_LOG,
} LaunchSyntax;

typedef enum {
    OPTION_FLAG,     /* of the program, or a key of a config */
    OPTION_VARIABLE, /* in the program's environment */
} OptionKind;

typedef struct {
    OptionKind kind;
    /* As written, without leading dashes. Nested keys are joined by dots. */
    char *name;
    /* Without quotes; several words, or a list's items, are joined by spaces, and the items of a
     * list within a list by commas. NULL for a bare flag and for null. Booleans of a config or a
     * log are "true" and "false". */
    char *value;
    /* What the value, or whether it is there, depends on, or NULL: "$TP", "$1", "$(nproc)" or
     * "auto". The value then holds that text in place of what is missing. */
    char *unknown;
    int line;
} LaunchOption;

/* Starts as {0}, and owns everything. */
typedef struct {
    LaunchSyntax syntax;
    LaunchOption *options; /* in order, so that the last of a name holds */
    int option_count;
    /* The program and its other words, without any launcher: "pretrain_gpt.py", or "vllm", "serve"
     * and a model. */
    Strings words;
    int nodes, gpus_per_node; /* that the launcher or Slurm is given; 0 if not known */
    int gpus;                 /* in all, where that is given apart from the nodes; else 0 */
    char *gpu_name;           /* as in Slurm's --gres=gpu:a100:4; or NULL */
    char *gpus_unknown;       /* what the count of nodes or GPUs depends on; or NULL */
    Strings warnings;         /* each begins with "line N: " if it has a line */
} LaunchFile;

/* Copies the strings. The result holds until the next call. */
LaunchOption *launch_add(LaunchFile *file, OptionKind kind, const char *name, const char *value,
                         int line);
/* Whether two names are the same but for '-' in place of '_'. */
bool launch_same_name(const char *a, const char *b);
/* The last option of that name, or NULL. */
const LaunchOption *launch_find(const LaunchFile *file, OptionKind kind, const char *name);
void launch_free(LaunchFile *file);

#endif
