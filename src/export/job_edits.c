#include "export/job_edits.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/option_names.h"
#include "framework/options.h"
#include "framework/read_back.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

typedef struct {
    const JobSources *job;
    const Framework *framework;
    const Launch *launch;
    Strings changed;
    JobEdits edits;
} EditLister;

static const char *own(EditLister *editor, char *text)
{
    if (text)
        APPEND(editor->edits.texts.items, editor->edits.texts.count, text);
    return text;
}

static void add_edit(EditLister *editor, LaunchEdit edit, bool optional)
{
    JobEdits *edits = &editor->edits;
    int count = edits->count;
    APPEND(edits->optional, count, optional);
    APPEND(edits->items, edits->count, edit);
}

/* What only the tables know of changes with the names that are worked out from it. */
static void add_ingredients(EditLister *editor)
{
    for (const char *const *statement = editor->framework->import->derived; *statement;
         statement++) {
        Strings words = strings_split(*statement, " !()");
        bool changes = strings_find(&editor->changed, words.items[0]) >= 0;
        for (int i = 1; changes && i < words.count; i++)
            if (islower((unsigned char)*words.items[i]) && !strchr(words.items[i], '.') &&
                isnan(framework_launch_value(editor->launch, words.items[i])))
                strings_add_once(&editor->changed, "%s", words.items[i]);
        strings_free(&words);
    }
}

/* A rule may be written in other terms than those of the change. */
static void add_consequences(Strings *changed)
{
    static const char *const consequences[][2] = {
        {"global_batch", "microbatches"}, {"microbatch_size", "microbatches"},
        {"replicas", "microbatches"},     {"replicas", "server_replicas"},
        {"layout", "laid_out"},           {"layout", "first_blocks"},
        {"layout", "last_blocks"},        {"layout", "counts_embedding"},
        {"layout", "counts_loss"},        {"layout", "chunks"},
        {"recompute", "recompute_layers"}};
    for (int i = 0; i < COUNT_OF(consequences); i++)
        if (strings_find(changed, consequences[i][0]) >= 0)
            strings_add_once(changed, "%s", consequences[i][1]);
}

static bool gives_changed(const EditLister *editor, const FrameworkOption *row)
{
    for (int i = 0; i < editor->changed.count; i++)
        if (import_gives(row, editor->changed.items[i]))
            return true;
    return false;
}

static bool rests_on_changed(const EditLister *editor, const FrameworkOption *row)
{
    for (int i = 0; i < editor->changed.count; i++)
        if (framework_rule_names(row->when, editor->changed.items[i]) ||
            framework_rule_names(row->value, editor->changed.items[i]))
            return true;
    return false;
}

static bool says(const LaunchOption *option, const char *value)
{
    const char *own_value = option->value ? option->value : "true";
    value = value ? value : "true";
    char *end, *own_end;
    bool same_number = strtod(value, &end) == strtod(own_value, &own_end) && !*end && !*own_end &&
                       *value && *own_value;
    return !option->unknown && (same_number || strcasecmp(own_value, value) == 0);
}

static bool in_sections(const EditLister *editor, OptionKind kind)
{
    return kind == OPTION_FLAG && editor->framework->import->sections &&
           editor->job->dialect != DIALECT_PLAIN;
}

static const char *new_name(EditLister *editor, const FrameworkOption *row, OptionKind kind)
{
    const char *prefix = editor->framework->syntax.prefix;
    if (!in_sections(editor, kind))
        return own(editor,
                   text_format("%s%s",
                               text_equal(prefix, "-") && editor->job->own.syntax == SYNTAX_SHELL
                                   ? strlen(row->name) > 3 && *row->name != '-' ? "--" : "-"
                                   : "",
                               row->name));
    const char *section =
        row->section && editor->job->dialect == DIALECT_SECTIONS ? row->section : "model";
    char *name = text_format("%s.%s", section, row->key ? row->key : row->name);
    for (char *c = name; (c = strchr(c, '-'));)
        *c = '_';
    return own(editor, name);
}

static void set_option(EditLister *editor, const FrameworkOption *row, OptionKind kind,
                       const LaunchOption *present, const char *written, bool optional)
{
    bool is_flag = editor->job->own.syntax == SYNTAX_SHELL && !in_sections(editor, kind);
    const char *value = *written  ? own(editor, import_plain_value(written))
                        : is_flag ? NULL
                                  : "true";
    /* A config's own number follows no other edit, and a framework may check it against them. */
    optional &= !present || present->follows || editor->job->own.syntax == SYNTAX_SHELL;
    if (is_flag && text_equal(value, "true"))
        value = NULL;
    if (kind == OPTION_VARIABLE && editor->job->own.syntax != SYNTAX_SHELL)
        strings_add(&editor->edits.by_hand, "start it with %s=%s", row->name, value);
    else if (!present || !says(present, value))
        add_edit(editor,
                 (LaunchEdit){.action = EDIT_SET,
                              .kind = kind,
                              .name = present ? present->name : new_name(editor, row, kind),
                              .value = value,
                              .list = *written == '['},
                 optional);
}

/* A number keeps its place, with the value that it now has; so does a switch in a config. */
static void clear_option(EditLister *editor, const FrameworkOption *row, OptionKind kind,
                         const LaunchOption *present)
{
    double number =
        row->value && !row->gives ? framework_launch_value(editor->launch, row->value) : NAN;
    LaunchEdit edit = {.action = EDIT_SET, .kind = kind, .name = present->name};
    if (!isnan(number))
        edit.value = own(editor, text_copy(format_exact(number).text));
    else if (text_equal(present->value, "true") && editor->job->own.syntax != SYNTAX_SHELL)
        edit.value = "false";
    else if (editor->job->own.syntax != SYNTAX_YAML)
        edit.action = EDIT_REMOVE;
    bool is_clear = text_equal(present->value, "false") ||
                    (editor->job->own.syntax == SYNTAX_YAML && !present->value);
    if (!is_clear && !(edit.value && says(present, edit.value)))
        add_edit(editor, edit, false);
}

static bool is_edited(const JobEdits *edits, const char *name)
{
    for (int i = 0; i < edits->count; i++)
        if (edits->items[i].name && launch_same_name(edits->items[i].name, name))
            return true;
    return false;
}

/* Whether a row that is written has this option of the file. */
static bool is_written(const EditLister *editor, FrameworkTable table, OptionKind kind,
                       const LaunchOption *present)
{
    Buffer value = {0};
    bool written = false;
    for (const FrameworkOption *row = table.rows; row->name && !written; row++)
        written = import_find_option(editor->framework, row, kind, &editor->job->own) == present &&
                  framework_option_value(row, editor->launch, &value);
    buffer_free(&value);
    return written;
}

/* Whether the option is there only to go with another, as our own export has it. */
static bool is_companion(const FrameworkOption *row, const LaunchOption *present)
{
    return row->text && !import_gives(row, NULL) && says(present, row->text);
}

/* An option that is no longer written goes if it said what has changed, or only went with that. */
static void edit_table(EditLister *editor, FrameworkTable table)
{
    OptionKind kind = table.of_environment ? OPTION_VARIABLE : OPTION_FLAG;
    Buffer value = {0};
    for (const FrameworkOption *row = table.rows; row->name; row++) {
        bool gives = gives_changed(editor, row);
        if (!gives && !rests_on_changed(editor, row))
            continue;
        const LaunchOption *present =
            import_find_option(editor->framework, row, kind, &editor->job->own);
        buffer_clear(&value);
        if (present && is_edited(&editor->edits, present->name))
            continue;
        if (framework_option_value(row, editor->launch, &value))
            set_option(editor, row, kind, present, buffer_text(&value),
                       row->value && import_gives(row, NULL) &&
                           !import_gives(row, "max_positions"));
        else if (present && (gives || (is_companion(row, present) && !table.of_environment)) &&
                 !is_written(editor, table, kind, present))
            clear_option(editor, row, kind, present);
    }
    buffer_free(&value);
}

/* Its nodes stay as large as they are, if they can. */
static void edit_launcher(EditLister *editor)
{
    const LaunchFile *file = &editor->job->own;
    int gpus = editor->launch->server_gpus, each = file->gpus_per_node, nodes = MAX(1, file->nodes);
    if (!each || gpus == (long)nodes * each || file->gpus_unknown)
        return;
    int wanted = gpus % each ? editor->launch->nodes : gpus / each;
    if (wanted != nodes)
        add_edit(
            editor,
            (LaunchEdit){.action = EDIT_NODES, .value = own(editor, text_format("%d", wanted))},
            false);
    if (gpus / wanted != each)
        add_edit(editor,
                 (LaunchEdit){.action = EDIT_GPUS_PER_NODE,
                              .value = own(editor, text_format("%d", gpus / wanted))},
                 false);
}

JobEdits job_edits_list(const JobSources *job, const Launch *launch, const Strings *changed)
{
    EditLister editor = {.job = job, .framework = framework_of(job->target), .launch = launch};
    strings_add_all(&editor.changed, changed);
    add_consequences(&editor.changed);
    add_ingredients(&editor);
    FrameworkTable tables[MOST_TABLES];
    for (int t = 0, count = framework_tables(editor.framework, tables); t < count; t++)
        edit_table(&editor, tables[t]);
    if (strings_find(changed, "gpus") >= 0)
        edit_launcher(&editor);
    strings_free(&editor.changed);
    return editor.edits;
}

void job_edits_remove(JobEdits *edits, int index)
{
    int after = --edits->count - index;
    memmove(edits->items + index, edits->items + index + 1, after * sizeof *edits->items);
    memmove(edits->optional + index, edits->optional + index + 1, after * sizeof *edits->optional);
}

void job_edits_free(JobEdits *edits)
{
    free(edits->items);
    free(edits->optional);
    strings_free(&edits->texts);
    strings_free(&edits->by_hand);
}
