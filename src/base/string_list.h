/* A list of strings. It starts as {0} and owns its memory. */
#ifndef STAGECUT_STRING_LIST_H
#define STAGECUT_STRING_LIST_H

#include "base/buffer.h"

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
