/* Reads a framework's tables backwards: from the options of a launch file to named values. The
 * names are those of an export's rules, and any others that a table needs along the way. */
#ifndef STAGECUT_IMPORT_H
#define STAGECUT_IMPORT_H

#include "framework/framework.h"
#include "launch/launch_file.h"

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

void import_preset(Import *import, const char *name, double value);
/* Takes the options, and then works out what follows from them. An error names the option. */
bool import_read(Import *import, const LaunchFile *file, Error *error);
void import_free(Import *import);

/* Whether reading this row assigns that name or, for NULL, any. */
bool import_gives(const FrameworkOption *row, const char *name);

/* NULL if nothing gave it. */
const Variable *import_variable(const Import *import, const char *name);
/* NAN, or NULL, if it is not known. */
double import_value(const Import *import, const char *name);
const char *import_text(const Import *import, const char *name);

#endif
