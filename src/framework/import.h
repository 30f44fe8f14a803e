/* Reads a framework's tables backwards: from the options of a launch file to named values. The
 * names are those of an export's rules, and any others that a table needs along the way. */
#ifndef STAGECUT_IMPORT_H
#define STAGECUT_IMPORT_H

#include "framework/framework.h"
#include "launch/launch_file.h"

/* The value of an option that a config sets to null. */
#define NULL_VALUE "null"

typedef struct {
    char *name;
    double value;               /* NAN if it is only text, or not known */
    const LaunchOption *option; /* that gave it; NULL for the framework's default */
    bool preset;                /* no option changes it */
} Variable;

/* Starts with `target` and `dialect`, and the rest 0. It borrows the options that it reads. */
typedef struct Import {
    int target;
    Dialect dialect;
    Variable *variables;
    int count;
    Strings warnings;
} Import;

/* The TARGET_* whose program a file runs, or whose options it has most of; else TARGET_NONE. */
int import_detect(const LaunchFile *file);
Dialect import_dialect(int target, const LaunchFile *file);

void import_preset(Import *import, const char *name, double value);
/* Takes the options, and then works out what follows from them. An error names the option. */
bool import_read(Import *import, const LaunchFile *file, Error *error);
void import_free(Import *import);

/* NULL if nothing gave it. */
const Variable *import_variable(const Import *import, const char *name);
/* NAN, or NULL, if it is not known. */
double import_value(const Import *import, const char *name);
const char *import_text(const Import *import, const char *name);

/* A written value as a LaunchOption has it: without quotes, and Python's list of lists as words.
 * The caller frees it. */
char *import_plain_value(const char *written);
/* What the export of `launch` gives for that name when it is read; NAN if it does not say. */
double import_read_back(int target, const Launch *launch, const char *name);

/* The file's option for this row, under any of its names; the last, or the last that is known. */
const LaunchOption *import_find_option(const Framework *framework, const FrameworkOption *row,
                                       OptionKind kind, const LaunchFile *file);
/* Whether reading this row assigns that name or, for NULL, any. */
bool import_gives(const FrameworkOption *row, const char *name);
/* Whether a table, or the list of what is not modeled, has this option. */
bool import_knows(int target, const LaunchOption *option);
/* Adds the options that bear on time or memory, and are not modeled. */
void import_list_unmodeled(int target, const LaunchFile *file, Strings *names);

#endif
