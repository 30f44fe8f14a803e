/* The bytes of a file or of standard input, as UTF-8 text: gzip, byte-order marks, UTF-16 and the
 * line ends of other systems are undone here, so that no reader sees them. */
#ifndef STAGECUT_SOURCE_H
#define STAGECUT_SOURCE_H

#include "base/buffer.h"

typedef struct Source Source;

enum { SOURCE_MOST_PEEKED = 64 };

/* "-" is standard input. `name` is for messages, and is borrowed. */
Source *source_open(const char *path, const char *name, Error *error);
void source_close(Source *source);

/* For a binary file, in place of all that follows: up to `count` bytes as they are, but for gzip.
 * Returns how many there were. A peek, of a few, leaves them to be read. */
size_t source_bytes(Source *source, void *bytes, size_t count);
void source_peek(Source *source, unsigned char *bytes, size_t count);
/* Of a plain file; else NAN. */
double source_size(const Source *source);

/* Adds the next block of about a megabyte, or nothing at the end. It is UTF-8 if the file is
 * Unicode, and may stop within a character; line ends are as they were. */
bool source_read(Source *source, Buffer *bytes, Error *error);
bool source_ended(const Source *source);
/* How much has been read, from 0 to 1; NAN for a pipe. */
double source_fraction(const Source *source);

/* Adds all that is left to what source_read() put in `text`, and tidies the whole. */
bool source_text(Source *source, Buffer *text, Error *error);
/* Whether the first line that it tidied ended in CR LF. */
bool source_had_crlf(const Source *source);

/* The whole of a file, as text. */
bool source_read_file(const char *path, Buffer *text, Error *error);

#endif
