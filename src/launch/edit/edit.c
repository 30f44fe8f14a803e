/* Makes each edit by the first of its proposals that reads back right. */
#include "launch/edit/editor.h"

#include "base/alloc.h"
#include "base/text.h"
#include "launch/launch.h"

/* As far as it can be made. */
static void make_edit(Editor *editor, const LaunchEdit *edit)
{
    const LaunchOption *option;
    editor->edit = edit;
    while (edit_distance(&editor->file, edit, &option)) {
        if (editor->file.syntax == SYNTAX_SHELL)
            script_propose(editor, option);
        else
            config_propose(editor, option);
        if (!editor->next_text)
            return;
        free(editor->text);
        launch_free(&editor->file);
        editor->text = editor->next_text;
        editor->file = editor->next_file;
        editor->next_text = NULL;
    }
}

static void tell_edit(const Editor *editor, const LaunchEdit *edit, Strings *by_hand)
{
    const LaunchOption *option;
    if (!edit_distance(&editor->file, edit, &option))
        return;
    const char *name = edit_name(edit), *value = edit->value ? edit->value : "";
    int line = option ? option->line
                      : text_line_of(editor->text, editor->text + editor->file.command_at.start);
    if (edit->action == EDIT_REMOVE)
        strings_add(by_hand, "line %d: remove %s", line, name);
    else if (option && option->value && edit->value)
        strings_add(by_hand, "line %d: change %s from %s to %s", line, name, option->value, value);
    else if (edit->action >= EDIT_NODES || (option && edit->value))
        strings_add(by_hand, "line %d: change %s to %s", line, name, value);
    else
        strings_add(by_hand, "line %d: add %s%s%s", line, name, *value ? " " : "", value);
}

static long long count_of(const LaunchOption *option)
{
    long number = option->unknown ? 0 : strtol(option->value, NULL, 10);
    return CLAMP(number, 0, 1 << 20);
}

/* A total of tasks or GPUs that the script gives outright has to follow the nodes. */
static void tell_totals(const LaunchFile *before, const LaunchFile *after, Strings *by_hand)
{
    long long old_gpus = (long long)before->nodes * before->gpus_per_node;
    for (int i = 0; i < after->option_count; i++) {
        const LaunchOption *option = &after->options[i];
        if (option->kind != OPTION_COUNT || !launch_among(option->name, "tasks gpus"))
            continue;
        long long count = count_of(option), wanted = count;
        if (count == old_gpus)
            wanted = (long long)after->nodes * after->gpus_per_node;
        else if (count == before->nodes)
            wanted = after->nodes;
        const LaunchOption *old = launch_find(before, OPTION_COUNT, option->name);
        if (count && wanted && wanted != count && old && count_of(old) == count)
            strings_add(by_hand, "line %d: change %s from %lld to %lld", option->line, option->name,
                        count, wanted);
    }
}

bool launch_edit(const char *name, const char *text, const Strings *variables,
                 const LaunchEdit *edits, int count, Buffer *out, Strings *by_hand, Error *error)
{
    Editor editor = {.variables = variables, .edits = edits, .edit_count = count};
    LaunchFile before;
    if (!launch_parse_all(name, text, variables, &before, error))
        return false;
    launch_parse_all(name, text, variables, &editor.file, error);
    editor.text = text_copy(text);
    /* One edit may clear the way for an earlier one. */
    for (int i = 0; i < 2 * count; i++)
        make_edit(&editor, &edits[i % count]);
    for (int i = 0; i < count; i++)
        tell_edit(&editor, &edits[i], by_hand);
    tell_totals(&before, &editor.file, by_hand);
    buffer_puts(out, editor.text);
    free(editor.text);
    launch_free(&editor.file);
    launch_free(&before);
    return true;
}
