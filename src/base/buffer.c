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
