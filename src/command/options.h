/* The command line. */
#ifndef STAGECUT_OPTIONS_H
#define STAGECUT_OPTIONS_H

#include "settings/settings.h"

typedef enum {
    OPTION_OPTIMIZE,
    OPTION_BALANCE,
    OPTION_SEARCH,
    OPTION_REPORT,
    OPTION_JSON,
    OPTION_EXPORT,
    OPTION_OUTPUT,
    OPTION_COMMAND,
    OPTION_UNSET,
    OPTION_PRINT_CAPTURE,
    OPTION_PRINT_COMPLETION,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_ID_COUNT
} OptionId;

/* A flag that is not a setting. */
typedef struct {
    const char *name;
    char letter;
    const char *argument, *help;
} Option;

extern const Option option_table[OPTION_ID_COUNT];

/* Its text points into the arguments. */
typedef struct {
    bool given[OPTION_ID_COUNT];
    const char *file, *format, *output;
    Strings commands;
    Settings settings;
} Options;

/* Call options_free() whether or not it succeeds. */
bool options_parse(Options *options, int argc, char **argv, Error *error);
void options_free(Options *options);

#endif
