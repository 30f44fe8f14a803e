/* Variables, arrays and assignments. */
#include "launch/shell/shell.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

ShellVariable *variable_named(Script *shell, const char *name)
{
    int index = names_find(&shell->names, name);
    if (index < 0) {
        size_t size = strlen(name) + 1;
        const char *kept = memcpy(pool_new(&shell->pool, size), name, size);
        pool_spend(&shell->pool, 2 * sizeof(ShellVariable));
        index = names_add(&shell->names, kept, shell->scope.count);
        APPEND(shell->scope.items, shell->scope.count, (ShellVariable){.name = kept});
    }
    return &shell->scope.items[index];
}

ShellVariable *variable_keyed(Script *shell, const char *before, Traced name, const char *after)
{
    char *key = text_format("%s%s%s", before, shell_show(shell, name), after);
    ShellVariable *variable = variable_named(shell, key);
    free(key);
    return variable;
}

void variable_set(Script *shell, const char *name, Traced value)
{
    ShellVariable *variable = variable_named(shell, name);
    variable->value = traced_from(value, 0);
    variable->set = true;
}

/* Whether the script has NAME="--flag", NAME=(...) or NAME="$NAME ...". Such a variable collects
 * options, and is meant to be empty when no branch has set it. */
static bool collects_options(Script *shell, const char *name)
{
    size_t length = strlen(name);
    if (!length || !pool_spend(&shell->pool, strlen(shell->source) / 4))
        return false;
    for (const char *at = shell->source; (at = strstr(at, name)); at += length) {
        const char *sign = at + length + (at[length] == '+');
        if (*sign != '=' || (at > shell->source && !strchr(" \t\n;", at[-1])))
            continue;
        const char *value = sign + 1 + strspn(sign + 1, "\"' \\\n");
        if (sign[-1] == '+' || sign[1] == '(' || text_starts(value, "--"))
            return true;
        const char *own = value + strspn(value, "${");
        if (own > value && text_starts(own, name) &&
            *(own + length + strspn(own + length, "} \\\n")) == '-')
            return true;
    }
    return false;
}

Traced variable_missing(Script *shell, Traced name)
{
    if (name_length(name) && collects_options(shell, shell_string(shell, name)))
        return (Traced){0};
    return shell_hole(shell, shell_unknown(shell, "$", name, ""), MARK_UNSET);
}

bool variable_is_missing(Traced value)
{
    for (int i = 0; i < value.length; i++)
        if (!(value.marks[i].flags & MARK_UNSET))
            return false;
    return value.length > 0;
}

/* What a program prints, or a placeholder, is named after the variable that takes it, which the
 * user can supply. */
static Traced name_unknown(Script *shell, Traced name, Traced value)
{
    if (!traced_is_hole(value) || !(text_starts(shell_show(shell, value), "$(") ||
                                    text_starts(shell_show(shell, value), "<")))
        return value;
    const char *prefix = shell_string(shell, name);
    for (int i = shell->given->count - 1; i >= 0; i--) {
        const char *pair = shell->given->items[i];
        if (text_starts(pair, prefix) && pair[strlen(prefix)] == '=')
            return traced_of(&shell->pool, pair + strlen(prefix) + 1, 0);
    }
    return shell_hole(shell, shell_unknown(shell, "$", name, ""), 0);
}

static void assign_item(Script *shell, Traced name, Traced key, Traced value)
{
    Pool *pool = &shell->pool;
    const char *array = shell_string(shell, name);
    if (variable_named(shell, array)->keyed) {
        Traced whole = traced_of(pool, array, 0);
        traced_put(pool, &whole, '[', (Mark){0});
        traced_add(pool, &whole, key, 0);
        variable_set(shell, variable_keyed(shell, "", whole, "]")->name, value);
        return;
    }
    long index = strtol(shell_string(shell, arithmetic_value(shell, key)), NULL, 10);
    Fields items = array_items(pool, variable_named(shell, array)->value);
    if (index >= 0 && index < items.count)
        items.items[index] = value;
    else
        fields_add(pool, &items, value);
    variable_set(shell, array, array_of(pool, items));
}

static void assign_array(Script *shell, Traced name, Traced inside, bool appends)
{
    Pool *pool = &shell->pool;
    const char *array = shell_string(shell, name);
    Lexer lexer = parser_lexer(pool, inside);
    Fields words = lexer_array(&lexer), items = {0};
    if (appends)
        items = array_items(pool, variable_named(shell, array)->value);
    for (int i = 0; i < words.count; i++) {
        Traced word = words.items[i];
        int close = traced_find(word, ']');
        if (variable_named(shell, array)->keyed && traced_at(word, close + 1) == '=')
            assign_item(shell, name, expand_text(shell, traced_slice(word, 1, close), EXPAND_WORD),
                        expand_text(shell, traced_from(word, close + 2), EXPAND_WORD));
        else
            expand_fields(shell, word, &items);
    }
    variable_set(shell, array, array_of(pool, items));
}

/* On an array, += lengthens the first item. */
static Traced appended(Pool *pool, Traced old, Traced more)
{
    int end = 0;
    while (end < old.length && !(old.marks[end].flags & MARK_BREAK))
        end++;
    Traced value = traced_slice(old, 0, end);
    traced_add(pool, &value, more, 0);
    traced_add(pool, &value, traced_from(old, end), 0);
    return value;
}

ShellVariable *variable_assign(Script *shell, Traced word, bool expanded)
{
    int sign = assignment_sign(word), length = name_length(word);
    bool appends = traced_at(word, sign - 1) == '+';
    Traced name = traced_slice(word, 0, length), value = traced_from(word, sign + 1);
    const char *key = shell_string(shell, name);
    if (!expanded && traced_at(value, 0) == '(') {
        assign_array(shell, name, traced_from(value, 1), appends);
        return variable_named(shell, key);
    }
    value = name_unknown(shell, name, expanded ? value : expand_text(shell, value, EXPAND_WORD));
    if (traced_at(word, length) == '[') {
        Traced index = traced_slice(word, length + 1, sign - 1 - appends);
        assign_item(shell, name, expand_text(shell, index, EXPAND_WORD), value);
    } else if (appends) {
        variable_set(shell, key, appended(&shell->pool, variable_named(shell, key)->value, value));
    } else {
        variable_set(shell, key, value);
    }
    ShellVariable *variable = variable_named(shell, key);
    variable->written_name = name;
    return variable;
}

Scope scope_save(Script *shell)
{
    size_t size = shell->scope.count * sizeof(ShellVariable);
    if (!size || !shell_alive(shell))
        return (Scope){0};
    return (Scope){memcpy(pool_new(&shell->pool, size), shell->scope.items, size),
                   shell->scope.count};
}

void scope_restore(Script *shell, Scope saved)
{
    if (!pool_spend(&shell->pool, shell->scope.count * sizeof(Mark)))
        return;
    for (int i = 0; i < shell->scope.count; i++) {
        ShellVariable *variable = &shell->scope.items[i];
        if (variable->name[0] != '>')
            *variable = i < saved.count ? saved.items[i] : (ShellVariable){.name = variable->name};
    }
}
