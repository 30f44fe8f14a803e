#include "base/json_writer.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { LEVELS_WITH_LINES = 2 };

static void quote(Buffer *out, const char *text)
{
    buffer_putc(out, '"');
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= 0x20 && text[plain] < 0x7F && text[plain] != '"' &&
               text[plain] != '\\')
            plain++;
        buffer_add(out, text, plain);
        text += plain;
        if (!*text)
            break;
        uint32_t c = text_next(&text);
        if (c == '"' || c == '\\')
            buffer_printf(out, "\\%c", (char)c);
        else if (c == '\n')
            buffer_puts(out, "\\n");
        else if (c >= 0x10000)
            buffer_printf(out, "\\u%04x\\u%04x", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
        else
            buffer_printf(out, "\\u%04x", c);
    }
    buffer_putc(out, '"');
}

static void begin_item(JsonWriter *writer, const char *key)
{
    if (writer->has_items)
        buffer_putc(writer->out, ',');
    if (writer->depth > 0 && writer->depth <= LEVELS_WITH_LINES)
        buffer_printf(writer->out, "\n%*s", 2 * writer->depth, "");
    else if (writer->has_items)
        buffer_putc(writer->out, ' ');
    if (key) {
        quote(writer->out, key);
        buffer_puts(writer->out, ": ");
    }
    writer->has_items = true;
}

static void open_with(JsonWriter *writer, const char *key, char bracket)
{
    begin_item(writer, key);
    buffer_putc(writer->out, bracket);
    writer->depth++;
    writer->has_items = false;
}

static void close_with(JsonWriter *writer, char bracket)
{
    if (writer->depth-- <= LEVELS_WITH_LINES && writer->has_items)
        buffer_printf(writer->out, "\n%*s", 2 * writer->depth, "");
    buffer_putc(writer->out, bracket);
    if (!writer->depth)
        buffer_putc(writer->out, '\n');
    writer->has_items = true;
}

void json_open_object(JsonWriter *writer, const char *key)
{
    open_with(writer, key, '{');
}

void json_close_object(JsonWriter *writer)
{
    close_with(writer, '}');
}

void json_open_array(JsonWriter *writer, const char *key)
{
    open_with(writer, key, '[');
}

void json_close_array(JsonWriter *writer)
{
    close_with(writer, ']');
}

void json_put_string(JsonWriter *writer, const char *key, const char *value)
{
    begin_item(writer, key);
    if (value)
        quote(writer->out, value);
    else
        buffer_puts(writer->out, "null");
}

/* Finding a number's digits is most of a writer's time, and like layers and their parts repeat. */
static const char *digits_of(JsonWriter *writer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    RecentNumber *recent = &writer->recent[bits % COUNT_OF(writer->recent)];
    if (!*recent->digits.text || recent->value != value)
        *recent = (RecentNumber){value, format_exact(value)};
    return recent->digits.text;
}

void json_put_number(JsonWriter *writer, const char *key, double value)
{
    begin_item(writer, key);
    buffer_puts(writer->out, isfinite(value) ? digits_of(writer, value) : "null");
}

void json_put_flag(JsonWriter *writer, const char *key, bool value)
{
    begin_item(writer, key);
    buffer_puts(writer->out, value ? "true" : "false");
}

void json_put_strings(JsonWriter *writer, const char *key, const Strings *values)
{
    json_open_array(writer, key);
    for (int i = 0; i < values->count; i++)
        json_put_string(writer, NULL, values->items[i]);
    json_close_array(writer);
}
