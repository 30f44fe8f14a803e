/* The bytes of a file or of standard input, as UTF-8 text: gzip, byte-order marks, UTF-16 and the
 * line ends of other systems are undone here, so that no reader sees them. */
#ifndef STAGECUT_SOURCE_H
#define STAGECUT_SOURCE_H

#include "base/buffer.h"

typedef struct Source Source;

/* "-" is standard input. `name` is for messages, and is borrowed. */
Source *source_open(const char *path, const char *name, Error *error);
void source_close(Source *source);

/* All that is left, as text. */
bool source_text(Source *source, Buffer *text, Error *error);

/* The whole of a file, as text. */
bool source_read_file(const char *path, Buffer *text, Error *error);

#endif
