/* Proposals for a shell script. */
#include "launch/edit/editor.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:=@%"

enum { MAX_ENDS = 12 };

/* Where the words of an option may end, as far as the text alone can tell. */
typedef struct {
    int at[MAX_ENDS], count;
} Ends;

/* A value may pass through no shell's quoting, or one, or two. */
static const struct {
    const char *open, *close, *escape;
} quotings[] = {
    {"'", "'", ""},     {"", "", ""},   {"\\\"", "\\\"", ""}, {"\"", "\"", ""},
    {"\"'", "'\"", ""}, {"", "", "\\"}, {"", "", "\\\\\\"},
};

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static char *quoted(const char *value, int quoting, bool list)
{
    Buffer text = {0};
    do {
        size_t length = strcspn(value, list ? " " : "");
        bool plain = length && strspn(value, PLAIN) >= length;
        buffer_puts(&text, plain ? "" : quotings[quoting].open);
        for (; length; length--, value++)
            buffer_printf(&text, "%s%c", strchr(PLAIN, *value) ? "" : quotings[quoting].escape,
                          *value);
        buffer_printf(&text, "%s%s", plain ? "" : quotings[quoting].close, *value ? " " : "");
    } while (*value++);
    return buffer_take(&text);
}

/* The ways to write the edit's value, each after `before`. */
static Strings spellings(const Editor *editor, const char *before, OptionStyle style)
{
    const LaunchEdit *edit = editor->edit;
    Strings all = {0};
    bool hydra = style == STYLE_OVERRIDE;
    if (!edit->value) {
        strings_add(&all, "%s", hydra ? "=null" : "");
        return all;
    }
    char *value = hydra && edit->list ? config_list(editor, false, ",") : text_copy(edit->value);
    /* Hydra's own grammar wants quotes too. */
    if (hydra && !edit->list && value[strspn(value, PLAIN "*|")]) {
        free(value);
        value = text_format("\"%s\"", edit->value);
    }
    for (int i = 0; i < COUNT_OF(quotings); i++) {
        char *word = quoted(value, i, edit->list && !hydra);
        strings_add_once(&all, "%s%s", before, word);
        free(word);
    }
    free(value);
    return all;
}

static void propose_spellings(Editor *editor, Span span, const char *before, const char *joint,
                              OptionStyle style, const char *after)
{
    Strings all = spellings(editor, joint, style);
    for (int i = 0; i < all.count; i++)
        propose(editor, span, "%s%s%s", before, all.items[i], after);
    strings_free(&all);
}

static bool begins_other(const char *at)
{
    at += strspn(at, " \t");
    at += is_quote(*at);
    return *at == '#' || (*at == '-' && !isdigit((unsigned char)at[1]));
}

static Ends find_ends(const char *text, int start)
{
    Ends ends = {0};
    int depth = 0;
    char quote = 0;
    for (int i = start; ends.count < MAX_ENDS; i++) {
        char c = text[i];
        bool outside = !depth && !quote, continues = c == '\\' && text[i + 1] == '\n';
        bool stops = !c || c == '\n' || continues ||
                     (outside && (strchr(";|&)>", c) || (c == ' ' && begins_other(text + i))));
        bool after_word = i == start || !isspace((unsigned char)text[i - 1]);
        if (outside && after_word && (stops || strchr(" \t\"'\\,}", c)))
            ends.at[ends.count++] = i;
        if (stops)
            break;
        if (c == '\\' && text[i + 1] && !is_quote(text[i + 1]))
            i++;
        else if (is_quote(c) && !depth && (!quote || quote == c))
            quote = quote ? 0 : c;
        else if (quote != '\'')
            depth += (c == '(' || c == '{') - (depth && (c == ')' || c == '}'));
    }
    return ends;
}

/* Just after the name, and after its own closing quote. */
static int name_end(const char *text, const LaunchOption *option)
{
    Span name = option->name_at;
    return name.end +
           (name.start && is_quote(text[name.end]) && text[name.start - 1] == text[name.end]);
}

static int value_start(const char *text, const LaunchOption *option)
{
    int at = name_end(text, option);
    if (text[at] == '=')
        return at + 1;
    for (at += text[at] == ':';
         text[at] == ' ' || text[at] == '\t' || text_starts(text + at, "\\\n");)
        at += text[at] == '\\' ? 2 : 1;
    return at;
}

static Ends option_ends(const char *text, const LaunchOption *option)
{
    if (!option->value)
        return (Ends){{name_end(text, option)}, 1};
    int start = value_start(text, option);
    Ends ends = find_ends(text, start);
    if (ends.count > 1 && ends.at[0] == start)
        memmove(ends.at, ends.at + 1, --ends.count * sizeof *ends.at);
    /* Within a string, a value may hold what would otherwise end a command. */
    if (option->value_at.start == start && ends.count && ends.count < MAX_ENDS &&
        option->value_at.end > ends.at[ends.count - 1])
        ends.at[ends.count++] = option->value_at.end;
    return ends;
}

static void propose_value(Editor *editor, const LaunchOption *option)
{
    const char *text = editor->text, *value = editor->edit->value;
    Span own = option->value_at;
    /* First where the value is written, which may be an assignment or a default. */
    if (own.end && value) {
        if (own.start && is_quote(text[own.start - 1]))
            propose(editor, own, "%s", value);
        propose_spellings(editor, own, "", "", option->style, "");
    }
    if (!option->name_at.end)
        return;
    int name = name_end(text, option), start = value_start(text, option);
    bool whole = !option->value || !value ||
                 (editor->edit->list && text[name] == '=' && option->style == STYLE_FLAG);
    Ends ends = option_ends(text, option);
    for (int i = 0; i < ends.count; i++) {
        if (whole) {
            propose_spellings(editor, (Span){name, ends.at[i]}, "", " ", option->style, "");
            continue;
        }
        if (is_quote(text[start]) && ends.at[i] > start + 1 && text[ends.at[i] - 1] == text[start])
            propose(editor, (Span){start + 1, ends.at[i] - 1}, "%s", value);
        propose_spellings(editor, (Span){start, ends.at[i]}, "", "", option->style, "");
    }
    /* In "--name=value", a list needs words of its own. */
    if (whole && ends.count && option->name_at.start && is_quote(text[option->name_at.start - 1]))
        propose_spellings(editor, (Span){name, ends.at[0] + 1}, "\"", " ", option->style, "");
}

/* Takes the span's line with it, if nothing else is there. */
static void propose_cut(Editor *editor, Span span)
{
    const char *text = editor->text;
    int after = span.end + strspn(text + span.end, " \t"), line = line_start(text, span.start);
    int before = span.start;
    while (before > line && isspace((unsigned char)text[before - 1]))
        before--;
    bool alone = before == line, continued = line >= 2 && text[line - 2] == '\\';
    if (alone && text_starts(text + after, "\\\n"))
        propose(editor, (Span){line, after + 2}, "%s", "");
    if (alone && continued) {
        int previous = line - 2;
        while (previous > 0 && text[previous - 1] == ' ')
            previous--;
        propose(editor, (Span){previous, span.end}, "%s", "");
    }
    if (alone && text[after] == '\n')
        propose(editor, (Span){line, after + 1}, "%s", "");
    propose(editor,
            alone || before == span.start ? (Span){span.start, after} : (Span){before, span.end},
            "%s", "");
    propose(editor, span, "%s", "");
}

static void propose_removal(Editor *editor, const LaunchOption *option)
{
    static const char *const leaders[] = {"export ", "-e ", "--env ", "-x ", ""};
    const char *text = editor->text;
    int start = option->name_at.start;
    Ends ends = option_ends(text, option);
    for (int i = 0; i < ends.count; i++) {
        int end = ends.at[i];
        bool own_quotes = name_end(text, option) > option->name_at.end;
        if (own_quotes && !option->value)
            propose_cut(editor, (Span){start, end - 1});
        for (int l = 0; l < COUNT_OF(leaders) && !own_quotes; l++) {
            int from = start - (int)strlen(leaders[l]);
            if (from >= 0 && text_starts(text + from, leaders[l]))
                propose_cut(editor, (Span){from, end});
        }
        if (start && is_quote(text[start - 1]))
            propose_cut(editor,
                        (Span){start - 1, end + (!own_quotes && text[end] == text[start - 1])});
    }
}

/* The new option's name, as its relative would have it. */
static char *written_name(const Editor *editor, const LaunchOption *relative, OptionStyle style)
{
    const char *name = editor->edit->name;
    if (*name == '-' || *name == '+')
        return text_copy(name);
    /* Hydra refuses to override a key that its config lacks, unless told to add it. */
    if (style == STYLE_OVERRIDE)
        return text_format("%s%s", editor->text[relative->name_at.start] == '+' ? "++" : "", name);
    return text_format("--%s", name);
}

static void propose_beside(Editor *editor, const LaunchOption *relative)
{
    const char *text = editor->text, *wanted = editor->edit->name;
    OptionStyle style =
        *wanted == '-' || (*wanted != '+' && !strchr(wanted, '.')) ? STYLE_FLAG : relative->style;
    int start = relative->name_at.start, line = line_start(text, start),
        end = line_end(text, start);
    bool signed_value =
        style == STYLE_OVERRIDE || (text[relative->name_at.end] == '=' && !editor->edit->list &&
                                    relative->style == STYLE_FLAG);
    const char *joint = signed_value ? "=" : " ";
    char *name = written_name(editor, relative, style);
    char *on_line = text_format("\n%.*s%s", indentation(text, start), text + line, name);
    char *continued = text_format(" \\%s", on_line), *inline_name = text_format(" %s", name);
    bool leads = begins_line(text, start) ||
                 (start && is_quote(text[start - 1]) && begins_line(text, start - 1));
    if (leads)
        propose_spellings(editor, point(end), on_line, joint, style,
                          text[end - 1] == '\\' ? " \\" : "");
    Ends ends = option_ends(text, relative);
    for (int i = ends.count - 1; i >= 0; i--) {
        if (leads)
            propose_spellings(editor, point(ends.at[i]), continued, joint, style, "");
        propose_spellings(editor, point(ends.at[i]), inline_name, joint, style, "");
    }
    free(name);
    free(on_line);
    free(continued);
    free(inline_name);
}

static void propose_flag(Editor *editor)
{
    const LaunchOption *relatives[MAX_RELATIVES];
    for (int i = 0, count = find_relatives(editor, NULL, relatives); i < count; i++)
        propose_beside(editor, relatives[i]);
    char *name = written_name(editor, NULL, STYLE_FLAG), *spaced = text_format(" %s", name);
    if (editor->file.command_at.end)
        propose_spellings(editor, point(editor->file.command_at.end), spaced, " ", STYLE_FLAG, "");
    free(name);
    free(spaced);
}

static void propose_variable(Editor *editor)
{
    const char *text = editor->text, *name = editor->edit->name;
    int command = editor->file.command_at.start, line = line_start(text, command);
    while (line >= 2 && text[line - 2] == '\\')
        line = line_start(text, line - 1);
    char *exported = text_format("%.*sexport %s", indentation(text, line), text + line, name);
    char *passed = text_format(" -e %s", name);
    if (line || !editor->file.words.count)
        propose_spellings(editor, point(line), editor->file.command_at.end ? exported : name, "=",
                          STYLE_FLAG, "\n");
    propose_spellings(editor, point(command), name, "=", STYLE_FLAG, " ");
    /* A container sees only what it is passed. */
    const char *run = strstr(text + command, " run ");
    if (run)
        propose_spellings(editor, point(run + strlen(" run") - text), passed, "=", STYLE_FLAG, "");
    free(exported);
    free(passed);
}

static bool belongs_to_config(const Editor *editor)
{
    const LaunchOption *relatives[MAX_RELATIVES];
    const char *name = editor->edit->name;
    char *top = text_slice(name, strcspn(name, "."));
    bool belongs =
        find_relatives(editor, "", relatives) &&
        (strchr(name, '.') ||
         launch_among(
             top, "train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps")) &&
        !strchr(name, '-');
    free(top);
    return belongs;
}

void script_propose(Editor *editor, const LaunchOption *option)
{
    const LaunchEdit *edit = editor->edit;
    if (edit->action == EDIT_REMOVE) {
        if (option->style == STYLE_INLINE)
            config_propose(editor, option);
        else if (option->name_at.end)
            propose_removal(editor, option);
        return;
    }
    if (option && option->style == STYLE_INLINE)
        config_propose(editor, option);
    if (option)
        propose_value(editor, option);
    /* A flag that may or may not be given is made sure by giving it again. */
    if (edit->action != EDIT_SET || (option && !option->unknown))
        return;
    if (edit->kind == OPTION_VARIABLE)
        propose_variable(editor);
    else if (belongs_to_config(editor))
        config_propose(editor, NULL);
    else
        propose_flag(editor);
}
