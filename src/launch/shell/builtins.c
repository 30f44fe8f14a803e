/* The commands that change the shell's own state. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <string.h>

enum { MAX_LETTERS = 16 };

typedef Truth Builtin(Script *shell, Fields arguments);

static void declare(Script *shell, Traced word, bool expanded, const char *letters, bool local)
{
    const char *name = shell_string(shell, traced_slice(word, 0, name_length(word)));
    ShellVariable *variable = variable_named(shell, name);
    if (local && shell->locals) {
        APPEND(shell->locals->items, shell->locals->count, *variable);
        if (!assignment_sign(word))
            variable_set(shell, name, (Traced){0});
    }
    variable->keyed |= strchr(letters, 'A') != NULL;
    if (assignment_sign(word))
        variable_assign(shell, word, expanded);
    if (strchr(letters, 'i'))
        variable_set(shell, name, arithmetic_value(shell, variable_named(shell, name)->value));
    variable_named(shell, name)->exported |= strchr(letters, 'x') != NULL;
}

bool declaration_run(Script *shell, Fields raw_words)
{
    const char *command = shell_string(shell, raw_words.items[0]);
    if (!launch_among(command, "export declare typeset local readonly"))
        return false;
    const char *letters = strcmp(command, "export") ? "" : "x";
    bool local = launch_among(command, "declare typeset local");
    for (int i = 1; i < raw_words.count; i++) {
        Traced word = raw_words.items[i];
        Fields fields = {0};
        if (job_is_flag(word)) {
            letters = shell_string(shell, traced_slice(word, 0, MAX_LETTERS));
            local &= !strchr(letters, 'g');
        } else if (assignment_sign(word)) {
            declare(shell, word, false, letters, local);
        } else {
            expand_fields(shell, word, &fields);
        }
        for (int f = 0; f < fields.count; f++)
            declare(shell, fields.items[f], true, letters, local);
    }
    return true;
}

static Truth succeed(Script *shell, Fields arguments)
{
    return TRUTH_YES;
}

static Truth decline(Script *shell, Fields arguments)
{
    return TRUTH_NO;
}

static Truth test(Script *shell, Fields arguments)
{
    if (arguments.count && traced_is(arguments.items[arguments.count - 1], "]"))
        arguments.count--;
    return condition_truth(shell, arguments, false);
}

static Truth let(Script *shell, Fields arguments)
{
    Truth truth = TRUTH_NO;
    for (int i = 0; i < arguments.count; i++)
        truth = arithmetic_truth(shell, arguments.items[i]);
    return truth;
}

static Truth eval(Script *shell, Fields arguments)
{
    return run_text(shell, fields_join(&shell->pool, arguments));
}

static Truth source(Script *shell, Fields arguments)
{
    if (!arguments.count)
        return TRUTH_NO;
    const ShellVariable *file = variable_keyed(shell, ">", arguments.items[0], "");
    if (file->set)
        return run_text(shell, file->value);
    const char *path = file->name + 1;
    if (!launch_mentions(path, "activate conda bashrc profile"))
        shell_warn(shell, shell->origin, "%.200s is not read, so what it sets is not known", path);
    return TRUTH_YES;
}

static Truth unset(Script *shell, Fields arguments)
{
    for (int i = 0; i < arguments.count; i++) {
        ShellVariable *variable = variable_named(shell, shell_string(shell, arguments.items[i]));
        *variable = (ShellVariable){.name = variable->name};
    }
    return TRUTH_YES;
}

static Truth set(Script *shell, Fields arguments)
{
    if (arguments.count && traced_is(arguments.items[0], "--"))
        variable_set(shell, "@", array_of(&shell->pool, fields_from(arguments, 1)));
    return TRUTH_YES;
}

static long first_number(Script *shell, Fields arguments, long otherwise)
{
    return arguments.count ? strtol(shell_string(shell, arguments.items[0]), NULL, 10) : otherwise;
}

static Truth shift(Script *shell, Fields arguments)
{
    Fields items = array_items(&shell->pool, variable_named(shell, "@")->value);
    long count = first_number(shell, arguments, 1);
    variable_set(shell, "@",
                 array_of(&shell->pool, fields_from(items, CLAMP(count, 0, items.count))));
    return TRUTH_YES;
}

/* A script that stops before its job mostly lacks an argument, which is better named than fatal. */
static Truth leave(Script *shell, Fields arguments)
{
    if (shell->unsure || shell->nested || job_found(shell))
        shell->flow = FLOW_EXIT;
    else
        shell_warn(shell, shell->origin, "the script would stop here; the rest is read anyway");
    return TRUTH_YES;
}

static Truth leave_function(Script *shell, Fields arguments)
{
    if (shell->locals)
        shell->flow = FLOW_RETURN;
    return (Truth){first_number(shell, arguments, 0) == 0};
}

static Truth leave_loop(Script *shell, Fields arguments)
{
    shell->flow = FLOW_BREAK;
    return TRUTH_YES;
}

static Truth leave_round(Script *shell, Fields arguments)
{
    shell->flow = FLOW_CONTINUE;
    return TRUTH_YES;
}

static Fields split_input(Script *shell, Traced text)
{
    const ShellVariable *given = variable_named(shell, "IFS");
    const char *separators = given->set ? shell_string(shell, given->value) : " \t\n";
    Fields fields = {0};
    for (int start = 0, i = 0; i <= text.length && pool_spend(&shell->pool, strlen(separators));
         i++)
        if (strchr(separators, traced_at(text, i))) {
            if (i > start)
                fields_add(&shell->pool, &fields, traced_slice(text, start, i));
            start = i + 1;
        }
    return fields;
}

/* Without -d, only the first line is read, so a loop over lines has an unknown end. */
static Truth read_input(Script *shell, Fields arguments)
{
    Traced text = shell->input ? *shell->input : (Traced){0};
    bool whole = false, array = false;
    while (arguments.count && job_is_flag(arguments.items[0])) {
        const char *flag = shell_string(shell, arguments.items[0]);
        whole |= strchr(flag, 'd') != NULL;
        array |= strchr(flag, 'a') != NULL;
        arguments = fields_from(arguments, strpbrk(flag, "dpntu") && strlen(flag) < 4 ? 2 : 1);
    }
    if (!whole && traced_find(text, '\n') >= 0)
        text = traced_slice(text, 0, traced_find(text, '\n'));
    Fields fields = split_input(shell, text);
    for (int i = 0; i < arguments.count; i++) {
        Fields own = fields_from(fields, i);
        own.count = i + 1 < arguments.count ? MIN(own.count, 1) : own.count;
        Traced value = array ? array_of(&shell->pool, own) : fields_join(&shell->pool, own);
        if (!array && arguments.count == 1)
            value = traced_trimmed(text);
        if (!shell->input || (!whole && traced_unknown(text)))
            value = shell_hole(shell, shell_unknown(shell, "$(read ", arguments.items[i], ")"), 0);
        variable_set(shell, shell_string(shell, arguments.items[i]), value);
    }
    return (Truth){true, shell->testing ? shell_unknown(shell, "$(read)", (Traced){0}, "") : 0};
}

bool builtin_run(Script *shell, Fields words, Truth *status)
{
    static const struct {
        const char *names;
        Builtin *run;
    } builtins[] = {
        {": true cd pushd popd trap wait ulimit umask shopt alias", succeed},
        {"false getopts", decline},
        {"test [", test},
        {"let", let},
        {"eval", eval},
        {"source .", source},
        {"unset", unset},
        {"set", set},
        {"shift", shift},
        {"exit", leave},
        {"return", leave_function},
        {"break", leave_loop},
        {"continue", leave_round},
        {"read mapfile readarray", read_input},
    };
    const char *name = shell_string(shell, words.items[0]);
    for (int i = 0; i < COUNT_OF(builtins); i++)
        if (launch_among(name, builtins[i].names)) {
            *status = builtins[i].run(shell, fields_from(words, 1));
            return true;
        }
    return false;
}
