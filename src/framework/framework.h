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
    int slots;                               /* the requests that one replica runs at once */
    int server_replicas, server_gpus, nodes; /* for a command: what one run of it starts */
} Launch;

/* Rules (base/rule.h) may name: blocks, replicas, and the counts of a Launch; a setting, with _ for
 * -; SETTING.CHOICE and SETTING.given; and any dimension of a part. */
typedef struct {
    const char *name; /* NULL ends the table */
    const char *when; /* the rule for whether it is written; without one, unless its value is 0 */
    /* Its value is one of these; with none, it is a bare flag. */
    const char *value; /* a rule */
    const char *text;
    void (*write)(const Launch *launch, Buffer *out); /* writing nothing leaves the option out */
} FrameworkOption;

/* How options are written: prefix, name, assignment, value; and what parts one from the next. */
typedef struct {
    const char *prefix, *assignment, *separator;
} OptionSyntax;

/* A launch line: variables, the program, a checkpoint, flags, and a script. */
typedef struct {
    const FrameworkOption *environment;
    const char *program;
    bool takes_checkpoint;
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
    bool describes_job;              /* the options are more than a split */
    const FrameworkCommand *command; /* or NULL */
} Framework;

extern const Framework megatron_framework, torch_framework, torchtitan_framework, vllm_framework,
    sglang_framework, pipedream_framework, llama_cpp_framework, device_map_framework;

extern const FrameworkCommand megatron_command;

/* By TARGET_*. */
const Framework *framework_of(int target);

#endif
