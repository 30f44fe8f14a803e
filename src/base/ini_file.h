/* INI files, read with inih, which stays behind this file. */
#ifndef STAGECUT_INI_FILE_H
#define STAGECUT_INI_FILE_H

#include "base/error.h"

/* Called with a NULL key and value at the start of each section, then for each of its entries.
 * Keys arrive in lower case, with '-' as '_', and values without their quotes. */
typedef bool IniHandler(void *context, const char *section, const char *key, const char *value,
                        Error *error);

/* An error begins with `name` and the line. */
bool ini_file_parse(const char *name, const char *text, IniHandler *handler, void *context,
                    Error *error);
/* The same, where the handler can read in *line which line it is given. */
bool ini_file_parse_lines(const char *name, const char *text, IniHandler *handler, void *context,
                          int *line, Error *error);

#endif
