/* Text in the columns of a terminal, as wide as the locale has its characters. */
#ifndef STAGECUT_WRAP_H
#define STAGECUT_WRAP_H

#include "base/string_list.h"

#include <stdint.h>

/* One that cannot be shown takes 1, for its stand-in. */
int text_columns(uint32_t character);
/* How many bytes of `text` make a line of at most `width` columns, broken at a space if
 * `at_words`. */
int text_fit(const char *text, int width, bool at_words);
/* Broken between words, with a hanging indent; or, if `verbatim`, exactly at the edge. */
Strings text_wrap(const char *text, int width, bool verbatim);

#endif
