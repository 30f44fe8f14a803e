/* Reads a shell or Slurm script without running it. */
#ifndef STAGECUT_SHELL_SCRIPT_H
#define STAGECUT_SHELL_SCRIPT_H

#include "launch/launch_file.h"

/* An error begins with the line, if it has one. The caller frees `file` either way. */
bool script_read(const char *text, const Strings *variables, LaunchFile *file, Error *error);

#endif
