/* JSON as a stream of events, in constant memory. yajl stays behind this file. Python's NaN reads
 * as null and its Infinity as an infinite number. */
#ifndef STAGECUT_JSON_STREAM_H
#define STAGECUT_JSON_STREAM_H

#include "base/error.h"

#include <stddef.h>

enum { JSON_MAX_DEPTH = 200, JSON_MAX_TOKEN_MB = 16 };

typedef enum {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
    JSON_KEY, /* events only */
    JSON_END, /* events only: of an array or an object */
} JsonType;

/* `text` is not NUL-terminated; a number comes as its digits. To stop, fail. */
typedef bool JsonHandler(void *context, JsonType type, const char *text, size_t length,
                         Error *error);

typedef struct JsonStream JsonStream;

JsonStream *json_stream_new(JsonHandler *handler, void *context);
/* Parses up to the end of the first value; *used is how many of these bytes that took. */
bool json_stream_feed(JsonStream *stream, const char *bytes, size_t length, size_t *used,
                      Error *error);
/* Whether the outermost array or object has closed. */
bool json_stream_done(const JsonStream *stream);
/* The line reached, from 1. After a failure, the line of the fault. */
long json_stream_line(const JsonStream *stream);
void json_stream_free(JsonStream *stream);

double json_digits_value(const char *text, size_t length);

#endif
