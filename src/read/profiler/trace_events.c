#include "read/profiler/trace_events.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/profiler/trace_text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MOST_EVENTS = 500000000, MOST_THREADS = 1 << 22, MOST_DEVICES = 1024 };
/* Later operands of an op with thousands tell nothing more. */
enum { MOST_TEXT_BYTES = 400 };

typedef enum {
    KEY_OTHER,
    KEY_PHASE,
    KEY_CATEGORY,
    KEY_NAME,
    KEY_PROCESS,
    KEY_THREAD,
    KEY_START,
    KEY_DURATION,
    KEY_ARGS,
    KEY_DIMS,
    KEY_TYPES,
    KEY_SEQUENCE,
    KEY_CORRELATION,
    KEY_DEVICE,
    KEY_EVENTS,
    KEY_DEVICES,
} Key;

#define KEY(text, key)                                                                             \
    {                                                                                              \
        text, sizeof(text) - 1, key                                                                \
    }
static const struct {
    const char *text;
    size_t length;
    Key key;
} keys[] = {
    KEY("ph", KEY_PHASE),
    KEY("cat", KEY_CATEGORY),
    KEY("name", KEY_NAME),
    KEY("pid", KEY_PROCESS),
    KEY("tid", KEY_THREAD),
    KEY("ts", KEY_START),
    KEY("dur", KEY_DURATION),
    KEY("args", KEY_ARGS),
    KEY("Input Dims", KEY_DIMS),
    KEY("Input dims", KEY_DIMS),
    KEY("Input type", KEY_TYPES),
    KEY("Sequence number", KEY_SEQUENCE),
    KEY("correlation", KEY_CORRELATION),
    KEY("device", KEY_DEVICE),
    KEY("traceEvents", KEY_EVENTS),
    KEY("deviceProperties", KEY_DEVICES),
};

typedef struct {
    Trace *trace;
    Texts threads;
    Label maker; /* of an accelerator whose events have categories of their own */
    Strings devices;
    double kernel_device; /* NAN until a kernel tells */
    int depth, event_depth;
    Key section, field, argument; /* the last key of the file, of an event and of its args */
    /* The event being read. */
    TraceEvent event;
    bool complete;
    double device;
    Buffer category, name, process, thread, dims;
} EventParser;

static Key key_of(const char *text, size_t length)
{
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].length == length && keys[i].text[0] == text[0] &&
            memcmp(keys[i].text, text, length) == 0)
            return keys[i].key;
    return KEY_OTHER;
}

/* MTIA gives its copies and waits the category of its kernels. */
static bool is_kernel(const char *category, const char *name)
{
    if (text_equal(category, "mtia_ccp_events"))
        return !text_starts(name, "dma_") && !text_starts(name, "event_");
    return strcasecmp(category, "kernel") == 0 || text_equal(category, "hpu_op");
}

/* False for what takes no part in any layer's time: copies, Python's frames, the GPU's annotations.
 */
static bool classify(const EventParser *parser, EventKind *kind)
{
    const char *category = buffer_text(&parser->category);
    if (!*category && text_equal(parser->process.data, "CUDA functions"))
        *kind = EVENT_DEVICE_OP;
    else if (!*category || text_equal(category, "cpu_op") || text_equal(category, "Operator"))
        *kind = EVENT_OP;
    else if (text_equal(category, "user_annotation") ||
             (text_equal(category, "python_function") &&
              text_starts(buffer_text(&parser->name), MODULE_PREFIX)))
        *kind = EVENT_SCOPE;
    else if (is_kernel(category, buffer_text(&parser->name)))
        *kind = EVENT_KERNEL;
    else if (strcasestr(category, "runtime") || text_ends(category, "_driver"))
        *kind = EVENT_LAUNCH;
    else
        return false;
    return true;
}

/* As in "mtia_runtime" and "hpu_op". ROCm's events have CUDA's categories. */
static void note_maker(EventParser *parser)
{
    const char *category = buffer_text(&parser->category), *end = strchr(category, '_');
    if (end && !*parser->maker.text && !text_starts(category, "cuda"))
        parser->maker = label_of("%.*s", (int)(end - category), category);
}

static bool finish_event(EventParser *parser, Error *error)
{
    Trace *trace = parser->trace;
    TraceEvent *event = &parser->event;
    EventKind kind;
    if (!parser->complete || !classify(parser, &kind))
        return true;
    const char *name = buffer_text(&parser->name);
    if (!(fabs(event->start_us) < 1e19))
        return fail(error, "the event '%.60s' has no finite ts", name);
    if (!(event->us < 1e15))
        return fail(error, "the event '%.60s' has no finite dur", name);
    event->us = MAX(event->us, 0); /* -1 marks one that had not ended */
    buffer_putc(&parser->thread, ' ');
    buffer_puts(&parser->thread, buffer_text(&parser->process));
    int thread = texts_add(&parser->threads, parser->thread.data);
    if (thread >= MOST_THREADS || trace->event_count >= MOST_EVENTS)
        return fail(error, "more than %d events or %d threads", MOST_EVENTS, MOST_THREADS);
    if (thread == trace->thread_count)
        APPEND(trace->process_of, trace->thread_count,
               texts_add(&trace->processes, buffer_text(&parser->process)));
    if (kind == EVENT_KERNEL || kind == EVENT_LAUNCH)
        note_maker(parser);
    event->thread = thread;
    event->kind = kind;
    event->name = texts_add(&trace->texts, name);
    event->shapes = parser->dims.length ? texts_add(&trace->texts, parser->dims.data) : -1;
    if (kind == EVENT_KERNEL && isnan(parser->kernel_device))
        parser->kernel_device = parser->device;
    APPEND(trace->events, trace->event_count, *event);
    return true;
}

static void start_event(EventParser *parser)
{
    parser->event = (TraceEvent){.start_us = NAN, .us = NAN};
    parser->complete = false;
    parser->device = NAN;
    Buffer *texts[] = {&parser->category, &parser->name, &parser->process, &parser->thread,
                       &parser->dims};
    for (int i = 0; i < COUNT_OF(texts); i++)
        buffer_clear(texts[i]);
}

static void take_type(TraceEvent *event, const char *text, size_t length)
{
    static const struct {
        const char *name;
        unsigned bytes, integral;
    } types[] = {
        {"float", 4},       {"c10::BFloat16", 2},       {"c10::Half", 2},        {"double", 8},
        {"c10::Float8", 1}, {"long", 8, true},          {"int", 4, true},        {"bool", 1, true},
        {"short", 2, true}, {"unsigned char", 1, true}, {"signed char", 1, true}};
    for (int i = 0; i < COUNT_OF(types) && (!event->element_bytes || event->integral); i++) {
        size_t known = strlen(types[i].name);
        if (length >= known && memcmp(text, types[i].name, known) == 0 &&
            (!event->element_bytes || !types[i].integral)) {
            event->element_bytes = types[i].bytes;
            event->integral = types[i].integral;
        }
    }
}

/* Writes the dimensions as a table shows them. */
static void take_dim(Buffer *dims, JsonType type, const char *text, size_t length)
{
    if (dims->length > MOST_TEXT_BYTES)
        return;
    if (type != JSON_END && dims->length && dims->data[dims->length - 1] != '[')
        buffer_add(dims, ", ", 2);
    const char *point = memchr(text, '.', length); /* some tools write 64.0, or "64" */
    if (type == JSON_NUMBER || type == JSON_STRING)
        buffer_add(dims, text, MIN(point ? (size_t)(point - text) : length, 20));
    else if (type == JSON_ARRAY || type == JSON_END)
        buffer_putc(dims, type == JSON_END ? ']' : '[');
}

static double number_of(JsonType type, const char *text, size_t length)
{
    bool quoted = type == JSON_STRING && length && isdigit((unsigned char)*text);
    return type == JSON_NUMBER || quoted ? json_digits_value(text, length) : NAN;
}

static void take_argument(EventParser *parser, JsonType type, const char *text, size_t length)
{
    if (parser->argument == KEY_DIMS) {
        take_dim(&parser->dims, type, text, length);
    } else if (parser->argument == KEY_TYPES && type == JSON_STRING) {
        take_type(&parser->event, text, length);
    } else if (parser->argument == KEY_DEVICE) {
        parser->device = number_of(type, text, length);
    } else if (parser->argument == KEY_SEQUENCE || parser->argument == KEY_CORRELATION) {
        double id = number_of(type, text, length);
        if (id >= 0 && id < 1e18)
            parser->event.link = 1 + (uint32_t)((uint64_t)id % UINT32_MAX);
    }
}

static void take_field(EventParser *parser, JsonType type, const char *text, size_t length)
{
    Buffer *texts[] = {[KEY_CATEGORY] = &parser->category,
                       [KEY_NAME] = &parser->name,
                       [KEY_PROCESS] = &parser->process,
                       [KEY_THREAD] = &parser->thread};
    if (parser->field == KEY_PHASE)
        parser->complete = length == 1 && *text == 'X';
    else if (parser->field == KEY_START)
        parser->event.start_us = number_of(type, text, length);
    else if (parser->field == KEY_DURATION)
        parser->event.us = number_of(type, text, length);
    else if (parser->field >= KEY_CATEGORY && parser->field <= KEY_THREAD)
        buffer_add(texts[parser->field], text, MIN(length, MOST_TEXT_BYTES));
}

static void take_key(EventParser *parser, int depth, const char *text, size_t length)
{
    if (depth == 1) {
        parser->section = key_of(text, length);
    } else if (depth == parser->event_depth) {
        parser->field = key_of(text, length);
        parser->argument = KEY_OTHER;
    } else if (depth == parser->event_depth + 1 && parser->field == KEY_ARGS) {
        parser->argument = key_of(text, length);
    }
}

static bool handle(void *context, JsonType type, const char *text, size_t length, Error *error)
{
    EventParser *parser = context;
    parser->depth -= type == JSON_END;
    int depth = parser->depth; /* of the arrays and objects around this */
    parser->depth += type == JSON_ARRAY || type == JSON_OBJECT;
    if (type == JSON_KEY) {
        take_key(parser, depth, text, length);
    } else if (depth == 0) {
        parser->event_depth = type == JSON_ARRAY ? 2 : 3;
        parser->section = type == JSON_ARRAY ? KEY_EVENTS : KEY_OTHER;
    } else if (parser->section != KEY_EVENTS) {
        if (parser->section == KEY_DEVICES && depth == 3 && parser->field == KEY_NAME &&
            type == JSON_STRING && parser->devices.count < MOST_DEVICES)
            strings_add(&parser->devices, "%.*s", (int)MIN(length, MOST_TEXT_BYTES), text);
    } else if (depth > parser->event_depth) {
        take_argument(parser, type, text, length);
    } else if (depth == parser->event_depth) {
        take_field(parser, type, text, length);
    } else if (depth == parser->event_depth - 1) {
        if (type == JSON_END)
            return finish_event(parser, error);
        start_event(parser);
    }
    return true;
}

bool trace_read(Reading *reading, Trace *trace, Error *error)
{
    *trace = (Trace){0};
    EventParser parser = {trace, .kernel_device = NAN};
    bool ok = trace_stream(reading, handle, &parser, error);
    bool listed = parser.kernel_device >= 0 && parser.kernel_device < parser.devices.count;
    if (parser.devices.count)
        trace->device = text_copy(parser.devices.items[listed ? (int)parser.kernel_device : 0]);
    else if (*parser.maker.text)
        trace->device = text_copy(parser.maker.text);

    Buffer *texts[] = {&parser.category, &parser.name, &parser.process, &parser.thread,
                       &parser.dims};
    for (int i = 0; i < COUNT_OF(texts); i++)
        buffer_free(texts[i]);
    texts_free(&parser.threads);
    strings_free(&parser.devices);
    return ok;
}

void trace_free(Trace *trace)
{
    free(trace->events);
    texts_free(&trace->texts);
    free(trace->device);
    texts_free(&trace->processes);
    free(trace->process_of);
}
