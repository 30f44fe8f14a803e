/* A growing string. It starts as {0} and owns its memory. */
#ifndef STAGECUT_BUFFER_H
#define STAGECUT_BUFFER_H

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>

typedef struct {
    char *data; /* NUL-terminated, or NULL while nothing has been added */
    size_t length, capacity;
} Buffer;

void buffer_add(Buffer *buffer, const char *bytes, size_t length);
void buffer_puts(Buffer *buffer, const char *text);
void buffer_putc(Buffer *buffer, char c);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Never NULL. */
const char *buffer_text(const Buffer *buffer);
/* Hands the string to the caller and leaves the buffer empty. */
char *buffer_take(Buffer *buffer);
void buffer_clear(Buffer *buffer);
void buffer_free(Buffer *buffer);
/* What a buffer would hold of it. The caller frees it. */
char *text_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#endif
