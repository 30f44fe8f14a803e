/* Reads what a framework's tables write, to see what an export really says. */
#ifndef STAGECUT_READ_BACK_H
#define STAGECUT_READ_BACK_H

#include "framework/framework.h"

/* A written value as a LaunchOption has it: without quotes, and Python's list of lists as words.
 * The caller frees it. */
char *import_plain_value(const char *written);
/* What the export of `launch` gives for that name when it is read; NAN if it does not say. */
double import_read_back(int target, const Launch *launch, const char *name);

#endif
