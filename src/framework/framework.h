/* What is known of each training or serving framework: one record, with its limits, its default
 * split, and the table that binds its options to our settings and dimensions. */
#ifndef STAGECUT_FRAMEWORK_H
#define STAGECUT_FRAMEWORK_H

#include "model/plan.h"

/* A job as a framework would be told it. Everything is borrowed. */
typedef struct {
    const Model *model;
    const Settings *settings; /* with defaults worked out */
    const Plan *plan;
    int ranks, microbatches;
    bool unsplit;                            /* it is left to the framework's own split */
    int host_gpus;                           /* in one machine */
    int dialect;                             /* a Dialect */
    int slots;                               /* the requests that one replica runs at once */
    double kv_tokens;                        /* that its cache holds */
    int server_replicas, server_gpus, nodes; /* for a command: what one run of it starts */
} Launch;

/* The kinds of file in which one framework is told its job. */
typedef enum {
    DIALECT_PLAIN,    /* what our exports write */
    DIALECT_SECTIONS, /* Megatron-Bridge's keys */
    DIALECT_OLDER,    /* NeMo 1's; torchtitan's until 20 August 2026 */
    DIALECT_NONE,
} Dialect;

#define IN(dialect) (1u << DIALECT_##dialect)

/* Rules (base/rule.h) may name: blocks, replicas, laid_out, and the counts of a Launch; a setting,
 * with _ for -; SETTING.CHOICE and SETTING.given; and any dimension of a part. */
typedef struct {
    const char *name; /* NULL ends the table */
    const char *when; /* the rule for whether it is written; without one, unless its value is 0 */
    /* Its value is one of these; with none, it is a bare flag. */
    const char *value; /* a rule */
    const char *text;
    void (*write)(const Launch *launch, Buffer *out); /* writing nothing leaves the option out */
    unsigned only; /* the dialects in which it is written; 0 for all. It is read in any. */
    const char *section, *key; /* in a config, where that is not model.NAME */
    const char *also;          /* its other names, between spaces */
    /* What reading it assigns, between semicolons: see import.c. A row whose value is one name, or
     * that is written for one name or choice, assigns that. */
    const char *gives;
    double (*read)(const char *text); /* its value, where that is neither a number nor a choice */
} FrameworkOption;

#define ONLY_READ .only = IN(NONE)

struct Import;
/* Adds the blocks of each stage; none where the options leave them to the framework. */
typedef bool SplitReader(const struct Import *import, const Model *model, Counts *blocks,
                         Error *error);

/* What reading a launch file needs beyond the tables. The texts are words between spaces. */
typedef struct {
    const char *programs;       /* parts of their names */
    const char *sections;       /* of a config, in which options may lie; or NULL */
    const char *older_signs;    /* options that only DIALECT_OLDER has; or NULL */
    const char *unmodeled;      /* options that bear on time or memory */
    const char *const *derived; /* assignments that follow the options', up to a NULL */
    SplitReader *read_split;    /* or NULL */
    bool fills_gpus;            /* with as many replicas as it is started on */
    bool names_model_last;      /* as a word of its command */
    bool abbreviates;           /* its parser takes the start of a flag's name for the whole */
} FrameworkImport;

/* How options are written: prefix, name, assignment, value; and what parts one from the next. */
typedef struct {
    const char *prefix, *assignment, *separator;
} OptionSyntax;

/* A launch line: variables, the program, a checkpoint, flags, and a script. */
typedef struct {
    const FrameworkOption *environment;
    const char *program;
    bool takes_checkpoint, only_gguf;
    const FrameworkOption *flags;
    const char *script; /* if not NULL, the framework's own options follow it */
    /* The replicas that one server can have; NULL for all. Several servers take a --port each. */
    int (*server_replicas)(const Launch *launch);
    int first_port;
    /* Limits beyond the framework's, and what the user must see to; either may be NULL. */
    bool (*check)(const Launch *launch, Error *error);
    void (*list_notes)(const Launch *launch, Strings *notes);
} FrameworkCommand;

typedef enum {
    CUT_ANYWHERE,
    CUT_AT_MODULES,
    CUT_AT_BLOCKS,      /* the embedding or the head may have a stage to itself */
    CUT_BETWEEN_BLOCKS, /* every stage has a block */
} CutRule;

/* Which stages get one more block where those do not divide evenly. */
typedef enum {
    REMAINDER_FIRST,
    REMAINDER_BEFORE_LAST,
    REMAINDER_LAST,
    REMAINDER_SPREAD, /* over all, with the head counted as a block */
} Remainder;

#define SCHEDULE_BIT(name) (1u << SCHEDULE_##name)
#define ANY_SCHEDULE (~0u) /* its split says nothing of the schedule */

typedef struct {
    const char *name;
    int engine; /* an ENGINE_* */
    CutRule cuts;
    unsigned schedules;
    bool one_chunk;
    bool stages_alike; /* it has one recomputation for all */
    /* Further limits, which fail as bad usage; either may be NULL. The first sees no plan. */
    bool (*check_schedule)(const Launch *launch, Error *error);
    bool (*check)(const Launch *launch, Error *error);

    Remainder remainder;
    bool counts_ends; /* the embedding and the head count as a block each in its default split */

    OptionSyntax syntax;
    const FrameworkOption *options;
    const FrameworkOption *dimensions; /* follow those for a model that has dimensions; or NULL */
    /* Adds what the model has and those options cannot say; or NULL. */
    void (*list_unsaid)(const Model *model, Strings *features);
    /* Adds what the user must see to beside those options; or NULL. */
    void (*list_notes)(const Launch *launch, Strings *notes);
    bool describes_job;              /* the options are more than a split */
    const FrameworkCommand *command; /* or NULL */
    const FrameworkImport *import;   /* likewise */
} Framework;

extern const Framework megatron_framework, torch_framework, torchtitan_framework, vllm_framework,
    sglang_framework, pipedream_framework, llama_cpp_framework, device_map_framework,
    deepspeed_framework;

extern const FrameworkCommand megatron_command;

typedef struct {
    const FrameworkOption *rows;
    bool of_environment;
} FrameworkTable;

enum { MOST_TABLES = 4 };

/* Those that its program takes, and not a launcher. Returns how many there are. */
int framework_tables(const Framework *framework, FrameworkTable tables[MOST_TABLES]);
/* By TARGET_*. */
const Framework *framework_of(int target);

#endif
