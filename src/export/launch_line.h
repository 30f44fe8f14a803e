/* --export command: the lines that start a job, from its framework's tables. */
#ifndef STAGECUT_LAUNCH_LINE_H
#define STAGECUT_LAUNCH_LINE_H

#include "export/study.h"

/* Adds to `notes` what the user must do beside running them. */
bool export_command(const Study *study, Buffer *out, Strings *notes, Error *error);

#endif
