#include "read/reader.h"

#include "base/text.h"

#include <string.h>

void reading_skip(Reading *reading, const char *from, const char *to)
{
    while (from < to && (from = text_skip_space(from)) < to) {
        if (!reading->skipped_lines++ || from < reading->first_skipped)
            reading->first_skipped = from;
        const char *end = memchr(from, '\n', to - from);
        from = end ? end : to;
    }
}

void reading_keep_only(Reading *reading, const char *from, const char *to)
{
    reading_skip(reading, reading->text, from);
    reading_skip(reading, to, to + strlen(to));
}

void reading_report_skipped(const Reading *reading, Strings *warnings)
{
    if (reading->skipped_lines)
        strings_add(warnings, "skipped %d line%s of other text, from line %ld",
                    reading->skipped_lines, text_plural(reading->skipped_lines),
                    reading->first_skipped ? text_line_of(reading->text, reading->first_skipped)
                                           : reading->first_skipped_line);
}

const char *reading_find_json(const char *text, const char *quoted_key)
{
    const char *key = strstr(text, quoted_key), *found = NULL;
    long least_indent = 0;
    /* A log line may be a JSON object too: take the last of the least indented before the key. */
    for (const char *line = text; key && line < key; line += strcspn(line, "\n") + 1) {
        const char *start = line + strspn(line, " \t");
        if (*start == '{' && *text_skip_space(start + 1) == '"' &&
            (!found || start - line < least_indent || start == line)) {
            found = start;
            least_indent = start - line;
        }
    }
    return found;
}
