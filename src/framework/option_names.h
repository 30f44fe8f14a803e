/* Matches the options of a launch file to the rows of the frameworks' tables. */
#ifndef STAGECUT_OPTION_NAMES_H
#define STAGECUT_OPTION_NAMES_H

#include "framework/framework.h"
#include "launch/launch_file.h"

/* The value of an option that a config sets to null. */
#define NULL_VALUE "null"

/* The TARGET_* whose program a file runs, or whose options it has most of; else TARGET_NONE. */
int import_detect(const LaunchFile *file);
Dialect import_dialect(int target, const LaunchFile *file);

/* The file's option for this row, under any of its names; the last, or the last that is known. */
const LaunchOption *import_find_option(const Framework *framework, const FrameworkOption *row,
                                       OptionKind kind, const LaunchFile *file);
/* Whether a table, or the list of what is not modeled, has this option. */
bool import_knows(int target, const LaunchOption *option);
/* Adds the options that bear on time or memory, and are not modeled. */
void import_list_unmodeled(int target, const LaunchFile *file, Strings *names);

#endif
