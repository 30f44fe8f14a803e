/* What a launch script, a config or a log says, in no framework's terms: a list of options. Nothing
 * is run, and nothing is taken from our own environment. */
#ifndef STAGECUT_LAUNCH_FILE_H
#define STAGECUT_LAUNCH_FILE_H

#include "base/string_list.h"

enum { LAUNCH_MAX_KB = 1024, LAUNCH_MAX_DEPTH = 64, LAUNCH_MAX_OPTIONS = 20000 };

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
    /* Only the editor is given these. */
    OPTION_COUNT,   /* of nodes or GPUs, for a launcher or for Slurm */
    OPTION_SECTION, /* a mapping, a table or an object; the outermost is named "" */
} OptionKind;

/* Bytes of the text; {0} for none. */
typedef struct {
    int start, end;
} Span;

typedef enum {
    STYLE_FLAG,     /* --name value, or a variable */
    STYLE_OVERRIDE, /* a.b=c on a command line */
    STYLE_BLOCK,    /* a line of YAML or TOML */
    STYLE_INLINE,   /* between braces */
} OptionStyle;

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
    /* For the editor. In a script, `value_at` is where the value's own characters stand, which may
     * be in an assignment far from the name. */
    Span name_at, value_at;
    OptionStyle style;
    bool conditional; /* its name stands in a branch of an if or a case */
    bool follows;     /* its value is made from other keys, by ${a.b} or an alias */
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
    /* For the editor. */
    Span command_at; /* from the job's first word to its last that is written out there */
    int commands;    /* that the script holds */
    int fixed_words; /* that no edit may add or take away, such as empty ones */
    size_t work;     /* that reading took, in bytes */
} LaunchFile;

/* Copies the strings. The result holds until the next call. */
LaunchOption *launch_add(LaunchFile *file, OptionKind kind, const char *name, const char *value,
                         int line);
/* Whether two names are the same but for '-' in place of '_'. */
bool launch_same_name(const char *a, const char *b);
/* Whether `text` holds one of `words`, which are parted by spaces, again with '-' for '_'. */
bool launch_mentions(const char *text, const char *words);
/* Whether `word` is one of `words`, likewise. */
bool launch_among(const char *word, const char *words);
/* Gives each option the line of its name. */
void launch_number_lines(LaunchFile *file, const char *text);
/* The last option of that name, or NULL. */
const LaunchOption *launch_find(const LaunchFile *file, OptionKind kind, const char *name);
void launch_drop_editor_options(LaunchFile *file);
void launch_free(LaunchFile *file);

#endif
