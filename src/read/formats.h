/* Tells a file's format by its content, and hands it to that reader. */
#ifndef STAGECUT_FORMATS_H
#define STAGECUT_FORMATS_H

#include "read/reader.h"

#define EXAMPLE_PREFIX "example:"

/* Their `read` is NULL: a Reading's open_job takes their files. */
extern const Reader launch_reader, log_reader;

/* NULL if no reader recognises the text. `name` begins the error. */
const Reader *formats_detect(const char *name, const char *text, Error *error);
/* Of such a text: "unknown format" or "the file is empty". */
const char *formats_trouble(const char *text);

/* Gives `reading` the whole file or, if it is a large trace or log, its head, which `text` holds.
 * Whether or not it succeeds, call formats_unload(). */
bool formats_load(const char *path, Reading *reading, Buffer *text, Error *error);
void formats_unload(Reading *reading, Buffer *text);

/* Of a Reading that has its text. On failure there is nothing to free. */
bool formats_read(Reading *reading, Document *document, Error *error);
/* Of a file, a folder, a model in the Hub's cache, or an example. `reading` has only its settings,
 * and perhaps `progress` and `open_job`. */
bool formats_read_path(const char *path, Reading reading, Document *document, Error *error);

#endif
