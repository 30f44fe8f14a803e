/* A trace's JSON amid other text, such as log lines, which may be JSON themselves. */
#ifndef STAGECUT_PROFILER_TRACE_TEXT_H
#define STAGECUT_PROFILER_TRACE_TEXT_H

#include "base/json_stream.h"
#include "read/reader.h"

/* Where the trace in `text` begins, or NULL. `text` may be just the head of a file. */
const char *trace_find(const char *text);
/* Streams it from reading->text and then reading->rest, reporting progress and skipped text. */
bool trace_stream(Reading *reading, JsonHandler *handler, void *context, Error *error);

#endif
