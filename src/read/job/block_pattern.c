#include "read/job/block_pattern.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_MARKS = 4096, MOST_DEPTH = 16 };

/* A sum of lists and of sums in brackets, each perhaps repeated. Commas and spaces only part items.
 */
static bool expand_sum(const char **at, Buffer *marks, int depth)
{
    for (*at += strspn(*at, "+, "); **at && !strchr("])", **at); *at += strspn(*at, "+, ")) {
        size_t start = marks->length;
        char opening = *(*at)++;
        if (opening == '0' || opening == '1')
            buffer_putc(marks, opening);
        else if (!strchr("[(", opening) || depth == MOST_DEPTH ||
                 !expand_sum(at, marks, depth + 1) || *(*at)++ != (opening == '[' ? ']' : ')'))
            return false;
        while (*(*at = text_skip_space(*at)) == '*') {
            char *end, *unit = text_copy(buffer_text(marks) + start);
            for (long count = strtol(*at + 1, &end, 10);
                 count > 1 && *unit && marks->length <= MOST_MARKS; count--)
                buffer_puts(marks, unit);
            free(unit);
            *at = end;
        }
        if (marks->length > MOST_MARKS)
            return false;
    }
    return true;
}

bool block_pattern_expand(const char *text, Buffer *marks, Error *error)
{
    const char *at = text;
    return !text[strspn(text, "0123456789")] || (expand_sum(&at, marks, 0) && !*at) ||
           fail(error, "'%.60s' is no list of up to %d zeros and ones", text, MOST_MARKS);
}
