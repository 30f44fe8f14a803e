/* Exports the open plan, and never over a file that was read. */
#ifndef STAGECUT_OUTPUT_H
#define STAGECUT_OUTPUT_H

#include "command/shell.h"

/* Writes to the file at `path` or, if that is NULL, adds to `out`. */
bool shell_export(Shell *shell, const char *format, const char *path, Buffer *out, Error *error);
/* As file_write(), but a script stays one that can be run. */
bool output_write(const char *path, const Buffer *text, Error *error);

#endif
