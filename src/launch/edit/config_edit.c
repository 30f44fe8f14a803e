/* Proposals for YAML, TOML, JSON and Python's assignments. */
#include "launch/edit/editor.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool is_python(const Editor *editor)
{
    const LaunchFile *file = &editor->file;
    return file->syntax == SYNTAX_TOML && file->option_count &&
           text_starts(editor->text + file->options[file->option_count - 1].name_at.start,
                       "config.");
}

static bool is_number(const char *text)
{
    char *end;
    strtod(text, &end);
    return isdigit((unsigned char)text[*text == '-']) && !*end;
}

static bool is_plain_yaml(const char *text)
{
    return isalpha((unsigned char)*text) && !strpbrk(text, " :#,[]{}\"'|*\n") &&
           !launch_among(text, "yes no on off null Yes No On Off None True False");
}

/* `quote` is how a string is quoted, or NUL for only where it must be. */
static void put_scalar(Buffer *out, const Editor *editor, const char *value, char quote)
{
    bool python = is_python(editor);
    if (!value) {
        buffer_puts(out, python ? "None" : "null");
    } else if (launch_among(value, "true false")) {
        buffer_printf(out, "%c%s", python ? toupper(*value) : *value, value + 1);
    } else if (is_number(value) || (python && text_ends(value, "()")) ||
               (!quote && editor->file.syntax == SYNTAX_YAML && is_plain_yaml(value))) {
        buffer_puts(out, value);
    } else if (quote == '\'' && !strchr(value, '\'')) {
        buffer_printf(out, "'%s'", value);
    } else {
        buffer_putc(out, '"');
        for (const char *c = value; *c; c++)
            buffer_printf(out, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c);
        buffer_putc(out, '"');
    }
}

static void put_list(Buffer *out, const Editor *editor, const char *value, const char *parts,
                     bool quoted, const char *separator)
{
    /* torchtitan's lists of modules are nested even when each holds one. */
    bool nested = *parts == ' ' && (strchr(value, ',') || strstr(editor->edit->name, "fqns"));
    Strings items = strings_split(value, parts);
    buffer_putc(out, '[');
    for (int i = 0; i < items.count; i++) {
        buffer_puts(out, i ? separator : "");
        if (nested)
            put_list(out, editor, items.items[i], ",", quoted, separator);
        else if (quoted)
            put_scalar(out, editor, items.items[i], '\0');
        else
            buffer_puts(out, items.items[i]);
    }
    buffer_putc(out, ']');
    strings_free(&items);
}

char *config_list(const Editor *editor, bool quoted, const char *separator)
{
    Buffer list = {0};
    put_list(&list, editor, editor->edit->value, " ", quoted, separator);
    return buffer_take(&list);
}

static char *written_value(const Editor *editor, char quote)
{
    if (editor->edit->list && editor->edit->value)
        return config_list(editor, true, ", ");
    Buffer text = {0};
    put_scalar(&text, editor, editor->edit->value, quote);
    return buffer_take(&text);
}

static void propose_value(Editor *editor, const LaunchOption *option)
{
    const char *text = editor->text, *wanted = editor->edit->value;
    Span span = option->value_at;
    if (text[span.start] == '&') {
        span.start += strcspn(text + span.start, " \n");
        span.start += strspn(text + span.start, " ");
    }
    char quote = text[span.start] == '"' || text[span.start] == '\'' ? text[span.start] : '\0';
    char *value = written_value(editor, quote);
    /* A number that was a string stays one. */
    if (quote && wanted && option->value && is_number(option->value) && !editor->edit->list)
        propose(editor, span, "%c%s%c", quote, wanted, quote);
    if (editor->file.syntax == SYNTAX_YAML &&
        (span.start == span.end || line_end(text, option->name_at.end) < span.start))
        propose(editor, (Span){option->name_at.end, span.end}, ": %s", value);
    else if (span.end)
        propose(editor, span, "%s", value);
    free(value);
}

/* After the value and whatever else its last line holds. A block of text ends in a line end. */
static int entry_end(const char *text, const LaunchOption *option)
{
    int end = MAX(option->value_at.end, option->name_at.end);
    return text[end - 1] == '\n' ? end - 1 : line_end(text, end);
}

static void propose_removal(Editor *editor, const LaunchOption *option)
{
    const char *text = editor->text;
    Span span = {option->name_at.start, option->value_at.end};
    if (option->style == STYLE_BLOCK) {
        int end = entry_end(text, option);
        propose(editor, (Span){line_start(text, span.start), end + (text[end] == '\n')}, "%s", "");
        /* A mapping without keys would be null. */
        propose(editor, span, "{}");
        return;
    }
    /* In a script, the value may stand in a variable. */
    if (editor->file.syntax == SYNTAX_SHELL)
        span.end = option->name_at.end + strcspn(text + option->name_at.end, ",\n");
    const char *after = text_skip_space(text + span.end);
    int before = span.start;
    while (before > 0 && isspace((unsigned char)text[before - 1]))
        before--;
    if (*after == ',')
        propose(editor, (Span){span.start, text_skip_space(after + 1) - text}, "%s", "");
    else
        propose(editor, (Span){before - (before && text[before - 1] == ','), span.end}, "%s", "");
}

/* "a": {"b": value}, for the key a.b. */
static char *inline_entry(const Editor *editor, const char *key, const char *value)
{
    LaunchSyntax syntax = editor->file.syntax;
    const char *quote = syntax == SYNTAX_YAML || syntax == SYNTAX_TOML ? "" : "\"";
    Strings keys = strings_split(key, ".");
    Buffer entry = {0};
    for (int i = 0; i < keys.count; i++)
        buffer_printf(&entry, "%s%s%s%s%s ", i ? "{" : "", quote, keys.items[i], quote,
                      syntax == SYNTAX_TOML ? " =" : ":");
    buffer_puts(&entry, value);
    for (int i = 1; i < keys.count; i++)
        buffer_putc(&entry, '}');
    strings_free(&keys);
    return buffer_take(&entry);
}

static void propose_inline(Editor *editor, const LaunchOption *relative, const char *key,
                           const char *value)
{
    const char *text = editor->text;
    int start = relative->name_at.start;
    char *entry = inline_entry(editor, key, value);
    char *gap = begins_line(text, start) ? text_format("\n%.*s", indentation(text, start),
                                                       text + line_start(text, start))
                                         : text_copy(" ");
    if (editor->file.syntax == SYNTAX_SHELL)
        propose(editor, point(start), "%s,%s", entry, gap);
    else
        propose(editor, point(relative->value_at.end), ",%s%s", gap, entry);
    free(gap);
    free(entry);
}

static int indentation_step(const Editor *editor)
{
    for (int i = 0; i < editor->file.option_count; i++) {
        int step = indentation(editor->text, editor->file.options[i].name_at.start);
        const char *dot = strchr(editor->file.options[i].name, '.');
        if (step && dot && !strchr(dot + 1, '.'))
            return step;
    }
    return 2;
}

static void propose_yaml(Editor *editor, const LaunchOption *relative, const char *key,
                         const char *value)
{
    int start = relative->name_at.start, column = start - line_start(editor->text, start),
        step = indentation_step(editor);
    Strings keys = strings_split(key, ".");
    Buffer lines = {0};
    for (int i = 0; i < keys.count; i++)
        buffer_printf(&lines, "\n%*s%s:", column + i * step, "", keys.items[i]);
    propose(editor, point(entry_end(editor->text, relative)), "%s %s", buffer_text(&lines), value);
    buffer_free(&lines);
    strings_free(&keys);
}

static void propose_toml(Editor *editor, const LaunchOption *relative, const char *key,
                         const char *value)
{
    const char *text = editor->text, *own = strrchr(relative->name, '.');
    Span name = relative->name_at;
    /* What comes before the relative's own key: indentation, and any dotted keys. */
    int line = line_start(text, name.start),
        lead = name.end - strlen(own ? own + 1 : relative->name) - line;
    if (relative->kind == OPTION_FLAG && lead >= 0 && !strchr(key, '.'))
        propose(editor, point(entry_end(text, relative)), "\n%.*s%s = %s", lead, text + line, key,
                value);
}

/* A table that is empty or not there yet. */
static void propose_table(Editor *editor, const char *value)
{
    const char *text = editor->text, *name = editor->edit->name, *dot = strrchr(name, '.');
    int length = strlen(text);
    const char *gap = length && text[length - 1] != '\n' ? "\n" : "";
    char *table = text_slice(name, dot ? dot - name : 0);
    const LaunchOption *header = launch_find(&editor->file, OPTION_SECTION, table);
    if (is_python(editor))
        propose(editor, point(length), "%sconfig.%s = %s\n", gap, name, value);
    else if (!dot)
        propose(editor, point(0), "%s = %s\n", name, value);
    else if (header)
        propose(editor, point(entry_end(text, header)), "\n%s = %s", dot + 1, value);
    else
        propose(editor, point(length), "%s\n[%s]\n%s = %s\n", gap, table, dot + 1, value);
    free(table);
}

/* False if the file has no such parent. */
static bool propose_within(Editor *editor, const char *parent, const char *key, const char *value)
{
    const LaunchOption *relatives[MAX_RELATIVES],
        *section = launch_find(&editor->file, OPTION_SECTION, parent);
    int count = find_relatives(editor, parent, relatives);
    for (int i = 0; i < count; i++)
        if (relatives[i]->style == STYLE_INLINE)
            propose_inline(editor, relatives[i], key, value);
        else if (editor->file.syntax == SYNTAX_YAML)
            propose_yaml(editor, relatives[i], key, value);
        else
            propose_toml(editor, relatives[i], key, value);
    if (section && !count && editor->text[section->value_at.start] == '{') {
        char *entry = inline_entry(editor, key, value);
        propose(editor, point(section->value_at.start + 1), "%s", entry);
        free(entry);
    }
    /* A mapping that has only merged keys. */
    if (section && section->name_at.end && editor->file.syntax == SYNTAX_YAML &&
        text_starts(editor->text + section->value_at.start, "<<"))
        propose_yaml(
            editor,
            &(LaunchOption){.name_at = {section->value_at.start}, .value_at = section->value_at},
            key, value);
    return section || count || launch_find(&editor->file, OPTION_FLAG, parent);
}

static void propose_addition(Editor *editor)
{
    const char *name = editor->edit->name;
    char *value = written_value(editor, '\0');
    bool found = false;
    for (int cut = strlen(name); cut >= 0 && !found; cut--) {
        if (cut && name[cut] != '.')
            continue;
        char *parent = text_slice(name, cut);
        found = propose_within(editor, parent, name + cut + (cut > 0), value);
        free(parent);
    }
    if (editor->file.syntax == SYNTAX_TOML)
        propose_table(editor, value);
    free(value);
}

void config_propose(Editor *editor, const LaunchOption *option)
{
    const LaunchEdit *edit = editor->edit;
    /* TOML has no null. */
    if (edit->action >= EDIT_NODES || edit->kind != OPTION_FLAG ||
        (option && !option->name_at.end) ||
        (edit->action == EDIT_SET && !edit->value && editor->file.syntax == SYNTAX_TOML &&
         !is_python(editor)))
        return;
    if (option && edit->action == EDIT_REMOVE) {
        propose_removal(editor, option);
        return;
    }
    if (option)
        propose_value(editor, option);
    /* A key that is merged in from an anchor is overridden where it is used. */
    if (!option || (option->follows && editor->file.syntax == SYNTAX_YAML))
        propose_addition(editor);
}
