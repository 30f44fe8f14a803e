/* Every setting, declared once in table.c. That record gives its flag, its :set name, completion,
 * help, its row in the settings panel and its key in a saved plan. */
#ifndef STAGECUT_SETTINGS_H
#define STAGECUT_SETTINGS_H

#include "base/buffer.h"

typedef enum {
    SET_GPU,
    SET_GPUS,
    SET_GPUS_PER_NODE,
    SET_HARDWARE,
    SET_HARDWARE_TEXT,
    SET_BANDWIDTH,
    SET_INTRA_BANDWIDTH,
    SET_INTER_BANDWIDTH,
    SET_MEMORY,
    SET_RESERVE,
    SET_SPLIT,
    SET_REPLICAS,
    SET_STAGES,
    SET_STRAIGHT,
    SET_TARGET,
    SET_LAYOUT,
    SET_SCHEDULE,
    SET_CHUNKS,
    SET_MICROBATCHES,
    SET_MICROBATCH_SIZE,
    SET_GLOBAL_BATCH,
    SET_OVERLAP,
    SET_COMPRESSION,
    SET_OPTIMIZER,
    SET_PRECISION,
    SET_RECOMPUTE,
    SET_ZERO,
    SET_TP,
    SET_EP,
    SET_SEQ_LEN,
    SET_ATTENTION,
    SET_SEQUENCE_PARALLEL,
    SET_PROFILE,
    SET_TABLE,
    SET_PROFILE_BATCH,
    SET_INPUT_SHAPE,
    SET_TIME_LIMIT,
    SET_OBJECTIVE,
    SET_PIN,
    SET_FORBID,
    SET_AUTO,
    SET_TIME_FACTOR,
    SET_MEMORY_FACTOR,
    SETTING_COUNT
} SettingId;

enum {
    SCHEDULE_PIPEDREAM,
    SCHEDULE_2BW,
    SCHEDULE_GPIPE,
    SCHEDULE_1F1B,
    SCHEDULE_INTERLEAVED,
    SCHEDULE_INTERLEAVED_ZB,
    SCHEDULE_ZBV,
    SCHEDULE_DUALPIPEV,
    SCHEDULE_SERVE,
    SCHEDULE_COUNT
};
enum { OPTIMIZER_SGD, OPTIMIZER_MOMENTUM, OPTIMIZER_ADAM };
enum { PRECISION_FP32, PRECISION_FP16, PRECISION_BF16 };
enum { RECOMPUTE_NONE, RECOMPUTE_SELECTIVE, RECOMPUTE_FULL };
enum { ATTENTION_FLASH, ATTENTION_EAGER };
enum { OBJECTIVE_THROUGHPUT, OBJECTIVE_CAPACITY };
enum {
    TARGET_NONE,
    TARGET_MEGATRON,
    TARGET_TORCH,
    TARGET_TORCHTITAN,
    TARGET_VLLM,
    TARGET_SGLANG,
    TARGET_PIPEDREAM
};

enum { MAX_GPUS = 1 << 20, MAX_LAYERS = 4000000 };

/* A field that was not given holds its fixed default, or 0 until setup_build() works one out from
 * the model. Text is owned: a plain assignment borrows it, and settings_copy() duplicates it. */
typedef struct {
    bool given[SETTING_COUNT];
    char *gpu, *hardware, *hardware_text;
    int gpus, gpus_per_node;
    double bandwidth, intra_bandwidth, inter_bandwidth; /* bytes per second */
    double memory_bytes, reserve_bytes;
    char *split, *replicas, *layout, *pin, *forbid;
    int stages, straight, target;
    int schedule, chunks, microbatches, microbatch_size, global_batch, overlap;
    double compression;
    int optimizer, precision, recompute, zero;
    int tp, ep, seq_len, attention, sequence_parallel;
    char *profile, *input_shape;
    int table, profile_batch;
    double time_limit_s;
    int objective, auto_optimize;
    double time_factor, memory_factor;
} Settings;

typedef enum {
    VALUE_COUNT,  /* int, from `least` to `most` */
    VALUE_CHOICE, /* int, an index into `choices` */
    VALUE_SWITCH, /* a choice of off and on, whose flag takes no value */
    VALUE_NUMBER, /* double, from `least` to `most` */
    VALUE_SIZE,
    VALUE_RATE,
    VALUE_TEXT,
    VALUE_FILE,
    VALUE_COUNTS, /* text such as 9,8,8,9 */
} ValueType;

typedef enum {
    EFFECT_PREDICT, /* the plan stays if it can */
    EFFECT_SHAPE,   /* gives the plan its shape, and holds the optimizer to it */
    EFFECT_ONCE,    /* is carried out on the plan and then forgotten */
    EFFECT_READ,    /* changes how the file is read */
} SettingEffect;

typedef struct {
    const char *name;
    const char *group;    /* NULL for one that is only saved */
    const char *argument; /* as in help: "N", "RATE"; NULL where the choices say it */
    const char *help;
    const char *fixed_default; /* as a user would write it */
    const char *usual;         /* or, in words, how the default is worked out */
    const char *const *choices;
    size_t offset;
    double least, most;
    ValueType type;
    SettingEffect effect;
} Setting;

extern const Setting setting_table[SETTING_COUNT];

/* Nothing given. */
Settings settings_default(void);
Settings settings_copy(const Settings *settings);
void settings_free(Settings *settings);
bool settings_equal(const Settings *a, const Settings *b);
/* Takes over everything that `more` was given. */
void settings_overlay(Settings *settings, const Settings *more);

/* Fails as bad usage. */
bool setting_find(const char *name, SettingId *id, Error *error);
/* Parses `text` and marks the setting as given. A failure, which is bad usage, changes nothing. */
bool setting_set(Settings *settings, SettingId id, const char *text, Error *error);
/* Gives a count or a choice that is known to be in range. */
void setting_give(Settings *settings, SettingId id, int value);
void setting_unset(Settings *settings, SettingId id);
/* The value as setting_set() reads it back. The caller frees it. */
char *setting_text(const Settings *settings, SettingId id);
/* The value of a setting that is not text. */
double setting_number(const Settings *settings, SettingId id);
/* The name of one of a setting's choices. */
const char *setting_choice(SettingId id, int choice);
void setting_choices(SettingId id, Strings *choices);

typedef struct {
    int *items;
    int count;
} Counts;

/* Reads a VALUE_COUNTS text that has been checked; NULL gives none. The caller frees `items`. */
Counts counts_of(const char *text);

#endif
