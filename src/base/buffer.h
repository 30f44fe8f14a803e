/* A growing string, and a list of strings. Both start as {0} and own their memory. */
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

typedef struct {
    char **items;
    int count;
} Strings;

void strings_add(Strings *strings, const char *format, ...) PRINTF_LIKE(2);
/* Unless it is there already. */
void strings_add_once(Strings *strings, const char *format, ...) PRINTF_LIKE(2);
/* Its index, or -1. */
int strings_find(const Strings *strings, const char *text);
void strings_remove(Strings *strings, int index);
void strings_add_all(Strings *strings, const Strings *more);
/* The caller frees the result. */
char *strings_join(const Strings *strings, const char *separator);
void strings_free(Strings *strings);

#endif
