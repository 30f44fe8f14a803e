#include "base/string_list.h"

#include "base/alloc.h"

#include <string.h>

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
