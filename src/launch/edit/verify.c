/* Whether a proposed text does what was asked, and nothing else. */
#include "launch/edit/editor.h"

#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "launch/launch.h"

#include <stdlib.h>
#include <string.h>

/* Past this, what is left is for the user to do by hand. */
enum { MAX_WORK_MB = 2048 };

/* Options that only label a run, and may follow a variable that is changed. */
#define LABELS "wandb tensorboard exp-name job-name run-name log-dir log-file"

const char *edit_name(const LaunchEdit *edit)
{
    if (edit->action >= EDIT_NODES)
        return edit->action == EDIT_NODES ? "nodes" : "gpus-per-node";
    return edit->name + strspn(edit->name, "-+");
}

static bool concerns(const LaunchEdit *edit, const LaunchOption *option)
{
    return option->kind == (edit->action >= EDIT_NODES ? OPTION_COUNT : edit->kind) &&
           launch_same_name(option->name, edit_name(edit));
}

static bool satisfies(const LaunchEdit *edit, const LaunchOption *option)
{
    double a, b;
    if (edit->action == EDIT_REMOVE || option->unknown)
        return false;
    return text_equal(option->value, edit->value) ||
           (option->value && edit->value && parse_number(option->value, &a, NULL) &&
            parse_number(edit->value, &b, NULL) && a == b);
}

/* Slurm may start a task for each GPU, or one launcher for each node. */
static bool counts_gpus(const LaunchEdit *edit, const LaunchOption *option)
{
    return edit->action == EDIT_GPUS_PER_NODE && option->kind == OPTION_COUNT &&
           text_equal(option->name, "tasks-per-node") && !text_equal(option->value, "1");
}

int edit_distance(const LaunchFile *file, const LaunchEdit *edit, const LaunchOption **first)
{
    int mentions = 0, wrong = 0;
    *first = NULL;
    for (int i = file->option_count - 1; i >= 0; i--) {
        const LaunchOption *option = &file->options[i];
        if (!concerns(edit, option) && !counts_gpus(edit, option))
            continue;
        mentions++;
        if (!satisfies(edit, option) && !wrong++)
            *first = option;
        if (edit->action == EDIT_SET)
            break;
    }
    if (!mentions && edit->action >= EDIT_NODES)
        return !text_equal(
            edit->value,
            label_of("%d", edit->action == EDIT_NODES ? file->nodes : file->gpus_per_node).text);
    return mentions || edit->action == EDIT_REMOVE ? wrong : 1;
}

/* `option` is how it stands afterwards or, if `gone`, how it stood. */
static bool may_change(const Editor *editor, const LaunchOption *option, bool gone)
{
    const LaunchEdit *current = editor->edit;
    if (concerns(current, option) || (option->follows && !gone))
        return true;
    if (option->kind == OPTION_COUNT && current->action >= EDIT_NODES && !gone &&
        launch_among(option->name, "tasks gpus tasks-per-node"))
        return true;
    for (int i = 0; i < editor->edit_count; i++)
        if (concerns(&editor->edits[i], option))
            return gone ? editor->edits[i].action == EDIT_REMOVE
                        : satisfies(&editor->edits[i], option);
    if (option->kind == OPTION_VARIABLE)
        return !gone && !launch_mentions(option->name, "PARTITION VISIBLE_DEVICES");
    return !gone && launch_mentions(option->name, LABELS);
}

/* Whether each option that holds in `file` is the same in `other`, or may differ. */
static bool holds_in(const Editor *editor, const LaunchFile *file, const LaunchFile *other,
                     OptionKind kind)
{
    bool is_old = file == &editor->file, holds = true;
    Names own = {0}, others = {0};
    for (int i = other->option_count - 1; i >= 0; i--)
        if (other->options[i].kind == kind)
            names_add(&others, other->options[i].name, i);
    for (int i = file->option_count - 1; i >= 0 && holds; i--) {
        const LaunchOption *option = &file->options[i];
        if (option->kind != kind || names_add(&own, option->name, i) != i)
            continue;
        int match = names_find(&others, option->name);
        if (match < 0)
            holds = may_change(editor, option, is_old);
        else if (!is_old)
            holds = (text_equal(option->value, other->options[match].value) &&
                     text_equal(option->unknown, other->options[match].unknown)) ||
                    may_change(editor, option, false);
    }
    names_free(&own);
    names_free(&others);
    return holds;
}

/* A line that sets a variable, or holds nothing but flags, is a command of its own. */
static bool keeps_structure(const Editor *editor, const LaunchFile *after)
{
    const LaunchFile *before = &editor->file;
    bool own_line = editor->edit->kind == OPTION_VARIABLE || !before->words.count;
    if (after->syntax != before->syntax || after->words.count != before->words.count ||
        after->warnings.count != before->warnings.count ||
        after->fixed_words != before->fixed_words ||
        abs(after->commands - before->commands) > own_line)
        return false;
    for (int i = 0; i < after->words.count; i++)
        if (!text_equal(after->words.items[i], before->words.items[i]))
            return false;
    return true;
}

static bool is_acceptable(const Editor *editor, const LaunchFile *after)
{
    const LaunchOption *unused;
    if (edit_distance(after, editor->edit, &unused) >=
        edit_distance(&editor->file, editor->edit, &unused))
        return false;
    for (OptionKind kind = OPTION_FLAG; kind <= OPTION_COUNT; kind++)
        if (!holds_in(editor, &editor->file, after, kind) ||
            !holds_in(editor, after, &editor->file, kind))
            return false;
    return keeps_structure(editor, after);
}

void propose(Editor *editor, Span span, const char *format, ...)
{
    int length = editor->next_text ? 0 : strlen(editor->text);
    if (editor->next_text || editor->work >= (size_t)MAX_WORK_MB << 20 || span.start < 0 ||
        span.start > span.end || span.end > length)
        return;
    Buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_add(&text, editor->text, span.start);
    buffer_vprintf(&text, format, arguments);
    buffer_puts(&text, editor->text + span.end);
    va_end(arguments);
    LaunchFile after;
    bool read = launch_parse_all("", buffer_text(&text), editor->variables, &after, NULL);
    editor->work += after.work + 8 * text.length;
    if (read && is_acceptable(editor, &after)) {
        editor->next_text = text_copy(buffer_text(&text));
        editor->next_file = after;
    } else {
        launch_free(&after);
    }
    buffer_free(&text);
}
