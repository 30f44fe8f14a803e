#include "launch/shell/script.h"

#include "base/alloc.h"
#include "base/text.h"
#include "launch/shell/shell.h"

#include <string.h>

enum { MAX_POSITION = 99 };

static void give_variables(Script *shell)
{
    Fields positional = {0};
    for (int i = 0; i < shell->given->count; i++) {
        Traced pair = traced_of(&shell->pool, shell->given->items[i], 0);
        char *sign;
        long position = strtol(shell->given->items[i], &sign, 10);
        if (assignment_sign(pair))
            variable_assign(shell, pair, true)->exported = true;
        if (position < 1 || position > MAX_POSITION || *sign != '=')
            continue;
        for (int n = positional.count + 1; n <= position; n++)
            fields_add(&shell->pool, &positional,
                       variable_missing(shell, shell_number(shell, n, 0)));
        if (position <= positional.count)
            positional.items[position - 1] = traced_of(&shell->pool, sign + 1, 0);
    }
    variable_set(shell, "@", array_of(&shell->pool, positional));
}

/* torchtitan's run_train.sh takes its GPUs from a variable. */
static void count_named_gpus(Script *shell, ScriptJob *job)
{
    int index = names_find(&shell->names, "NGPU");
    if (job->counts || index < 0 || index >= job->scope.count || !job->scope.items[index].exported)
        return;
    LauncherCount *count = pool_new(&shell->pool, sizeof *count);
    *count = (LauncherCount){.kind = COUNT_GPUS_PER_NODE, .value = job->scope.items[index].value};
    job->counts = count;
}

/* A file that is meant to be sourced leaves its flags in variables. */
static void gather_flags(Script *shell)
{
    Fields words = {0};
    for (int i = 0; i < shell->scope.count; i++) {
        ShellVariable variable = shell->scope.items[i];
        Traced name = traced_of(&shell->pool, variable.name, 0),
               use = traced_of(&shell->pool, "${", 0);
        if (name_length(name) < name.length || traced_find(variable.value, '-') < 0)
            continue;
        traced_add(&shell->pool, &use, name, 0);
        traced_add(&shell->pool, &use, traced_of(&shell->pool, "[@]}", 0), 0);
        Fields own = {0};
        expand_fields(shell, use, &own);
        while (own.count && traced_is_hole(own.items[0]))
            own = fields_from(own, 1);
        for (int f = 0; f < own.count && job_is_flag(own.items[0]); f++)
            fields_add(&shell->pool, &words, own.items[f]);
    }
    shell->node = NULL;
    if (words.count)
        job_consider(shell, words);
    if (!job_found(shell))
        shell->job.score = 0;
}

static void report(Script *shell, LaunchFile *file)
{
    ScriptJob *job = &shell->job;
    if (!job->score)
        gather_flags(shell);
    if (!job->score)
        *job = (ScriptJob){.scope = scope_save(shell), .counts = shell->counts};
    if (job->rival_origin == job->origin && job->origin)
        shell_warn(shell, job->origin, "this starts several jobs; the first is read");
    else if (job->rival_origin)
        shell_warn(shell, job->rival_origin, "this starts another job; the one on line %d is read",
                   shell_line(shell, job->origin));
    arguments_report(shell, job, file);
    count_named_gpus(shell, job);
    counts_report(shell, job->counts, file);
    for (int i = 0, line = shell_line(shell, job->origin); i < file->option_count; i++) {
        file->options[i].line = line;
        file->options[i].conditional = shell->conditional[file->options[i].name_at.start];
    }
    file->command_at = job->command_at;
    file->commands = shell->commands;
}

static bool sets_partition(const LaunchFile *file)
{
    for (int i = 0; i < file->option_count; i++)
        if (text_ends(file->options[i].name, "_LAYER_PARTITION"))
            return true;
    return false;
}

bool script_read(const char *text, const Strings *variables, LaunchFile *file, Error *error)
{
    Script shell = {.source = text, .given = variables, .conditional = NEW(bool, strlen(text) + 1)};
    Traced script = traced_of(&shell.pool, text, 0);
    for (int i = 0; i < script.length; i++)
        script.marks[i].origin = i + 1;
    give_variables(&shell);
    counts_read_directives(&shell, script);
    run_text(&shell, script);
    if (shell_alive(&shell))
        report(&shell, file);
    bool ok = shell_alive(&shell);
    if (!ok)
        error_set(error, STATUS_BAD_INPUT, "line %d: %s", shell_line(&shell, shell.fault_origin),
                  shell.fault);
    else if (!shell.job.score && !sets_partition(file))
        ok = fail(error, "no command in it starts training or serving%s%s",
                  shell.warnings.count ? "; " : "",
                  shell.warnings.count ? shell.warnings.items[0] : "");
    file->warnings = shell.warnings;
    file->work = shell.pool.work;
    free(shell.conditional);
    free(shell.scope.items);
    names_free(&shell.names);
    names_free(&shell.unknown_names);
    strings_free(&shell.unknowns);
    pool_free(&shell.pool);
    return ok;
}
