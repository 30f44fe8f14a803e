/* Strings, which are UTF-8 throughout. A function that returns `char *` gives the caller a copy. */
#ifndef STAGECUT_TEXT_H
#define STAGECUT_TEXT_H

#include "base/buffer.h"
#include "base/string_list.h"

#include <stdint.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD };

/* NULL gives NULL. */
char *text_copy(const char *text);
char *text_slice(const char *text, size_t length);
char *text_trimmed(const char *text, size_t length);
char *text_format(const char *format, ...) PRINTF_LIKE(1);
/* The pieces of `text` between any of `separators`, trimmed; empty ones are left out. */
Strings strings_split(const char *text, const char *separators);
/* Frees *slot and puts a copy of `text` there. */
void text_replace(char **slot, const char *text);

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
const char *text_skip_space(const char *text);
/* The number, from 1, of the line of `text` in which `at` lies. */
int text_line_of(const char *text, const char *at);
/* "" for 1, else "s". */
const char *text_plural(double count);

/* Takes one character from *text. A malformed byte gives REPLACEMENT_CHARACTER. */
uint32_t text_next(const char **text);
void text_put(Buffer *buffer, uint32_t character);
/* Whether a terminal would act on this character, or reorder its neighbours. */
bool text_is_control(uint32_t character);
/* One harmless line: white space becomes spaces, and other controls become '?'. */
char *text_printable(const char *text);

/* Fails with "unknown WHAT 'WORD'" and the nearest candidate or, if they are few, all of them. */
void text_unknown(Error *error, Status status, const char *what, const char *word,
                  const Strings *candidates);

#endif
