#include "framework/layout.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "model/blocks.h"

#include <ctype.h>
#include <string.h>

enum { MAX_SYMBOLS = 1 << 20 };

static bool fail_syntax(const char *at, const char *expected, Error *error)
{
    if (!*at)
        return fail_usage(error, "expected %s at the end", expected);
    if (isspace((unsigned char)*at))
        return fail_usage(error, "Megatron allows no spaces; there is one at '%.20s'", at);
    return fail_usage(error, "expected %s at '%.20s'", expected, at);
}

/* Carries out the "*N" at *at, if there is one, on the symbols from `start` on. */
static bool repeat(const char **at, Buffer *symbols, size_t start, Error *error)
{
    if (**at != '*')
        return true;
    if (!isdigit((unsigned char)*++*at))
        return fail_syntax(*at, "a count after *", error);
    char *end;
    long count = strtol(*at, &end, 10);
    *at = end;
    size_t length = symbols->length - start;
    if (count > MAX_SYMBOLS || start + count * length > MAX_SYMBOLS)
        return fail_usage(error, "it repeats to more than %d symbols", MAX_SYMBOLS);
    char *unit = text_copy(buffer_text(symbols) + start);
    symbols->length = start;
    buffer_puts(symbols, "");
    for (long i = 0; length && i < count; i++)
        buffer_puts(symbols, unit);
    free(unit);
    return true;
}

static bool take_symbol(const char **at, Buffer *symbols, const char *expected, Error *error)
{
    if (!**at || !strchr("EtmL|", **at))
        return fail_syntax(*at, expected, error);
    buffer_putc(symbols, *(*at)++);
    return repeat(at, symbols, symbols->length - 1, error);
}

static bool take_group(const char **at, Buffer *symbols, Error *error)
{
    size_t start = symbols->length;
    for (++*at; **at != ')';) {
        if (**at == '(')
            return fail_usage(error, "Megatron allows no group within a group, as at '%.20s'", *at);
        if (!take_symbol(at, symbols, "E, t, m, L, | or )", error))
            return false;
    }
    return *++*at == '*' ? repeat(at, symbols, start, error)
                         : fail_syntax(*at, "*N after a group", error);
}

/* Writes out every repetition. As in Megatron, commas go first. */
static bool expand(const char *layout, Buffer *symbols, Error *error)
{
    Buffer plain = {0};
    for (; *layout; layout++)
        if (*layout != ',')
            buffer_putc(&plain, *layout);
    bool ok = true;
    for (const char *at = buffer_text(&plain); ok && *at;)
        ok = *at == '(' ? take_group(&at, symbols, error)
                        : take_symbol(&at, symbols, "E, t, m, L, | or (", error);
    buffer_free(&plain);
    return ok;
}

static bool count_stages(const char *symbols, Counts *blocks, Error *error)
{
    const char *mtp = strchr(symbols, 'm');
    if (mtp && !text_equal(mtp + strspn(mtp, "m"), "L"))
        return fail_usage(error,
                          "multi-token prediction is part of the head: put each m just before L");
    for (const char *at = symbols;; at++) {
        if (*at == '|' || !*at)
            return fail_usage(error, "stage %d is empty: is there a stray |?", blocks->count);
        int count = 0;
        for (; *at && *at != '|'; at++)
            count += *at == 't';
        APPEND(blocks->items, blocks->count, count);
        if (!*at)
            break;
    }
    if (strrchr(symbols, 'E') != symbols)
        return fail_usage(error, "E, the embedding, must come first and only once");
    return text_equal(strchr(symbols, 'L'), "L") ||
           fail_usage(error, "L, the head and loss, must come last and only once");
}

static bool read_megatron(const char *layout, Counts *blocks, int *mtp, Error *error)
{
    Buffer symbols = {0};
    bool ok = expand(layout, &symbols, error) && count_stages(buffer_text(&symbols), blocks, error);
    for (const char *at = buffer_text(&symbols); *at; at++)
        *mtp += *at == 'm';
    buffer_free(&symbols);
    return ok;
}

static bool read_list(const char *list, Counts *blocks, Error *error)
{
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ",");
        char *entry = text_trimmed(at, length);
        int count = 0;
        bool ok =
            *entry ? parse_count(entry, 1, MAX_LAYERS, &count, error) : fail(error, "it is empty");
        free(entry);
        if (!ok)
            return fail_at(error, "entry %d", blocks->count + 1);
        APPEND(blocks->items, blocks->count, count);
        if (!*(at += length))
            return true;
    }
}

/* A layout as it was pasted, without the variable's name and the quotes or brackets around it. */
static char *unwrap(const char *layout)
{
    const char *equals = strrchr(layout, '='), *start = equals ? equals + 1 : layout;
    start += strspn(start, " \t\r\n'\"[");
    size_t length = strlen(start);
    while (length && strchr(" \t\r\n'\"]", start[length - 1]))
        length--;
    return text_slice(start, length);
}

static bool read_counts(const char *layout, int model_blocks, Counts *blocks, int *mtp,
                        Error *error)
{
    if (!model_blocks)
        return fail_usage(error, "it counts a transformer's blocks, and this model has none "
                                 "marked; use split");
    if (!*layout)
        return fail_usage(error, "it is empty");
    bool is_list = isdigit((unsigned char)*layout) || *layout == '-';
    if (!(is_list ? read_list(layout, blocks, error) : read_megatron(layout, blocks, mtp, error)))
        return false;
    long sum = 0;
    for (int s = 0; s < blocks->count; s++)
        sum += blocks->items[s];
    return sum == model_blocks || fail_usage(error, "it has %ld block%s, but the model has %d", sum,
                                             text_plural(sum), model_blocks);
}

bool layout_read(const char *layout, const Model *model, Plan *plan, int *mtp, Error *error)
{
    *mtp = 0;
    Counts blocks = {0};
    Error cause;
    char *text = unwrap(layout);
    bool ok = read_counts(text, blocks_in_model(model), &blocks, mtp, &cause) ||
              fail_usage(error, "layout: %s", cause.message);
    if (ok)
        blocks_cut(model, blocks.items, blocks.count, plan);
    free(text);
    free(blocks.items);
    return ok;
}
