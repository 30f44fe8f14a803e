#include "base/wrap.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>
#include <wchar.h>

int text_columns(uint32_t character)
{
    int columns = character < 0x80 || text_is_control(character) ? 1 : wcwidth((wchar_t)character);
    return columns < 0 ? 1 : columns;
}

int text_fit(const char *text, int width, bool at_words)
{
    const char *at = text, *space = NULL;
    for (int used = 0; *at && *at != '\n';) {
        const char *next = at;
        int more = text_columns(text_next(&next));
        if (*at == ' ' && at > text)
            space = at;
        if ((used += more) > width && at > text)
            return (int)((at_words && space ? space : at) - text);
        at = next;
    }
    return (int)(at - text);
}

/* A continuation lines up with the last column of the line: what follows its last wide gap. */
static int hanging_indent(const char *line, int length, int width)
{
    int indent = 0;
    for (int i = 2; i < MIN(length, width / 2); i++)
        if (line[i] != ' ' && line[i - 1] == ' ' && line[i - 2] == ' ')
            indent = i;
    return indent;
}

Strings text_wrap(const char *text, int width, bool verbatim)
{
    Strings lines = {0};
    for (int indent = 0, hang = 0; *text;) {
        int length = text_fit(text, width - indent, !verbatim);
        if (!indent && !verbatim)
            hang = hanging_indent(text, length, width);
        strings_add(&lines, "%*s%.*s", indent, "", length, text);
        text += length;
        indent = *text == '\n' ? 0 : hang;
        text += *text == '\n' ? 1 : verbatim ? 0 : strspn(text, " ");
    }
    return lines;
}
