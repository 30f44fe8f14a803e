/* Quotes, substitutions and the splitting of words. A pattern is never matched against files. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum { PASSING_MARKS = MARK_QUOTED | MARK_SPLITS | MARK_NOTHING | MARK_BREAK };

static Traced without_ends(Traced text, int before, int after)
{
    return traced_slice(text, before, text.length - after);
}

/* Drops each backslash that comes before one of `escaped`; \n and \t are controls if named. */
static Traced unescaped(Script *shell, Traced text, const char *escaped)
{
    Traced plain = {0};
    for (int i = 0; i < text.length; i++) {
        char c = text.chars[i];
        if (c == '\\' && i + 1 < text.length && strchr(escaped, text.chars[i + 1])) {
            c = text.chars[++i];
            c = c == 'n' ? '\n' : c == 't' ? '\t' : c;
        }
        traced_put(&shell->pool, &plain, c, text.marks[i]);
    }
    return plain;
}

static void add_escape(Script *shell, Traced piece, ExpandMode mode, Traced *out)
{
    char c = piece.chars[1];
    bool drops = mode == EXPAND_WORD || strchr(mode == EXPAND_QUOTED ? "$`\\\"" : "$`\\", c);
    if (c != '\n')
        traced_add(&shell->pool, out, traced_from(piece, drops), MARK_QUOTED);
}

static void add_quotation(Script *shell, Traced piece, Traced *out)
{
    Pool *pool = &shell->pool;
    int length = out->length;
    if (piece.chars[0] == '"')
        expand_into(shell, without_ends(piece, 1, 1), EXPAND_QUOTED, out);
    else if (piece.chars[0] == '$')
        traced_add(pool, out, unescaped(shell, without_ends(piece, 2, 1), "nt\\'\""), MARK_QUOTED);
    else
        traced_add(pool, out, without_ends(piece, 1, 1), MARK_QUOTED);
    if (out->length == length && traced_find(piece, '@') < 0)
        traced_put(pool, out, ' ', (Mark){.flags = MARK_NOTHING});
}

static Traced substitution(Script *shell, Traced piece, ExpandMode mode)
{
    if (piece.chars[0] == '`')
        return run_captured(shell, unescaped(shell, without_ends(piece, 1, 1), "$`\\"));
    char opening = traced_at(piece, 1);
    if (opening == '{')
        return parameter_value(shell, without_ends(piece, 2, 1), mode);
    if (opening == '[' || (opening == '(' && traced_at(piece, 2) == '(')) {
        Traced inside = opening == '[' ? without_ends(piece, 2, 1) : without_ends(piece, 3, 2);
        return arithmetic_value(shell, expand_text(shell, inside, EXPAND_WORD));
    }
    if (opening == '(')
        return run_captured(shell, without_ends(piece, 2, 1));
    return parameter_value(shell, traced_from(piece, 1), mode);
}

static void add_substitution(Script *shell, Traced piece, ExpandMode mode, Traced *out)
{
    Traced value = substitution(shell, piece, mode);
    /* A value that is named in a doubtful piece of an evaluated string is doubtful too. */
    if (piece.marks[0].unknown)
        value = traced_tainted(&shell->pool, value, piece.marks[0].unknown);
    traced_add(&shell->pool, out, value, mode == EXPAND_WORD ? MARK_SPLITS : MARK_QUOTED);
}

static int piece_length(Script *shell, Traced text, ExpandMode mode)
{
    char next = traced_at(text, 1);
    if (text.chars[0] == '$' && name_length(traced_from(text, 1)))
        return 1 + name_length(traced_from(text, 1));
    if (text.chars[0] == '$' && next && strchr("0123456789@*#?$!-", next))
        return 2;
    Lexer lexer = parser_lexer(&shell->pool, text);
    lexer_pass(&lexer, mode != EXPAND_WORD);
    return lexer.fault ? 1 : lexer.at;
}

void expand_into(Script *shell, Traced raw, ExpandMode mode, Traced *out)
{
    shell_descend(shell);
    while (raw.length && shell_alive(shell)) {
        Traced piece = traced_slice(raw, 0, piece_length(shell, raw, mode));
        char c = raw.chars[0];
        if (placeholder_length(piece))
            traced_add(&shell->pool, out, shell_hole(shell, shell_unknown(shell, "", piece, ""), 0),
                       0);
        else if (piece.length == 1 || c == '<' || c == '>')
            traced_add(&shell->pool, out, piece, mode == EXPAND_WORD ? 0 : MARK_QUOTED);
        else if (c == '\\')
            add_escape(shell, piece, mode, out);
        else if (c == '\'' || c == '"' || (c == '$' && traced_at(piece, 1) == '\''))
            add_quotation(shell, piece, out);
        else
            add_substitution(shell, piece, mode, out);
        raw = traced_from(raw, MAX(piece.length, 1));
    }
    shell->depth--;
}

/* In place. */
static Traced without_passing_marks(Traced text)
{
    int length = 0;
    for (int i = 0; i < text.length; i++) {
        if (text.marks[i].flags & MARK_NOTHING)
            continue;
        text.chars[length] = text.chars[i];
        text.marks[length] = text.marks[i];
        int flags = text.marks[i].flags;
        bool bare = (flags & (MARK_SPLITS | MARK_QUOTED)) == MARK_SPLITS;
        text.marks[length++].flags =
            (flags & ~(PASSING_MARKS | MARK_BARE)) | (bare ? MARK_BARE : 0);
    }
    return traced_slice(text, 0, length);
}

Traced expand_text(Script *shell, Traced raw, ExpandMode mode)
{
    Traced text = {0};
    expand_into(shell, raw, mode, &text);
    return without_passing_marks(text);
}

static bool expand_range(Script *shell, Traced raw, Fields *fields)
{
    enum { MAX_ITEMS = 4096 };
    if (traced_at(raw, 0) != '{' || traced_at(raw, raw.length - 1) != '}')
        return false;
    char *end;
    long first = strtol(shell_string(shell, traced_from(raw, 1)), &end, 10);
    if (strncmp(end, "..", 2) != 0)
        return false;
    long last = strtol(end + 2, &end, 10);
    if (*end != '}' || first < 0 || last < first)
        return false;
    for (long i = 0; i <= MIN(last - first, MAX_ITEMS); i++)
        fields_add(&shell->pool, fields, shell_number(shell, first + i, 0));
    return true;
}

void expand_fields(Script *shell, Traced raw, Fields *fields)
{
    if (expand_range(shell, raw, fields))
        return;
    Traced text = {0};
    expand_into(shell, raw, EXPAND_WORD, &text);
    for (int start = 0, i = 0; text.length && i <= text.length; i++) {
        int flags = text.marks[MIN(i, text.length - 1)].flags;
        bool splits = (flags & (MARK_SPLITS | MARK_QUOTED | MARK_NOTHING)) == MARK_SPLITS &&
                      isspace((unsigned char)traced_at(text, i));
        if (i < text.length && !splits && !(flags & MARK_BREAK))
            continue;
        if (i > start || (flags & MARK_BREAK && flags & MARK_QUOTED))
            fields_add(&shell->pool, fields, without_passing_marks(traced_slice(text, start, i)));
        start = i + 1;
    }
}

const char *expand_pattern(Script *shell, Traced raw, int *unknown)
{
    Traced text = {0}, pattern = {0};
    expand_into(shell, raw, EXPAND_WORD, &text);
    for (int i = 0; i < text.length; i++) {
        if (text.marks[i].flags & MARK_QUOTED && strchr("*?[\\", text.chars[i]))
            traced_put(&shell->pool, &pattern, '\\', (Mark){0});
        if (!(text.marks[i].flags & MARK_NOTHING))
            traced_put(&shell->pool, &pattern, text.chars[i], text.marks[i]);
    }
    if (!*unknown)
        *unknown = traced_unknown(pattern);
    return shell_string(shell, pattern);
}

bool pattern_matches(Script *shell, const char *pattern, Traced text)
{
    return pool_spend(&shell->pool, strlen(pattern) * (text.length + 1)) &&
           fnmatch(pattern, shell_string(shell, text), 0) == 0;
}
