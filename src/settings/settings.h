/* Settings. Each is declared once, in list.h; flags, :set, completion, help, the panel, JSON, saved
 * plans, the search, sweeps and remedies all loop over that. */
#ifndef STAGECUT_SETTINGS_H
#define STAGECUT_SETTINGS_H

#include "base/string_list.h"
#include "base/units.h"
#include "settings/dtype.h"
#include "settings/traits.h"
#include "settings/weight_format.h"

enum { MAX_GPUS = 1 << 20, MAX_LAYERS = 4000000 };

/* In a list for ranks or stages: as if the setting were not given. */
#define NO_ENTRY "-"

typedef enum {
#define SETTING(ID, ...) SET_##ID,
#include "settings/list.h"
#undef SETTING
    SETTING_COUNT
} SettingId;

typedef enum {
    VALUE_COUNT,  /* from `least` to `most` */
    VALUE_CHOICE, /* an index into `choices` */
    VALUE_SWITCH, /* a choice of off and on, whose flag takes no value */
    VALUE_NUMBER, /* from `least` to `most` */
    VALUE_SIZE,   /* bytes */
    VALUE_RATE,   /* bytes per second */
    VALUE_TEXT,
    VALUE_FILE,
    VALUE_COUNTS, /* text such as 9,8,8,9 */
} ValueType;

/* The field that holds each of those. */
typedef int Field_COUNT, Field_CHOICE, Field_SWITCH;
typedef double Field_NUMBER, Field_SIZE, Field_RATE;
typedef char *Field_TEXT, *Field_FILE, *Field_COUNTS;

/* Where a value came from. All but a default count as given. */
typedef enum {
    ORIGIN_DEFAULT,
    ORIGIN_USER,
    ORIGIN_FILE,
    ORIGIN_OPTIMIZER, /* it keeps the batch of the plan that was optimized */
    ORIGIN_SEARCH,    /* the next search may choose again */
    ORIGIN_IMPORTED,  /* from a job or its log; a search may choose again, too */
} Origin;

/* A field that was not given holds its fixed default, or 0 until setup_build() works one out from
 * the model. Text is owned: a plain assignment borrows it, and settings_copy() duplicates it. */
typedef struct {
#define SETTING(ID, field, TYPE, ...) Field_##TYPE field;
#include "settings/list.h"
#undef SETTING
    unsigned char origin[SETTING_COUNT];
    bool resets[SETTING_COUNT]; /* what a file gives for it is to be dropped */
    /* A value for each rank or stage, between commas; else NULL. The field then holds the first. */
    char *lists[SETTING_COUNT];
} Settings;

typedef enum {
    EFFECT_PREDICT, /* the plan stays if it can */
    EFFECT_SHAPE,   /* gives the plan its shape, and holds the optimizer to it */
    EFFECT_ONCE,    /* is carried out on the plan and then forgotten */
    EFFECT_READ,    /* changes how the file is read */
} SettingEffect;

/* What may have a value of its own. A rank or a stage has its place in a list, and a cut is named.
 */
typedef enum { EACH_NONE, EACH_RANK, EACH_STAGE, EACH_CUT } Each;

typedef struct {
    const char *name;
    const char *group;    /* NULL for one that is only saved */
    const char *argument; /* as in help: "N", "RATE"; NULL where the choices say it */
    const char *help;
    const char *fixed_default; /* as a user would write it */
    const char *usual;         /* or, in words, how the default is worked out */
    const char *const *choices;
    const char *steps; /* the values that sweeps take and, but for a rate, arrow keys */
    const char *tag; /* its mark in a summary, if it is on; the value follows an =, or stands for a
                        lone one */
    const SettingId *rivals; /* cannot hold beside it, and give way; up to SETTING_COUNT */
    const char *remedy;      /* what it is called as a way to save memory */
    int leaner;              /* and the direction in which it does: 1 or -1 */
    int searched_to;         /* above 0: the search tries values up to this */
    size_t offset;
    double least, most;
    ValueType type;
    SettingEffect effect;
    Each each;
    unsigned needs;     /* the traits without which it has no effect */
    bool is_degree;     /* of parallelism: any model has it at 1, and it takes as many GPUs */
    bool of_job;        /* a framework must be told, or it runs something else */
    bool of_checkpoint; /* but the files that it loads may tell it */
    bool lasts;         /* when another model is opened */
    bool common;        /* most users need it, so lists show it first */
    bool is_mode;       /* a count whose numbers name modes, as choices do */
    bool swept;
    bool takes_prefix; /* as in 15T */
} Setting;

extern const Setting setting_table[SETTING_COUNT];

/* Nothing given. */
Settings settings_default(void);
Settings settings_copy(const Settings *settings);
void settings_free(Settings *settings);
/* Wherever their values came from. */
bool settings_equal(const Settings *a, const Settings *b);
/* Takes over everything that `more` was given. */
void settings_overlay(Settings *settings, const Settings *more);
/* Unsets all that have this effect. */
void settings_unset_all(Settings *settings, SettingEffect effect);

static inline bool setting_given(const Settings *settings, SettingId id)
{
    return settings->origin[id] != ORIGIN_DEFAULT;
}

/* Whether it was given, and as something else than its fixed default. */
bool setting_changed(const Settings *settings, SettingId id);
/* Fails as bad usage. */
bool setting_find(const char *name, SettingId *id, Error *error);
/* Parses `text`, as the user's. A failure, which is bad usage, changes nothing. */
bool setting_set(Settings *settings, SettingId id, const char *text, Error *error);
/* Gives a number or a choice that is known to be in range. It frees nothing, and so suits a copy
 * that borrows. */
void setting_give(Settings *settings, SettingId id, double value);
void setting_unset(Settings *settings, SettingId id);
/* The same for a copy that borrows. */
void setting_forget(Settings *settings, SettingId id);
/* The value as setting_set() reads it back. The caller frees it. */
char *setting_text(const Settings *settings, SettingId id);
/* The value of a setting that is not text. */
double setting_number(const Settings *settings, SettingId id);
/* The name of one of a setting's choices. */
const char *setting_choice(SettingId id, int choice);
/* The choice that has this number or, if none has, the number. */
Label setting_label(SettingId id, double value);
void setting_choices(SettingId id, Strings *choices);
/* "default", "saved", "searched". */
const char *origin_name(Origin origin);
/* Its name with _ for -, as in JSON and in rules. */
Label setting_key(SettingId id);

typedef struct {
    int *items;
    int count;
} Counts;

/* Reads a VALUE_COUNTS text that has been checked; NULL gives none. The caller frees `items`. */
Counts counts_of(const char *text);

#endif
