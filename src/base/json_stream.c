#include "base/json_stream.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <yajl/yajl_parse.h>

struct JsonStream {
    yajl_handle parser;
    JsonHandler *handler;
    void *context;
    Error *error;
    int depth;
    long line;
    size_t idle_bytes; /* fed since the last event */
    bool done, in_string, escaped;
    const char *owed; /* the rest of a NaN or Infinity whose first letter has been replaced */
};

static int emit(void *context, JsonType type, const void *text, size_t length)
{
    JsonStream *stream = context;
    stream->idle_bytes = 0;
    if ((type == JSON_ARRAY || type == JSON_OBJECT) && ++stream->depth > JSON_MAX_DEPTH)
        return fail(stream->error, "JSON nested deeper than %d levels", JSON_MAX_DEPTH);
    if (type == JSON_END)
        stream->done = --stream->depth == 0;
    return stream->handler(stream->context, type, text, length, stream->error);
}

static int on_null(void *context)
{
    return emit(context, JSON_NULL, "", 0);
}

static int on_boolean(void *context, int value)
{
    return emit(context, value ? JSON_TRUE : JSON_FALSE, "", 0);
}

static int on_number(void *context, const char *text, size_t length)
{
    return emit(context, JSON_NUMBER, text, length);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return emit(context, JSON_STRING, text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    return emit(context, JSON_KEY, text, length);
}

static int on_object(void *context)
{
    return emit(context, JSON_OBJECT, "", 0);
}

static int on_array(void *context)
{
    return emit(context, JSON_ARRAY, "", 0);
}

static int on_end(void *context)
{
    return emit(context, JSON_END, "", 0);
}

JsonStream *json_stream_new(JsonHandler *handler, void *context)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_end};
    JsonStream *stream = NEW(JsonStream, 1);
    *stream = (JsonStream){.handler = handler, .context = context, .line = 1, .owed = ""};
    stream->parser = yajl_alloc(&callbacks, NULL, stream);
    yajl_config(stream->parser, yajl_allow_trailing_garbage, 1);
    yajl_config(stream->parser, yajl_dont_validate_strings, 1);
    return stream;
}

static bool parse(JsonStream *stream, const char *bytes, size_t length, size_t *used)
{
    yajl_status status = yajl_parse(stream->parser, (const unsigned char *)bytes, length);
    *used = status == yajl_status_ok && !stream->done
                ? length
                : MIN(length, yajl_get_bytes_consumed(stream->parser));
    for (const char *at = bytes; (at = memchr(at, '\n', bytes + *used - at)); at++)
        stream->line++;
    if (status != yajl_status_error)
        return status == yajl_status_ok;
    unsigned char *cause = yajl_get_error(stream->parser, 0, NULL, 0);
    error_set(stream->error, STATUS_BAD_INPUT, "bad JSON: %.*s", (int)strcspn((char *)cause, ".\n"),
              (char *)cause);
    yajl_free_error(stream->parser, cause);
    return false;
}

/* How many bytes come before the first N or I that is outside a string. */
static size_t span_of_standard_json(JsonStream *stream, const char *bytes, size_t length)
{
    bool in_string = stream->in_string;
    size_t i = stream->escaped;
    for (; i < length; i++) {
        char c = bytes[i];
        if (c == '"')
            in_string = !in_string;
        else if (c == '\\')
            i++;
        else if ((c == 'N' || c == 'I') && !in_string)
            break;
    }
    stream->in_string = in_string;
    stream->escaped = i > length;
    return MIN(i, length);
}

bool json_stream_feed(JsonStream *stream, const char *bytes, size_t length, size_t *used,
                      Error *error)
{
    /* yajl keeps an unfinished token, and scans all of it again at each call. */
    if (stream->idle_bytes > JSON_MAX_TOKEN_MB * 1000000)
        return fail(error, "a JSON value longer than %d MB", JSON_MAX_TOKEN_MB);
    stream->idle_bytes += length;
    stream->error = error;
    for (*used = 0; *used < length && !stream->done;) {
        if (*stream->owed) {
            if (bytes[(*used)++] != *stream->owed++)
                return fail(error, "bad JSON: a word outside quotes");
            continue;
        }
        size_t taken, span = span_of_standard_json(stream, bytes + *used, length - *used);
        if (span && !parse(stream, bytes + *used, span, &taken))
            return false;
        *used += span ? taken : 0;
        if (stream->done || *used == length)
            break;
        bool nan = bytes[(*used)++] == 'N';
        const char *standard = nan ? "null" : "1e999";
        stream->owed = nan ? "aN" : "nfinity";
        if (!parse(stream, standard, strlen(standard), &taken))
            return false;
    }
    return true;
}

bool json_stream_done(const JsonStream *stream)
{
    return stream->done;
}

long json_stream_line(const JsonStream *stream)
{
    return stream->line;
}

void json_stream_free(JsonStream *stream)
{
    yajl_free(stream->parser);
    free(stream);
}

/* Up to 2^53 the digits are exact, and so one division rounds as strtod() does. */
double json_digits_value(const char *text, size_t length)
{
    uint64_t whole = 0;
    double divisor = 0; /* until the point */
    size_t i = 0;
    for (; i < MIN(length, 18) && (isdigit((unsigned char)text[i]) || text[i] == '.'); i++) {
        divisor = text[i] == '.' ? 1 : 10 * divisor;
        whole = text[i] == '.' ? whole : 10 * whole + (text[i] - '0');
    }
    if (i == length && whole <= (uint64_t)1 << 53)
        return (double)whole / MAX(divisor, 1);
    char *digits = text_slice(text, length);
    double value = strtod(digits, NULL);
    free(digits);
    return value;
}
