/* Finds a trace among log lines, which may be JSON themselves. */
#include "read/profiler/trace_events.h"

#include "base/json_stream.h"
#include "base/text.h"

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
