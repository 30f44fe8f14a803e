/* YAML, flattened into options. libyaml stays behind this file. */
#ifndef STAGECUT_LAUNCH_YAML_FILE_H
#define STAGECUT_LAUNCH_YAML_FILE_H

#include "launch/launch_file.h"

/* Reads the first document. An error begins with the line. The caller frees `file` either way. */
bool yaml_file_read(const char *text, LaunchFile *file, Error *error);

#endif
