#include "command/shell.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "model/selection.h"
#include "read/source.h"

#include <string.h>

void shell_say(Shell *shell, const char *format, ...)
{
    if (shell->message.length)
        buffer_puts(&shell->message, "; ");
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&shell->message, format, arguments);
    va_end(arguments);
}

bool shell_position(const Shell *shell, const char *argument, int *position, Error *error)
{
    const State *now = &shell->session.now;
    *position = shell->cursor;
    if (!*argument)
        return true;
    char *name = shell_unquoted(argument);
    int layer;
    bool ok = selection_one(now->model, name, &layer, error);
    free(name);
    if (ok)
        *position = plan_position_of(&now->plan, layer);
    return ok;
}

int shell_active_cut(const Shell *shell)
{
    const Plan *plan = &shell->session.now.plan;
    int stage = plan_stage_at(plan, shell->cursor);
    return shell->on_cut ? stage : MIN(stage + 1, plan->stage_count - 1);
}

bool shell_commit(Shell *shell, State *state, Error *error)
{
    return session_commit(&shell->session, state, shell->amend ? COMMIT_AMEND : COMMIT_STEP, error);
}

void shell_command_names(const Shell *shell, Strings *names)
{
    const Command *tables[] = {shell->more_commands, command_table};
    for (int t = 0; t < COUNT_OF(tables); t++)
        for (const Command *command = tables[t]; command && command->name; command++)
            strings_add(names, "%s", command->name);
}

const Command *shell_find(const Shell *shell, const char *line, Error *error)
{
    static const char *const short_forms[][2] = {
        {"w", "write"}, {"q", "quit"}, {"q!", "quit!"}, {"e", "open"}, {"u", "undo"}};
    line += strspn(line, ": \t");
    char *name = shell_word(&line);
    for (int i = 0; i < COUNT_OF(short_forms); i++)
        if (text_equal(name, short_forms[i][0]))
            text_replace(&name, short_forms[i][1]);
    const Command *tables[] = {shell->more_commands, command_table}, *exact = NULL, *begun = NULL;
    bool ambiguous = false;
    Strings names = {0};
    for (int t = 0; t < COUNT_OF(tables); t++)
        for (const Command *command = tables[t]; !exact && command && command->name; command++) {
            exact = text_equal(command->name, name) ? command : NULL;
            if (!text_starts(command->name, name) || (begun && begun->since < command->since))
                continue;
            if (begun && begun->since > command->since) {
                begun = NULL;
                ambiguous = false;
            }
            ambiguous |= begun && !text_equal(begun->name, command->name);
            begun = begun ? begun : command;
        }
    if (!exact && (!begun || ambiguous)) {
        shell_command_names(shell, &names);
        text_unknown(error, STATUS_BAD_USAGE, "command", name, &names);
    }
    strings_free(&names);
    free(name);
    return exact ? exact : ambiguous ? NULL : begun;
}

static void settle_cursor(Shell *shell)
{
    const Plan *plan = &shell->session.now.plan;
    shell->cursor = CLAMP(shell->cursor, 0, plan->layer_count - 1);
    shell->on_cut &=
        shell->cursor && plan->first[plan_stage_at(plan, shell->cursor)] == shell->cursor;
}

/* Whether any word of its usage stands outside brackets. */
static bool needs_argument(const Command *command)
{
    int depth = 0;
    for (const char *at = command->usage; *at; at++) {
        if (!depth && *at != '[' && *at != ' ')
            return true;
        depth += (*at == '[') - (*at == ']');
    }
    return false;
}

bool shell_run(Shell *shell, const char *line, Error *error)
{
    buffer_clear(&shell->message);
    buffer_clear(&shell->page);
    line += strspn(line, ": \t");
    if (!*line || *line == '#')
        return true;
    const Command *command = shell_find(shell, line, error);
    if (!command)
        return false;
    free(shell_word(&line));
    char *argument = text_trimmed(line, strlen(line));
    bool fitting = *argument ? *command->usage : !needs_argument(command);
    bool ok = fitting ? command->run(shell, argument, error)
                      : fail_usage(error, "usage: %s %s", command->name, command->usage);
    free(argument);
    settle_cursor(shell);
    memset(&shell->row, 0, sizeof shell->row);
    inputs_add_state(&shell->inputs, &shell->session.now);
    return ok;
}

bool shell_run_file(Shell *shell, const char *path, Error *error)
{
    Buffer text = {0};
    bool ok = source_read_file(path, &text, error);
    inputs_add(&shell->inputs, path, false);
    const char *at = buffer_text(&text);
    for (int number = 1; ok && *at; number++) {
        size_t length = strcspn(at, "\n");
        char *line = text_slice(at, length);
        ok = shell_run(shell, line, error) || fail_at(error, "%s:%d", path, number);
        free(line);
        at += length + (at[length] != '\0');
    }
    buffer_free(&text);
    return ok;
}

const char *shell_save_path(const Shell *shell)
{
    /* Undo can bring back another model, which must not be written over this one's file. */
    return text_equal(shell->saved.path, shell->session.now.path) ? shell->save_path : NULL;
}

bool shell_unsaved(const Shell *shell)
{
    return !state_equal(&shell->saved, &shell->session.now);
}

void shell_mark_saved(Shell *shell)
{
    state_free(&shell->saved);
    shell->saved = state_copy(&shell->session.now);
}

/* Those of the file just opened. One that was kept here under the same name stays. */
static void take_kept_plans(Shell *shell)
{
    State *now = &shell->session.now;
    for (int i = 0; i < now->kept.count; i++) {
        const KeptPlan *kept = &now->kept.items[i];
        bool is_new = kept->plan.layer_count == now->model->layer_count;
        for (int k = 0; k < shell->kept.count; k++)
            is_new &= !text_equal(shell->kept.items[k].name, kept->name);
        Trial trial;
        if (is_new && trial_predict(&trial, now->model, &kept->settings, &kept->plan, NULL))
            trials_add(&shell->kept, &trial, "%s", kept->name);
    }
    kept_plans_free(&now->kept);
}

bool shell_open(Shell *shell, const char *path, const Settings *settings, const Settings *usual,
                Error *error)
{
    if (!session_open(&shell->session, path, settings, usual, error))
        return false;
    take_kept_plans(shell);
    shell->cursor = shell->on_cut = 0;
    shell->tables[TABLE_SEARCH].revision = 0;
    text_replace(&shell->save_path, shell->session.now.is_saved_plan ? path : NULL);
    shell_mark_saved(shell);
    inputs_add_state(&shell->inputs, &shell->session.now);
    return true;
}

Study shell_study(const Shell *shell)
{
    Study study = session_study(&shell->session);
    study.kept = &shell->kept;
    if (shell->remedies.revision == shell->session.revision)
        study.remedies = &shell->remedies.trials;
    if (shell->pipeline_revision == shell->session.revision)
        study.pipeline = &shell->pipeline;
    if (shell->tables[TABLE_CHANGES].revision == shell->session.revision)
        study.changes = &shell->tables[TABLE_CHANGES].trials;
    if (shell->tables[TABLE_SEARCH].revision)
        study.search = &shell->tables[TABLE_SEARCH].trials;
    return study;
}

Trial shell_trial(const Shell *shell)
{
    const State *now = &shell->session.now;
    Trial trial;
    trial_predict(&trial, now->model, &now->settings, &now->plan, NULL);
    trial.outcome = now->outcome;
    return trial;
}

void shell_free(Shell *shell)
{
    for (int id = 0; id < TABLE_COUNT; id++)
        trials_free(&shell->tables[id].trials);
    free(shell->load_points.items);
    trials_free(&shell->remedies.trials);
    trials_free(&shell->kept);
    trial_free(&shell->pipeline);
    free(shell->warned_of);
    free(shell->left_out);
    free(shell->save_path);
    inputs_free(&shell->inputs);
    state_free(&shell->saved);
    buffer_free(&shell->message);
    buffer_free(&shell->page);
    session_free(&shell->session);
}
