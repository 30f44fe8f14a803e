/* The values of JSON, TOML and Python, which differ little, flattened into options that know their
 * place in the text. An error begins with the line. The caller frees `file` either way. */
#ifndef STAGECUT_LAUNCH_LITERAL_H
#define STAGECUT_LAUNCH_LITERAL_H

#include "launch/launch_file.h"

bool literal_read_json(const char *text, LaunchFile *file, Error *error);
/* Also Python's lines `config.a.b = value`. */
bool literal_read_toml(const char *text, LaunchFile *file, Error *error);
/* What Python prints of a dict, of Class(a=1, b=2), or as a=1, b=2; up to any fault. */
void literal_read_fields(const char *text, const char *prefix, LaunchFile *file);
/* All of `text` as one value, in the form of LaunchOption's. The caller frees it. */
bool literal_value(const char *text, char **value);

#endif
