/* What a launch script, a config or a log says, in no framework's terms: a list of options. Nothing
 * is run, and nothing is taken from our own environment. */
#ifndef STAGECUT_LAUNCH_FILE_H
#define STAGECUT_LAUNCH_FILE_H

#include "base/buffer.h"

typedef enum { SYNTAX_SHELL, SYNTAX_YAML, SYNTAX_TOML, SYNTAX_JSON, SYNTAX_LOG } LaunchSyntax;

typedef enum {
    OPTION_FLAG,     /* of the program, or a key of a config */
    OPTION_VARIABLE, /* in the program's environment */
} OptionKind;

typedef struct {
    OptionKind kind;
    /* As written, without leading dashes. Nested keys are joined by dots. */
    char *name;
    /* Without quotes; several words, or a list's items, are joined by spaces. NULL for a bare flag
     * and for null. */
    char *value;
    char *unknown; /* what the value, or whether it is there, depends on, such as "$TP"; or NULL */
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
    Strings warnings;
} LaunchFile;

#endif
