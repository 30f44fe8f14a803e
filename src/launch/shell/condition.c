/* test, [ and [[. Whatever asks about a file is unknown. */
#include "launch/shell/shell.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    Script *shell;
    Fields rest;
    bool raw;
} Test;

static Truth either(Test *test);

static Traced next_word(Test *test)
{
    Traced word = test->rest.count ? test->rest.items[0] : (Traced){0};
    test->rest = fields_from(test->rest, 1);
    return word;
}

static bool take(Test *test, const char *word)
{
    if (!test->rest.count || !traced_is(test->rest.items[0], word))
        return false;
    next_word(test);
    return true;
}

static Traced operand(Test *test)
{
    Traced word = next_word(test);
    return test->raw ? expand_text(test->shell, word, EXPAND_WORD) : word;
}

/* A script that tests for a variable expects that it may be unset. */
static Traced unset_as_empty(Script *shell, Traced text)
{
    Traced known = {0};
    for (int i = 0; i < text.length; i++)
        if (!(text.marks[i].flags & MARK_UNSET))
            traced_put(&shell->pool, &known, text.chars[i], text.marks[i]);
    return known;
}

static Truth is_filled(Script *shell, Traced text)
{
    text = unset_as_empty(shell, text);
    for (int i = 0; i < text.length; i++)
        if (!text.marks[i].unknown)
            return TRUTH_YES;
    return (Truth){text.length > 0, traced_unknown(text)};
}

static Truth negated(Truth truth)
{
    return (Truth){!truth.holds, truth.unknown};
}

/* [ $1 = x ] is an error without the argument, so the script counts on having it. */
static bool is_required(const Test *test, Traced word)
{
    if (test->raw || !traced_is_hole(word) || !(word.marks->flags & MARK_BARE))
        return false;
    const char *name = shell_show(test->shell, word);
    return *name == '$' && isdigit((unsigned char)name[1]);
}

static Truth same_text(Test *test, Traced left)
{
    Script *shell = test->shell;
    if (!shell->choosing && !is_required(test, left))
        left = unset_as_empty(shell, left);
    Truth truth = {.unknown = traced_unknown(left)};
    if (test->raw) {
        const char *pattern = expand_pattern(shell, next_word(test), &truth.unknown);
        truth.holds = pattern_matches(shell, pattern, left);
        return truth;
    }
    Traced right = shell->choosing ? next_word(test) : unset_as_empty(shell, next_word(test));
    return (Truth){traced_is(left, shell_string(shell, right)),
                   truth.unknown ? truth.unknown : traced_unknown(right)};
}

/* Only plain text, with anchors and alternatives, since a regular expression can cost any time. */
static Truth matches_expression(Test *test, Traced left)
{
    Script *shell = test->shell;
    Traced pattern = operand(test);
    left = unset_as_empty(shell, left);
    Truth truth = {.unknown =
                       traced_unknown(left) ? traced_unknown(left) : traced_unknown(pattern)};
    const char *text = shell_string(shell, left), *at = shell_string(shell, pattern);
    if (!strcmp(at, "^[0-9]+$") || !strcmp(at, "^[1-9][0-9]*$"))
        return (Truth){*text && !text[strspn(text, "0123456789")], truth.unknown};
    if (strpbrk(at, "[*+?{\\") || (*at != '(' && at[0] && at[1] != '(' && strchr(at, '(')))
        return (Truth){false, shell_unknown(shell, "=~ ", pattern, "")};
    bool from_start = *at == '^', to_end = strchr(at, '$');
    Strings choices = strings_split(at, "^$()|");
    for (int i = 0; i < choices.count && pool_spend(&shell->pool, left.length + 32); i++) {
        const char *choice = choices.items[i], *found = strstr(text, choice);
        if (found && to_end)
            found = text + strlen(text) - strlen(choice);
        truth.holds |=
            found && (!from_start || found == text) && (!to_end || !strcmp(found, choice));
    }
    strings_free(&choices);
    return truth;
}

static Truth compare_numbers(Test *test, Traced left, const char *symbol)
{
    Pool *pool = &test->shell->pool;
    Traced right = operand(test), sum = left;
    if (!left.length || !right.length)
        return TRUTH_NO;
    traced_add(pool, &sum, traced_of(pool, symbol, 0), 0);
    traced_add(pool, &sum, right, 0);
    return arithmetic_truth(test->shell, sum);
}

static Truth compare(Test *test)
{
    static const char *const orders[][2] = {{"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"},
                                            {"-le", "<="}, {"-gt", ">"},  {"-ge", ">="}};
    Traced left = operand(test);
    if (take(test, "=") || take(test, "=="))
        return same_text(test, left);
    if (take(test, "!="))
        return negated(same_text(test, left));
    if (take(test, "=~"))
        return matches_expression(test, left);
    for (int i = 0; i < COUNT_OF(orders); i++)
        if (take(test, orders[i][0]))
            return compare_numbers(test, left, orders[i][1]);
    return is_filled(test->shell, left);
}

static bool is_unary(const Test *test)
{
    const Traced *words = test->rest.items;
    return test->rest.count && words[0].length == 2 && job_is_flag(words[0]) &&
           !(test->rest.count > 2 &&
             launch_among(shell_string(test->shell, words[1]), "= == != -eq -ne"));
}

static Truth unary(Test *test)
{
    Script *shell = test->shell;
    char letter = next_word(test).chars[1];
    Traced word = operand(test);
    if (letter == 'z')
        return negated(is_filled(shell, word));
    if (letter == 'n')
        return is_filled(shell, word);
    if (letter == 'v')
        return (Truth){variable_named(shell, shell_string(shell, word))->set};
    if (variable_keyed(shell, ">", word, "")->set)
        return TRUTH_YES;
    return (Truth){true, shell_unknown(shell, "the file ", word, "")};
}

static Truth primary(Test *test)
{
    Truth truth = TRUTH_NO;
    if (!shell_descend(test->shell)) {
        test->rest = (Fields){0};
    } else if (take(test, "!")) {
        truth = negated(primary(test));
    } else if (take(test, "(")) {
        truth = either(test);
        take(test, ")");
    } else {
        truth = is_unary(test) ? unary(test) : compare(test);
    }
    test->shell->depth--;
    return truth;
}

static Truth and_of(Truth a, Truth b)
{
    if ((!a.unknown && !a.holds) || (!b.unknown && !b.holds))
        return TRUTH_NO;
    return (Truth){a.holds && b.holds, a.unknown ? a.unknown : b.unknown};
}

static Truth both(Test *test)
{
    Truth truth = primary(test);
    while (take(test, "&&") || take(test, "-a"))
        truth = and_of(truth, primary(test));
    return truth;
}

static Truth either(Test *test)
{
    Truth truth = both(test);
    while (take(test, "||") || take(test, "-o"))
        truth = negated(and_of(negated(truth), negated(both(test))));
    return truth;
}

Truth condition_truth(Script *shell, Fields words, bool raw)
{
    Test test = {shell, words, raw};
    Truth truth = either(&test);
    if (test.rest.count && raw)
        truth.unknown = shell_unknown(shell, "[[ ", fields_join(&shell->pool, words), " ]]");
    else if (test.rest.count && !truth.unknown)
        truth.holds = false; /* test reports an error */
    return truth;
}
