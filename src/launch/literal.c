#include "launch/literal.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME_BYTES = 512 };

typedef struct {
    const char *text, *at;
    LaunchFile *file;
    int depth;
    bool spaced; /* a space ends a bare word */
    const char *fault, *fault_at;
} Scanner;

static void read_entry(Scanner *scanner, const char *name, Span name_at, OptionStyle style);
static bool read_value(Scanner *scanner, const char *name, int level, Buffer *out);

static void refuse(Scanner *scanner, const char *at, const char *fault)
{
    if (!scanner->fault) {
        scanner->fault = fault;
        scanner->fault_at = at;
    }
}

static int offset(const Scanner *scanner)
{
    return scanner->at - scanner->text;
}

static void skip(Scanner *scanner, bool lines)
{
    for (;;) {
        scanner->at += strspn(scanner->at, lines ? " \t\r\n" : " \t\r");
        if (*scanner->at != '#' && !text_starts(scanner->at, "//"))
            return;
        scanner->at += strcspn(scanner->at, "\n");
    }
}

static bool take(Scanner *scanner, const char *choices)
{
    if (!*scanner->at || !strchr(choices, *scanner->at))
        return false;
    scanner->at++;
    return true;
}

static void read_string(Scanner *scanner, Buffer *out)
{
    const char *start = scanner->at;
    int quotes = start[1] == start[0] && start[2] == start[0] ? 3 : 1;
    for (scanner->at += quotes; strncmp(scanner->at, start, quotes) != 0; scanner->at++) {
        char c = *scanner->at;
        if (!c || (c == '\n' && quotes == 1)) {
            refuse(scanner, start, "a quote is not closed");
            return;
        }
        if (c == '\\' && *start == '"' && scanner->at[1] && strchr("\"\\/nt", scanner->at[1])) {
            c = *++scanner->at;
            c = c == 'n' ? '\n' : c == 't' ? '\t' : c;
        }
        buffer_putc(out, c);
    }
    scanner->at += quotes;
}

/* A key, perhaps dotted or quoted, added to `name`. */
static Span read_key(Scanner *scanner, Buffer *name)
{
    Span span = {offset(scanner), offset(scanner)};
    do {
        skip(scanner, false);
        if (name->length)
            buffer_putc(name, '.');
        if (*scanner->at == '"' || *scanner->at == '\'')
            read_string(scanner, name);
        while (isalnum((unsigned char)*scanner->at) || *scanner->at == '_' || *scanner->at == '-')
            buffer_putc(name, *scanner->at++);
        span.end = offset(scanner);
        skip(scanner, false);
    } while (!scanner->fault && take(scanner, "."));
    if (name->length > MAX_NAME_BYTES)
        refuse(scanner, scanner->at, "a key longer than 512 bytes");
    return span;
}

/* Up to `closing`, which is taken; NUL for the end of the text. */
static void read_members(Scanner *scanner, const char *prefix, char closing)
{
    const char *start = scanner->at;
    for (skip(scanner, true); !scanner->fault && *scanner->at != closing; skip(scanner, true)) {
        Buffer name = {0};
        buffer_puts(&name, prefix);
        Span name_at = read_key(scanner, &name);
        if (!*scanner->at)
            refuse(scanner, start, "a brace is not closed");
        if (name_at.end == name_at.start || !take(scanner, ":="))
            refuse(scanner, scanner->at, "a key and its value are expected");
        skip(scanner, closing == '}');
        if (!scanner->fault)
            read_entry(scanner, buffer_text(&name), name_at, STYLE_INLINE);
        buffer_free(&name);
        skip(scanner, true);
        take(scanner, ",");
    }
    scanner->at += closing && !scanner->fault;
}

static void read_list(Scanner *scanner, const char *name, int level, Buffer *out)
{
    const char *start = scanner->at++;
    skip(scanner, true);
    for (int i = 0; !scanner->fault && !take(scanner, "])"); i++) {
        if (!*scanner->at)
            refuse(scanner, start, "a list is not closed");
        if (i)
            buffer_putc(out, level ? ',' : ' ');
        char *item = text_format("%s.%d", name, i);
        if (!read_value(scanner, item, level + 1, out))
            buffer_puts(out, "null");
        free(item);
        skip(scanner, true);
        take(scanner, ",");
        skip(scanner, true);
    }
}

/* Class(a=1) has members; any other call, and <Class.NAME: 1>, is text. */
static bool has_members(const char *at)
{
    static const char name[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    const char *opening = at + strspn(at, name);
    if (*at == '{' || opening == at || *opening != '(')
        return *at == '{';
    const char *key = text_skip_space(opening + 1);
    return key[strspn(key, name)] == '=';
}

static bool is_grouping_comma(const Scanner *scanner)
{
    const char *at = scanner->at;
    return scanner->spaced && *at == ',' && strspn(at + 1, "0123456789") == 3;
}

/* False for null. */
static bool read_word(Scanner *scanner, Buffer *out)
{
    const char *start = scanner->at, *ends = scanner->spaced ? ",)]} \n" : ",)]}#\n";
    for (int open = 0; *scanner->at && *scanner->at != '\n'; scanner->at++) {
        if (!open && strchr(ends, *scanner->at) && !is_grouping_comma(scanner))
            break;
        open += (strchr("(<[", *scanner->at) != NULL) - (open && strchr(")>]", *scanner->at));
    }
    while (scanner->at > start && isspace((unsigned char)scanner->at[-1]))
        scanner->at--;
    if (scanner->at == start)
        refuse(scanner, start, "a value is missing");
    char *word = text_slice(start, scanner->at - start);
    bool null = launch_among(word, "null None"), number = !word[strspn(word, "0123456789_,")];
    if (launch_among(word, "True False"))
        word[0] = tolower(word[0]);
    for (const char *c = word; *c && !null; c++)
        if (!number || isdigit((unsigned char)*c))
            buffer_putc(out, *c);
    free(word);
    return !null;
}

/* False for null. The members of an object become options of their own. */
static bool read_value(Scanner *scanner, const char *name, int level, Buffer *out)
{
    bool present = true;
    char c = *scanner->at;
    if (++scanner->depth > LAUNCH_MAX_DEPTH) {
        refuse(scanner, scanner->at, "nested deeper than 64 levels");
    } else if (c == '"' || c == '\'') {
        read_string(scanner, out);
    } else if (c == '[' || c == '(') {
        read_list(scanner, name, level, out);
    } else if (has_members(scanner->at)) {
        scanner->at += strcspn(scanner->at, "{(") + 1;
        read_members(scanner, name, c == '{' ? '}' : ')');
    } else {
        present = read_word(scanner, out);
    }
    scanner->depth--;
    return present;
}

static LaunchOption *add(Scanner *scanner, OptionKind kind, const char *name, Span name_at)
{
    if (scanner->file->option_count >= LAUNCH_MAX_OPTIONS)
        refuse(scanner, scanner->at, "more than 20000 keys");
    scanner->file->work += sizeof(LaunchOption) + strlen(name);
    LaunchOption *option = launch_add(scanner->file, kind, name, NULL, 0);
    option->name_at = name_at;
    return option;
}

static void read_entry(Scanner *scanner, const char *name, Span name_at, OptionStyle style)
{
    const char *start = scanner->at;
    Buffer value = {0};
    bool present = read_value(scanner, name, 0, &value);
    LaunchOption *option =
        add(scanner, *start == '{' ? OPTION_SECTION : OPTION_FLAG, name, name_at);
    option->value_at = (Span){start - scanner->text, offset(scanner)};
    option->style = style;
    /* Which class it is, as in FullAC.Config(a=1), is a value too. */
    if (*start != '{' && has_members(start))
        buffer_add(&value, start, strcspn(start, "("));
    option->value = present ? text_copy(buffer_text(&value)) : NULL;
    buffer_free(&value);
}

static bool finish(const Scanner *scanner, Error *error)
{
    scanner->file->work += offset(scanner);
    return !scanner->fault || fail(error, "line %d: %s",
                                   text_line_of(scanner->text, scanner->fault_at), scanner->fault);
}

bool literal_read_json(const char *text, LaunchFile *file, Error *error)
{
    Scanner scanner = {.text = text, .at = text, .file = file};
    skip(&scanner, true);
    read_entry(&scanner, "", (Span){0}, STYLE_INLINE);
    for (int i = 0; i < file->option_count; i++)
        if (text_equal(file->options[i].value, "auto"))
            file->options[i].unknown = text_copy("auto");
    return finish(&scanner, error);
}

static void read_table_header(Scanner *scanner, Buffer *table)
{
    const char *start = scanner->at;
    scanner->at += strspn(scanner->at, "[");
    buffer_clear(table);
    Span name_at = read_key(scanner, table);
    if (!take(scanner, "]"))
        refuse(scanner, start, "a table's name is not closed");
    take(scanner, "]");
    add(scanner, OPTION_SECTION, buffer_text(table), name_at)->style = STYLE_BLOCK;
}

static void read_toml_line(Scanner *scanner, const char *table)
{
    Buffer name = {0};
    buffer_puts(&name, table);
    Span name_at = read_key(scanner, &name);
    if (name_at.end == name_at.start || !take(scanner, "="))
        refuse(scanner, scanner->at, "KEY = VALUE is expected");
    skip(scanner, false);
    const char *key = buffer_text(&name);
    if (!*table && text_starts(key, "config."))
        key += strlen("config.");
    if (!scanner->fault)
        read_entry(scanner, key, name_at, STYLE_BLOCK);
    buffer_free(&name);
}

bool literal_read_toml(const char *text, LaunchFile *file, Error *error)
{
    Scanner scanner = {.text = text, .at = text, .file = file};
    Buffer table = {0};
    for (skip(&scanner, true); *scanner.at && !scanner.fault; skip(&scanner, true)) {
        if (*scanner.at == '[')
            read_table_header(&scanner, &table);
        else
            read_toml_line(&scanner, buffer_text(&table));
        skip(&scanner, false);
        if (*scanner.at && *scanner.at != '\n')
            refuse(&scanner, scanner.at, "the line goes on after its value");
    }
    buffer_free(&table);
    return finish(&scanner, error);
}

void literal_read_fields(const char *text, const char *prefix, LaunchFile *file)
{
    Scanner scanner = {.text = text, .at = text, .file = file, .spaced = true};
    Buffer unused = {0};
    skip(&scanner, true);
    if (has_members(scanner.at))
        read_value(&scanner, prefix, 0, &unused);
    else
        read_members(&scanner, prefix, '\0');
    buffer_free(&unused);
}

bool literal_value(const char *text, char **value)
{
    LaunchFile members = {0};
    Scanner scanner = {.text = text, .at = text, .file = &members};
    Buffer out = {0};
    bool present = read_value(&scanner, "", 0, &out);
    bool ok = !scanner.fault && !*scanner.at && !members.option_count;
    *value = ok && present ? text_copy(buffer_text(&out)) : NULL;
    buffer_free(&out);
    launch_free(&members);
    return ok;
}
