#include "base/text.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

char *text_slice(const char *text, size_t length)
{
    return memcpy(NEW(char, length + 1), text, length);
}

char *text_copy(const char *text)
{
    return text ? text_slice(text, strlen(text)) : NULL;
}

char *text_trimmed(const char *text, size_t length)
{
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    while (length && isspace((unsigned char)*text))
        text++, length--;
    return text_slice(text, length);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void text_replace(char **slot, const char *text)
{
    char *copy = text_copy(text);
    free(*slot);
    *slot = copy;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

int text_line_of(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

const char *text_plural(double count)
{
    return count == 1 ? "" : "s";
}

uint32_t text_next(const char **text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4)
        return REPLACEMENT_CHARACTER;
    int more = bytes[0] >= 0xF0 ? 3 : bytes[0] >= 0xE0 ? 2 : 1;
    uint32_t character = bytes[0] & (0x3F >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3F);
    }
    if (character < least[more] || character > 0x10FFFF || (character & ~0x7FFu) == 0xD800)
        return REPLACEMENT_CHARACTER;
    *text += more;
    return character;
}

void text_put(Buffer *buffer, uint32_t character)
{
    static const unsigned char lead[] = {0, 0xC0, 0xE0, 0xF0};
    int more = character >= 0x10000 ? 3 : character >= 0x800 ? 2 : character >= 0x80;
    buffer_putc(buffer, (char)(lead[more] | character >> 6 * more));
    while (more--)
        buffer_putc(buffer, (char)(0x80 | (character >> 6 * more & 0x3F)));
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character < 0xA0) || character == 0x200E ||
           character == 0x200F || (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_printable(const char *text)
{
    Buffer safe = {0};
    while (*text) {
        uint32_t character = text_next(&text);
        if (character == '\n' || character == '\t' || character == '\r')
            character = ' ';
        text_put(&safe, text_is_control(character) ? '?' : character);
    }
    return buffer_take(&safe);
}

static int edit_distance(const char *a, const char *b)
{
    int length = (int)strlen(b);
    int *row = NEW(int, length + 1);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int change = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            int best = MIN(diagonal + change, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    int distance = row[length];
    free(row);
    return distance;
}

/* The candidate that `word` is most likely a misspelling of, or NULL. */
static const char *text_nearest(const char *word, const Strings *candidates)
{
    const char *nearest = NULL;
    int limit = strlen(word) < 5 ? 2 : 3;
    for (int i = 0; i < candidates->count; i++) {
        int distance = edit_distance(word, candidates->items[i]);
        if (distance < limit) {
            limit = distance;
            nearest = candidates->items[i];
        }
    }
    return nearest;
}

void text_unknown(Error *error, Status status, const char *what, const char *word,
                  const Strings *candidates)
{
    enum { FEW = 20 };
    Buffer hint = {0};
    const char *nearest = text_nearest(word, candidates);
    if (nearest)
        buffer_printf(&hint, "; did you mean '%s'?", nearest);
    if (candidates->count && candidates->count <= FEW) {
        char *all = strings_join(candidates, ", ");
        buffer_printf(&hint, " (one of: %s)", all);
        free(all);
    }
    error_set(error, status, "unknown %s '%.80s'%s", what, word, buffer_text(&hint));
    buffer_free(&hint);
}

Strings strings_split(const char *text, const char *separators)
{
    Strings pieces = {0};
    while (*text) {
        size_t length = strcspn(text, separators);
        char *piece = text_trimmed(text, length);
        if (*piece)
            APPEND(pieces.items, pieces.count, piece);
        else
            free(piece);
        text += length + (text[length] != '\0');
    }
    return pieces;
}
