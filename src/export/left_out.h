/* What an export for a framework cannot say, and the user must. */
#ifndef STAGECUT_LEFT_OUT_H
#define STAGECUT_LEFT_OUT_H

#include "export/study.h"

/* Adds to `notes` for the target's own options, and for its whole launch line. */
void left_out_of_options(int target, const Study *study, Strings *notes);
void left_out_of_command(int target, const Study *study, Strings *notes);

#endif
