#include "read/profiler/trace_text.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    int depth;
    bool bare, found;
} Probe;

/* Stops at "traceEvents" in an object, or at "ph" in the first item of an array. */
static bool look(void *context, JsonType type, const char *text, size_t length, Error *error)
{
    (void)error;
    Probe *probe = context;
    probe->bare |= !probe->depth && type == JSON_ARRAY;
    probe->depth += (type == JSON_ARRAY || type == JSON_OBJECT) - (type == JSON_END);
    const char *key = probe->bare ? "ph" : "traceEvents";
    probe->found = type == JSON_KEY && probe->depth == 1 + probe->bare && length == strlen(key) &&
                   memcmp(text, key, length) == 0;
    return !probe->found;
}

static bool has_key(const char *text, const char *quoted_key)
{
    for (const char *at = text; (at = strstr(at, quoted_key)); at++)
        if (*text_skip_space(at + strlen(quoted_key)) == ':')
            return true;
    return false;
}

/* Tries the JSON at *at a line at a time, and leaves *at in the last line that it looked at. */
static bool starts_trace(const char **at)
{
    Probe probe = {0};
    JsonStream *stream = json_stream_new(look, &probe);
    for (size_t used; **at; *at += used) {
        size_t length = strcspn(*at + 1, "\r\n") + 1;
        if (!json_stream_feed(stream, *at, length, &used, NULL) || json_stream_done(stream))
            break;
    }
    json_stream_free(stream);
    return probe.found;
}

const char *trace_find(const char *text)
{
    bool keyed = has_key(text, "\"traceEvents\"");
    if (!keyed && !has_key(text, "\"ph\""))
        return NULL;
    const char *first_object = NULL;
    for (const char *at = text_skip_space(text); *at;) {
        const char *start = at;
        if ((*start == '{' || *start == '[') && starts_trace(&at))
            return start;
        if (*start == '{' && !first_object)
            first_object = start;
        if (at == start)
            at += strcspn(at, "\r\n");
        at = text_skip_space(at);
    }
    return keyed ? first_object : NULL; /* damaged, which reading it will show */
}

/* What follows the trace: where it has got to, and whether this line has been counted. */
typedef struct {
    long line;
    bool counted;
} Tail;

static void skip_tail(Reading *reading, Tail *tail, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        tail->line += bytes[i] == '\n';
        if (!tail->counted && !isspace((unsigned char)bytes[i]) &&
            reading->skipped_lines < 1 << 30 && !reading->skipped_lines++)
            reading->first_skipped_line = tail->line;
        tail->counted = bytes[i] != '\n' && (tail->counted || !isspace((unsigned char)bytes[i]));
    }
}

static bool stream_all(Reading *reading, JsonStream *stream, Buffer *block, Error *error)
{
    const char *bytes = trace_find(reading->text);
    reading_skip(reading, reading->text, bytes);
    long lines_before = text_line_of(reading->text, bytes) - 1;
    Tail tail = {0};
    for (size_t length = strlen(bytes), used = 0;; used = 0) {
        if (!json_stream_done(stream)) {
            if (!json_stream_feed(stream, bytes, length, &used, error))
                return fail_at(error, "%s:%ld", reading->name,
                               lines_before + json_stream_line(stream));
            tail.line = lines_before + json_stream_line(stream);
        }
        skip_tail(reading, &tail, bytes + used, length - used);
        if (!reading->rest || source_ended(reading->rest))
            break;
        if (!progress_report(reading->progress, "reading the trace",
                             source_fraction(reading->rest)))
            return fail(error, "%s: cancelled", reading->name);
        buffer_clear(block);
        if (!source_read(reading->rest, block, error))
            return false;
        bytes = block->data;
        length = block->length;
    }
    return json_stream_done(stream) ||
           fail(error, "%s:%ld: the trace is truncated", reading->name, tail.line);
}

bool trace_stream(Reading *reading, JsonHandler *handler, void *context, Error *error)
{
    JsonStream *stream = json_stream_new(handler, context);
    Buffer block = {0};
    bool ok = stream_all(reading, stream, &block, error);
    buffer_free(&block);
    json_stream_free(stream);
    return ok;
}
