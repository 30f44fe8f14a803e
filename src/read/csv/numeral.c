#include "read/csv/numeral.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

/* The next character, with full-width forms and typographic spaces as ASCII; 0x7F for others. */
static char next_ascii(const char **at)
{
    uint32_t character = **at ? text_next(at) : 0;
    if (character > 0xFF00 && character < 0xFF5F)
        return (char)(character - 0xFEE0);
    if (character == 0x202F || character == 0x2009 || character == 0x2019)
        return ' ';
    if (character == 0x2212)
        return '-';
    return (char)(character < 0x7F ? character : 0x7F);
}

static bool three_digits_follow(const char *at)
{
    int count = 0;
    while (count < 4 && isdigit(next_ascii(&at)))
        count++;
    return count == 3;
}

/* Copies the digits and marks, leaving out spaces and apostrophes between thousands. */
static const char *take_digits(const char *at, Numeral *numeral)
{
    for (size_t length = 0; length + 1 < sizeof numeral->digits;) {
        const char *next = at;
        char c = next_ascii(&next);
        if (isdigit(c) || c == '.' || c == ',' || (!length && (c == '-' || c == '+')))
            numeral->digits[length++] = c;
        else if (!length || !c || !strchr(" '_", c) || !three_digits_follow(next))
            return at;
        at = next;
    }
    return NULL;
}

static DecimalMark mark_of(char c)
{
    return c == '.' ? MARK_POINT : MARK_COMMA;
}

/* Whether `digits` are thousands parted by `mark`, up to `end`. Indian lakhs have two digits. */
static bool is_grouped(const char *digits, const char *end, char mark)
{
    size_t length = strspn(digits, DIGITS);
    if (length < 1 || length > 3 || *digits == '0')
        return false;
    for (digits += length; digits < end; digits += 1 + length) {
        length = strspn(digits + 1, DIGITS);
        if (*digits != mark || length < 2 || length > 3)
            return false;
    }
    return length == 3;
}

static const char *after_exponent(const char *rest)
{
    if (tolower((unsigned char)*rest) != 'e')
        return rest;
    const char *digits = rest + 1 + (rest[1] == '+' || rest[1] == '-');
    return isdigit((unsigned char)*digits) ? digits + strspn(digits, DIGITS) : rest;
}

static bool weigh_marks(Numeral *numeral)
{
    const char *digits = numeral->digits + strspn(numeral->digits, "+-");
    const char *end = digits + strlen(digits), *first = strpbrk(digits, ".,"), *last = end;
    if (!first)
        return true;
    while (isdigit((unsigned char)*--last))
        continue;
    if (*first != *last) {
        numeral->proves = mark_of(*last);
        return is_grouped(digits, last, *first);
    }
    bool grouped = is_grouped(digits, end, *first);
    if (first != last) {
        numeral->proves = MARK_BOTH ^ mark_of(*first);
        return grouped;
    }
    if (grouped && after_exponent(numeral->rest) == numeral->rest)
        numeral->doubtful = mark_of(*first);
    else
        numeral->proves = mark_of(*first);
    return true;
}

bool numeral_read(const char *cell, Numeral *numeral)
{
    *numeral = (Numeral){0};
    const char *rest = take_digits(cell + (*cell == '\''), numeral);
    if (!rest || !strpbrk(numeral->digits, DIGITS) || strlen(rest) >= sizeof numeral->rest)
        return false;
    for (char *out = numeral->rest; *rest;) {
        const char *next = rest;
        if (next_ascii(&next) == ' ') {
            *out++ = ' ';
            rest = next;
        } else {
            *out++ = *rest++;
        }
    }
    return weigh_marks(numeral);
}

bool numeral_has_unit(const Numeral *numeral)
{
    return *after_exponent(numeral->rest) != '\0';
}

PlainNumber numeral_plain(const Numeral *numeral, DecimalMark mark, const char *unit)
{
    PlainNumber plain;
    char *out = plain.text;
    mark = numeral->proves ? numeral->proves : mark;
    for (const char *at = numeral->digits; *at; at++) {
        if (*at != '.' && *at != ',')
            *out++ = *at;
        else if (mark_of(*at) == mark)
            *out++ = '.';
    }
    out = stpcpy(out, numeral->rest);
    size_t room = plain.text + sizeof plain.text - 1 - out;
    *stpncpy(out, numeral_has_unit(numeral) ? "" : unit, room) = '\0';
    return plain;
}
