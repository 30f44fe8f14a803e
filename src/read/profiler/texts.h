/* Numbers strings: each distinct one is kept once. It starts as {0}. */
#ifndef STAGECUT_PROFILER_TEXTS_H
#define STAGECUT_PROFILER_TEXTS_H

#include "base/names.h"
#include "base/string_list.h"

typedef struct {
    Strings all;
    Names index;
} Texts;

/* Its index in `all`, where a copy is added if it is new. */
int texts_add(Texts *texts, const char *text);
void texts_free(Texts *texts);

#endif
