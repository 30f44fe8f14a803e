/* ${NAME} and its operators. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    Traced name, value;
    bool set, all; /* `all` items of an array, with breaks between them */
    int count;
} Parameter;

static int parameter_name_length(Traced text)
{
    int length = name_length(text);
    if (length)
        return length;
    while (isdigit((unsigned char)traced_at(text, length)))
        length++;
    return length ? length : MIN(text.length, 1);
}

static long whole_number(Script *shell, Traced raw, int *unknown)
{
    Traced value = arithmetic_value(shell, expand_text(shell, raw, EXPAND_WORD));
    if (!*unknown)
        *unknown = traced_unknown(value);
    long number = strtol(shell_string(shell, value), NULL, 10);
    return CLAMP(number, -(1L << 29), 1L << 29);
}

static void take_all(Script *shell, Parameter *parameter, Fields items, bool joined)
{
    Traced array = array_of(&shell->pool, items);
    parameter->value =
        joined ? fields_join(&shell->pool, items) : traced_slice(array, 0, array.length - 1);
    parameter->all = parameter->set = true;
    parameter->count = items.count;
}

static void take_item(Parameter *parameter, Fields items, long index)
{
    index += index < 0 ? items.count : 0;
    parameter->set = index >= 0 && index < items.count;
    parameter->value = parameter->set ? items.items[index] : (Traced){0};
}

static void take_keyed(Script *shell, Parameter *parameter, Traced raw_key)
{
    Traced key = expand_text(shell, raw_key, EXPAND_WORD), whole = parameter->name;
    traced_put(&shell->pool, &whole, '[', (Mark){0});
    traced_add(&shell->pool, &whole, key, 0);
    const ShellVariable *item = variable_keyed(shell, "", whole, "]");
    int unknown = traced_unknown(key);
    parameter->set = item->set || unknown;
    parameter->value = unknown ? shell_hole(shell, unknown, 0) : item->value;
}

static Parameter look_up(Script *shell, Traced name, Traced key)
{
    Parameter parameter = {.name = name};
    char first = traced_at(name, 0);
    bool positional = first && strchr("123456789@*#", first);
    ShellVariable variable = *variable_named(shell, positional ? "@" : shell_string(shell, name));
    Fields items = array_items(&shell->pool, variable.value);
    int unknown = 0;
    if (first == '#') {
        parameter.value = shell_number(shell, items.count, 0);
        parameter.set = true;
    } else if (first == '@' || first == '*' || traced_is(key, "@") || traced_is(key, "*")) {
        take_all(shell, &parameter, items, first == '*' || traced_is(key, "*"));
        parameter.set = variable.set || positional;
    } else if (positional) {
        take_item(&parameter, items, strtol(shell_string(shell, name), NULL, 10) - 1);
    } else if (key.length && variable.keyed) {
        take_keyed(shell, &parameter, key);
    } else {
        take_item(&parameter, items, key.length ? whole_number(shell, key, &unknown) : 0);
        parameter.set = variable.set;
        if (unknown)
            parameter.value = shell_hole(shell, unknown, 0);
    }
    return parameter;
}

static Traced value_of(Script *shell, const Parameter *parameter)
{
    return parameter->set ? parameter->value : variable_missing(shell, parameter->name);
}

/* The operators - = + and ?. */
static Traced choose(Script *shell, const Parameter *parameter, Traced operation, ExpandMode mode)
{
    bool colon = operation.chars[0] == ':';
    char sign = operation.chars[colon];
    bool missing = !parameter->set || variable_is_missing(parameter->value) ||
                   (colon && !parameter->value.length);
    if (sign == '?' || missing == (sign == '+'))
        return sign == '+' ? (Traced){0} : value_of(shell, parameter);
    Traced word = traced_from(operation, colon + 1), value = {0};
    if (sign == '=') {
        value = expand_text(shell, word, EXPAND_WORD);
        variable_set(shell, shell_string(shell, parameter->name), value);
        return value;
    }
    /* Within double quotes, single ones are ordinary. */
    bool keeps_quotes = mode != EXPAND_WORD && traced_find(word, '"') < 0;
    expand_into(shell, word, keeps_quotes ? mode : EXPAND_WORD, &value);
    return sign == '+' ? traced_tainted(&shell->pool, value, traced_unknown(parameter->value))
                       : value;
}

static Traced trim(Script *shell, Traced value, Traced operation, int *unknown)
{
    bool longest = traced_at(operation, 1) == operation.chars[0], front = operation.chars[0] == '#';
    const char *pattern = expand_pattern(shell, traced_from(operation, 1 + longest), unknown);
    for (int i = 0; i <= value.length && shell_alive(shell); i++) {
        int length = longest ? value.length - i : i, cut = front ? length : value.length - length;
        Traced head = traced_slice(value, 0, cut), tail = traced_from(value, cut);
        if (pattern_matches(shell, pattern, front ? head : tail))
            return front ? tail : head;
    }
    return value;
}

static int longest_match(Script *shell, const char *pattern, Traced text, bool to_end)
{
    int length = strchr(pattern, '*') ? text.length : MIN(text.length, (int)strlen(pattern));
    for (; length > 0 && shell_alive(shell) && (!to_end || length == text.length); length--)
        if (pattern_matches(shell, pattern, traced_slice(text, 0, length)))
            return length;
    return 0;
}

static Traced replace(Script *shell, Traced value, Traced operation, int *unknown)
{
    char kind = traced_at(operation, 1);
    Traced rest = traced_from(operation, kind && strchr("/#%", kind) ? 2 : 1), result = {0};
    Lexer lexer = parser_lexer(&shell->pool, rest);
    while (!strchr("/", lexer_peek(&lexer, 0)))
        lexer_pass(&lexer, false);
    const char *pattern = expand_pattern(shell, traced_slice(rest, 0, lexer.at), unknown);
    Traced replacement = expand_text(shell, traced_from(rest, lexer.at + 1), EXPAND_WORD);
    for (bool more = true; more && value.length && shell_alive(shell);) {
        int length = longest_match(shell, pattern, value, kind == '%');
        traced_add(&shell->pool, &result, length ? replacement : traced_slice(value, 0, 1), 0);
        value = traced_from(value, MAX(length, 1));
        more = kind == '/' || (!length && kind != '#');
    }
    traced_add(&shell->pool, &result, value, 0);
    return result;
}

static Traced part(Script *shell, Parameter *parameter, Traced range, int *unknown)
{
    Fields items = array_items(&shell->pool, parameter->value);
    int colon = traced_find(range, ':');
    int size = parameter->all ? items.count : parameter->value.length;
    long start = whole_number(shell, colon < 0 ? range : traced_slice(range, 0, colon), unknown);
    long length = colon < 0 ? size : whole_number(shell, traced_from(range, colon + 1), unknown);
    start = start < 0 ? MAX(size + start, 0)
                      : start - (start && !name_length(parameter->name) && parameter->all);
    long end = length < 0 ? size + length : start + length;
    if (!parameter->all)
        return traced_slice(parameter->value, start, end);
    items.count = CLAMP(end, 0, items.count);
    take_all(shell, parameter, fields_from(items, start), false);
    return parameter->value;
}

static Traced change_case(Script *shell, Traced value, Traced operation)
{
    Traced changed = traced_tainted(&shell->pool, value, 0);
    for (int i = 0; i < (operation.length > 1 ? changed.length : MIN(changed.length, 1)); i++) {
        unsigned char c = changed.chars[i];
        changed.chars[i] = operation.chars[0] == '^' ? toupper(c) : tolower(c);
    }
    return changed;
}

static Traced operate(Script *shell, Parameter *parameter, Traced operation, ExpandMode mode)
{
    char sign = operation.chars[0], next = traced_at(operation, 1);
    if (strchr("-=+?", sign) || (sign == ':' && next && strchr("-=+?", next)))
        return choose(shell, parameter, operation, mode);
    Traced value = value_of(shell, parameter);
    int unknown = traced_unknown(value);
    if (traced_is_hole(value))
        return value;
    if (sign == '#' || sign == '%')
        value = trim(shell, value, operation, &unknown);
    else if (sign == ':')
        value = part(shell, parameter, traced_from(operation, 1), &unknown);
    else if (sign == '^' || sign == ',')
        return change_case(shell, value, operation);
    else if (sign == '/')
        value = replace(shell, value, operation, &unknown);
    /* An unknown that is still to be seen in the value speaks for itself. */
    return unknown == traced_unknown(value) ? value : traced_tainted(&shell->pool, value, unknown);
}

Traced parameter_value(Script *shell, Traced inside, ExpandMode mode)
{
    char prefix = inside.length > 1 && strchr("#!", inside.chars[0]) ? inside.chars[0] : '\0';
    Traced rest = traced_from(inside, prefix != '\0'), key = {0};
    Traced name = traced_slice(rest, 0, parameter_name_length(rest));
    rest = traced_from(rest, name.length);
    if (traced_at(rest, 0) == '[') {
        key = traced_slice(rest, 1, traced_find(rest, ']'));
        rest = traced_from(rest, key.length + 2);
    }
    Parameter parameter = look_up(shell, name, key);
    if (prefix == '#') {
        int unknown = parameter.all ? 0 : traced_unknown(value_of(shell, &parameter));
        return shell_number(shell, parameter.all ? parameter.count : parameter.value.length,
                            unknown);
    }
    if (prefix == '!' && (parameter.all || !parameter.set || traced_unknown(parameter.value)))
        return shell_hole(shell, shell_unknown(shell, "${", inside, "}"), 0);
    if (prefix == '!')
        parameter = look_up(shell, parameter.value, (Traced){0});
    return rest.length ? operate(shell, &parameter, rest, mode) : value_of(shell, &parameter);
}
