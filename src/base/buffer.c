#include "base/buffer.h"

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

static char *make_room(Buffer *buffer, size_t more)
{
    if (!buffer->data || buffer->length + more >= buffer->capacity) {
        buffer->capacity = MAX(2 * buffer->capacity, buffer->length + more + 1);
        buffer->data = alloc_resize(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->length;
}

void buffer_add(Buffer *buffer, const char *bytes, size_t length)
{
    char *end = make_room(buffer, length);
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

void buffer_puts(Buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_putc(Buffer *buffer, char c)
{
    char *end = make_room(buffer, 1);
    end[0] = c;
    end[1] = '\0';
    buffer->length++;
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
{
    char brief[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, arguments);
    if (length < (int)sizeof brief) {
        buffer_add(buffer, brief, MAX(length, 0));
    } else {
        vsnprintf(make_room(buffer, length), (size_t)length + 1, format, again);
        buffer->length += length;
    }
    va_end(again);
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(const Buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(Buffer *buffer)
{
    char *text = buffer->data ? buffer->data : NEW(char, 1);
    *buffer = (Buffer){0};
    return text;
}

void buffer_clear(Buffer *buffer)
{
    buffer->length = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void buffer_free(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}

char *text_vformat(const char *format, va_list arguments)
{
    if (strcmp(format, "%s") == 0) { /* as most calls are, and printf() is slow */
        const char *text = va_arg(arguments, const char *);
        return text ? COPY(text, strlen(text) + 1) : NULL;
    }
    Buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    return buffer_take(&text);
}

void strings_add(Strings *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    APPEND(strings->items, strings->count, text_vformat(format, arguments));
    va_end(arguments);
}

void strings_add_once(Strings *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (strings_find(strings, text) < 0)
        APPEND(strings->items, strings->count, text);
    else
        free(text);
}

void strings_remove(Strings *strings, int index)
{
    free(strings->items[index]);
    strings->count--;
    memmove(strings->items + index, strings->items + index + 1,
            (strings->count - index) * sizeof(char *));
}

int strings_find(const Strings *strings, const char *text)
{
    int i = strings->count - 1;
    while (i >= 0 && (!text || strcmp(strings->items[i], text) != 0))
        i--;
    return i;
}

void strings_add_all(Strings *strings, const Strings *more)
{
    for (int i = 0; i < more->count; i++)
        strings_add(strings, "%s", more->items[i]);
}

char *strings_join(const Strings *strings, const char *separator)
{
    Buffer text = {0};
    for (int i = 0; i < strings->count; i++)
        buffer_printf(&text, "%s%s", i ? separator : "", strings->items[i]);
    return buffer_take(&text);
}

void strings_free(Strings *strings)
{
    for (int i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (Strings){0};
}
