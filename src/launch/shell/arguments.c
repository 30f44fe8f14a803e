/* The words and the environment of the job, as options. */
#include "launch/shell/shell.h"

#include "base/alloc.h"
#include "base/text.h"
#include "launch/literal.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static void set_unknown(Script *shell, LaunchOption *option, Traced text)
{
    int unknown = traced_unknown(text);
    if (unknown && !option->unknown)
        option->unknown = text_copy(shell->unknowns.items[unknown - 1]);
}

LaunchOption *arguments_add(Script *shell, LaunchFile *file, OptionKind kind, Traced name,
                            const Traced *value)
{
    const char *shown = shell_show(shell, name);
    LaunchOption *option = launch_add(file, kind, shown + strspn(shown, "-+"),
                                      value ? shell_show(shell, *value) : NULL, 0);
    option->name_at = traced_span(name);
    set_unknown(shell, option, name);
    if (value) {
        option->value_at = traced_span(*value);
        set_unknown(shell, option, *value);
    }
    return option;
}

/* The index of the '=' in a.b=c, +a=c or ++a=c; else 0. */
static int override_sign(Traced word)
{
    int at = 0;
    while (traced_at(word, at) == '+')
        at++;
    if (!name_length(traced_from(word, at)))
        return 0;
    while (isalnum((unsigned char)traced_at(word, at)) ||
           (at < word.length && strchr("_.-/@", word.chars[at])))
        at++;
    return traced_at(word, at) == '=' ? at : 0;
}

/* Hydra has its own quotes, lists, booleans and null. */
static void add_override(Script *shell, LaunchFile *file, Traced word)
{
    int sign = override_sign(word);
    Traced value = traced_from(word, sign + 1);
    LaunchOption *option =
        arguments_add(shell, file, OPTION_FLAG, traced_slice(word, 0, sign), &value);
    option->style = STYLE_OVERRIDE;
    if (!strchr("['\"", option->value[0]) && !launch_among(option->value, "True False null None"))
        return;
    char *plain;
    if (literal_value(option->value, &plain)) {
        free(option->value);
        option->value = plain;
    }
}

static bool is_number(Traced word)
{
    for (int i = 0; i < word.length; i++)
        if (!strchr("0123456789._", word.chars[i]))
            return false;
    return word.length > 0;
}

/* Such as $EXTRA_ARGS, which is no value of the flag before it. */
static bool stands_for_options(Script *shell, Traced word)
{
    static const char *const endings[] = {"args",    "arg",    "arguments", "opts",
                                          "options", "option", "flags",     "flag",
                                          "params",  "extra",  "overrides"};
    const char *name = traced_is_hole(word) ? shell_show(shell, word) : "";
    size_t length = strlen(name);
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (length > strlen(endings[i]) &&
            !strcasecmp(name + length - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

static bool is_value(Script *shell, Traced flag, Fields values, Traced word)
{
    int sign = override_sign(word);
    if (job_is_flag(word) || traced_is(word, "--") || traced_is(word, "\\") ||
        stands_for_options(shell, word))
        return false;
    if (!values.count)
        return traced_at(flag, 1) != '-' || traced_find(traced_slice(word, 0, sign), '.') < 0;
    if (sign || traced_is_hole(word) || !traced_trimmed(word).length)
        return false;
    /* After a number, only a blend of data sets goes on with words. */
    return !is_number(values.items[0]) || is_number(word) ||
           launch_mentions(shell_string(shell, flag), "data");
}

static bool is_surely_given(Script *shell, const LaunchFile *file, Traced flag)
{
    const char *name = shell_string(shell, flag);
    pool_spend(&shell->pool, 16 * file->option_count);
    const LaunchOption *earlier = launch_find(file, OPTION_FLAG, name + strspn(name, "-"));
    return earlier && !earlier->value && !earlier->unknown;
}

/* Returns how many words it took. */
static int add_flag(Script *shell, LaunchFile *file, Fields words)
{
    Traced flag = words.items[0];
    int sign = traced_find(flag, '=');
    if (sign >= 0) {
        Traced value = traced_from(flag, sign + 1);
        arguments_add(shell, file, OPTION_FLAG, traced_slice(flag, 0, sign), &value);
        return 1;
    }
    Fields values = {.items = words.items + 1};
    while (values.count + 1 < words.count && shell_alive(shell) &&
           is_value(shell, flag, values, values.items[values.count]))
        values.count++;
    Traced value = fields_join(&shell->pool, values);
    bool settled = !values.count && traced_unknown(flag) && is_surely_given(shell, file, flag);
    LaunchOption *option =
        arguments_add(shell, file, OPTION_FLAG, flag, values.count ? &value : NULL);
    if (settled)
        text_replace(&option->unknown, NULL);
    return 1 + values.count;
}

static Traced part_at(Traced text, Span span)
{
    return traced_slice(text, span.start, span.end);
}

/* The keys of a DeepSpeed config that the script writes. */
static void add_json(Script *shell, LaunchFile *file, Traced text)
{
    LaunchFile config = {0};
    if (literal_read_json(shell_string(shell, text), &config, NULL))
        for (int i = 0; i < config.option_count && file->option_count < LAUNCH_MAX_OPTIONS; i++) {
            const LaunchOption *key = &config.options[i];
            Traced value = part_at(text, key->value_at);
            const char *plain =
                traced_find(value, HOLE) < 0 ? key->value : shell_show(shell, value);
            LaunchOption *option = launch_add(file, key->kind, key->name, plain, 0);
            option->unknown = text_copy(key->unknown);
            option->style = key->style;
            option->name_at = traced_span(part_at(text, key->name_at));
            option->value_at = traced_span(value);
            set_unknown(shell, option, value);
        }
    pool_spend(&shell->pool, config.work);
    launch_free(&config);
}

static void add_written_config(Script *shell, const ScriptJob *job, LaunchFile *file)
{
    for (int i = 0; i < job->scope.count; i++) {
        const ShellVariable *written = &job->scope.items[i];
        if (written->name[0] != '>' || traced_at(traced_trimmed(written->value), 0) != '{' ||
            !pool_spend(&shell->pool, 16 * file->option_count))
            continue;
        for (int o = 0; o < file->option_count; o++)
            if (text_equal(file->options[o].value, written->name + 1)) {
                add_json(shell, file, written->value);
                break;
            }
    }
}

static void add_environment(Script *shell, const ScriptJob *job, LaunchFile *file)
{
    for (int i = 0; i < job->scope.count && file->option_count < LAUNCH_MAX_OPTIONS; i++) {
        const ShellVariable *variable = &job->scope.items[i];
        Traced name = traced_of(&shell->pool, variable->name, 0);
        /* Without a command, the text is a list of variables. */
        if (!variable->set || name_length(name) < name.length ||
            (!variable->exported && job->words.count) || text_starts(variable->name, "SLURM_"))
            continue;
        arguments_add(shell, file, OPTION_VARIABLE, name, &variable->value)->name_at =
            traced_span(variable->written_name);
    }
}

void arguments_report(Script *shell, const ScriptJob *job, LaunchFile *file)
{
    add_environment(shell, job, file);
    bool flagged = false;
    for (Fields rest = job->words; rest.count && shell_alive(shell);) {
        Traced word = rest.items[0];
        int taken = 1;
        if (file->option_count >= LAUNCH_MAX_OPTIONS)
            shell_fail(shell, job->origin, "more than 20000 options");
        else if (job_is_flag(word))
            taken = add_flag(shell, file, rest);
        else if (override_sign(word))
            add_override(shell, file, word);
        else if (stands_for_options(shell, word) || (flagged && traced_is_hole(word)))
            shell_warn(shell, job->origin, "%s is not known, and may hold more options",
                       shell_show(shell, word));
        else if (!traced_trimmed(word).length)
            file->fixed_words++;
        else if (!traced_is(word, "--"))
            strings_add(&file->words, "%s", shell_show(shell, word));
        flagged |= job_is_flag(word);
        rest = fields_from(rest, taken);
    }
    add_written_config(shell, job, file);
}
