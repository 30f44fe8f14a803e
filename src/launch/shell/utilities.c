/* The programs whose output follows from their arguments and input. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <string.h>

/* False if the output is not known. */
typedef bool Utility(Script *shell, Fields arguments, Traced *out);

static void add_line(Script *shell, Traced *out, Traced line)
{
    traced_add(&shell->pool, out, line, 0);
    traced_put(&shell->pool, out, '\n', (Mark){0});
}

static bool echo(Script *shell, Fields arguments, Traced *out)
{
    bool ends_line = true;
    while (arguments.count &&
           launch_among(shell_string(shell, arguments.items[0]), "-n -e -ne -en")) {
        ends_line &= traced_find(arguments.items[0], 'n') < 0;
        arguments = fields_from(arguments, 1);
    }
    *out = fields_join(&shell->pool, arguments);
    if (ends_line)
        add_line(shell, out, (Traced){0});
    return true;
}

static void add_quoted(Script *shell, Traced *out, Traced text)
{
    for (int i = 0; i < text.length; i++) {
        if (strchr(" \t\"'\\$`|&;<>()*?[]{}#", text.chars[i]))
            traced_put(&shell->pool, out, '\\', (Mark){0});
        traced_put(&shell->pool, out, text.chars[i], text.marks[i]);
    }
}

static bool print_once(Script *shell, Traced format, Fields *arguments, Traced *out)
{
    for (int i = 0; i < format.length; i++) {
        char c = format.chars[i], next = traced_at(format, i + 1);
        if (c == '%' && next != '%') {
            Traced value = arguments->count ? arguments->items[0] : (Traced){0};
            if (next == 'q')
                add_quoted(shell, out, value);
            else if (next == 's' || next == 'd')
                traced_add(&shell->pool, out, value, 0);
            else
                return false;
            *arguments = fields_from(*arguments, 1);
            i++;
        } else {
            bool ends_line = c == '\\' && next == 'n';
            traced_put(&shell->pool, out, ends_line ? '\n' : c, format.marks[i]);
            i += ends_line || c == '%';
        }
    }
    return true;
}

static bool print(Script *shell, Fields arguments, Traced *out)
{
    if (arguments.count > 2 && traced_is(arguments.items[0], "-v")) {
        Traced value = {0};
        if (!print(
                shell,
                fields_from(arguments, traced_is(arguments.items[2], "-v") ? arguments.count : 2),
                &value))
            value = shell_hole(shell, shell_unknown(shell, "$(printf)", (Traced){0}, ""), 0);
        variable_set(shell, shell_string(shell, arguments.items[1]), value);
        return true;
    }
    arguments = fields_from(arguments, arguments.count && traced_is(arguments.items[0], "--"));
    if (!arguments.count)
        return false;
    Fields rest = fields_from(arguments, 1);
    for (int before = -1; before != rest.count && (rest.count || before < 0);) {
        before = rest.count;
        if (!pool_spend(&shell->pool, arguments.items[0].length) ||
            !print_once(shell, arguments.items[0], &rest, out))
            return false;
    }
    return true;
}

static bool cat(Script *shell, Fields arguments, Traced *out)
{
    if (!arguments.count || traced_is(arguments.items[0], "-")) {
        *out = shell->input ? traced_from(*shell->input, 0) : *out;
        return shell->input;
    }
    const ShellVariable *file = variable_keyed(shell, ">", arguments.items[0], "");
    *out = file->value;
    return file->set && arguments.count == 1;
}

static bool tee(Script *shell, Fields arguments, Traced *out)
{
    if (shell->input && arguments.count == 1)
        variable_set(shell, variable_keyed(shell, ">", arguments.items[0], "")->name,
                     *shell->input);
    return cat(shell, (Fields){0}, out);
}

static bool expr(Script *shell, Fields arguments, Traced *out)
{
    Traced sum = fields_join(&shell->pool, arguments);
    if (strpbrk(shell_string(shell, sum), "^|&:=abcdefghijklmnopqrstuvwxyz"))
        return false;
    add_line(shell, out, arithmetic_value(shell, sum));
    return true;
}

static bool bc(Script *shell, Fields arguments, Traced *out)
{
    Traced sum = shell->input ? traced_trimmed(*shell->input) : (Traced){0};
    return sum.length && !arguments.count && expr(shell, (Fields){&sum, 1}, out);
}

static bool seq(Script *shell, Fields arguments, Traced *out)
{
    enum { MAX_LINES = 4096, MAX_NUMBER = 1 << 30 };
    long numbers[3] = {0};
    for (int i = 0; i < arguments.count; i++) {
        char *end;
        long number = strtol(shell_string(shell, arguments.items[i]), &end, 10);
        if (i == 3 || *end || number < 0 || number > MAX_NUMBER ||
            traced_unknown(arguments.items[i]))
            return false;
        numbers[i] = number;
    }
    long at = arguments.count > 1 ? numbers[0] : 1, step = arguments.count > 2 ? numbers[1] : 1;
    for (int i = 0; i < MAX_LINES && at <= numbers[MAX(arguments.count - 1, 0)]; i++, at += step)
        add_line(shell, out, shell_number(shell, at, 0));
    return true;
}

static bool base_name(Script *shell, Fields arguments, Traced *out)
{
    if (arguments.count != 1 || traced_unknown(arguments.items[0]))
        return false;
    Traced path = arguments.items[0];
    for (int slash; (slash = traced_find(path, '/')) >= 0 && slash + 1 < path.length;)
        path = traced_from(path, slash + 1);
    add_line(shell, out, path);
    return true;
}

static char set_member(Traced word)
{
    return traced_is(word, "\\n") ? '\n' : word.length == 1 ? word.chars[0] : '\0';
}

/* Only of one character for another, or for none. */
static bool tr(Script *shell, Fields arguments, Traced *out)
{
    if (!shell->input || arguments.count != 2)
        return false;
    bool deletes = traced_is(arguments.items[0], "-d");
    char from = set_member(arguments.items[deletes]), to = set_member(arguments.items[1]);
    Traced text = *shell->input;
    pool_spend(&shell->pool, text.length);
    for (int i = 0; from && to && i < text.length; i++)
        if (text.chars[i] != from || !deletes)
            traced_put(&shell->pool, out, text.chars[i] == from ? to : text.chars[i],
                       text.marks[i]);
    return from && to;
}

static bool wc(Script *shell, Fields arguments, Traced *out)
{
    if (!shell->input || arguments.count != 1)
        return false;
    Traced text = *shell->input;
    bool lines = traced_is(arguments.items[0], "-l");
    int count = 0;
    pool_spend(&shell->pool, text.length);
    for (int i = 0; i < text.length; i++)
        count += lines ? text.chars[i] == '\n'
                       : !strchr(" \t\n", text.chars[i]) && strchr(" \t\n", traced_at(text, i + 1));
    add_line(shell, out, shell_number(shell, count, 0));
    return !traced_unknown(text) && (lines || traced_is(arguments.items[0], "-w"));
}

bool utility_run(Script *shell, Fields words)
{
    static const struct {
        const char *name;
        Utility *run;
    } utilities[] = {{"echo", echo},          {"printf", print}, {"cat", cat}, {"tee", tee},
                     {"expr", expr},          {"bc", bc},        {"seq", seq}, {"tr", tr},
                     {"basename", base_name}, {"wc", wc}};
    for (int i = 0; i < COUNT_OF(utilities); i++) {
        Traced out = {0};
        if (!traced_is(words.items[0], utilities[i].name))
            continue;
        if (!utilities[i].run(shell, fields_from(words, 1), &out))
            return false;
        if (shell->output)
            traced_add(&shell->pool, shell->output, out, 0);
        return true;
    }
    return false;
}
