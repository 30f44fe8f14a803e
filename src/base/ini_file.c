#include "base/ini_file.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

typedef struct {
    const char *rest;
    int *line;
    bool failed;
    IniHandler *handler;
    void *context;
    Error *error;
} IniParser;

/* inih tells of a section only through its entries, so an empty or repeated one would be lost. */
static void announce_section(IniParser *parser, const char *line)
{
    const char *end = strchr(line, ']');
    if (*line != '[' || !end)
        return;
    if (*text_skip_space(end + 1) && *text_skip_space(end + 1) != ';') {
        parser->failed =
            !fail(parser->error, "'%.40s' follows the section's name: give it a line of its own",
                  text_skip_space(end + 1));
        return;
    }
    char *section = text_trimmed(line + 1, end - line - 1);
    parser->failed = !parser->handler(parser->context, section, NULL, NULL, parser->error);
    free(section);
}

/* A ';' begins a comment only at the start of a word. */
static size_t length_before_comment(const char *line)
{
    size_t length = 0;
    while (line[length] && !strchr("#\n", line[length]) &&
           (line[length] != ';' || (length && !strchr(" \t]", line[length - 1]))))
        length++;
    while (length && isblank((unsigned char)line[length - 1]))
        length--;
    return length;
}

/* Hands inih one line without its indentation, which inih would take for a continuation. */
static char *next_line(char *line, int size, void *stream)
{
    IniParser *parser = stream;
    if (parser->failed || !*parser->rest)
        return NULL;
    ++*parser->line;
    const char *start = parser->rest + strspn(parser->rest, " \t");
    size_t length = strcspn(start, "\n");
    parser->rest = start + length + (start[length] != '\0');
    length = length_before_comment(start);
    if (length + 1 >= (size_t)size) {
        parser->failed = !fail(parser->error, "the line is longer than %d bytes", size - 2);
        return NULL;
    }
    memcpy(line, start, length);
    line[length] = '\0';
    announce_section(parser, line);
    return parser->failed ? NULL : line;
}

static int on_entry(void *user, const char *section, const char *key, const char *value)
{
    IniParser *parser = user;
    char *plain = text_copy(key);
    for (char *c = plain; *c; c++)
        *c = *c == '-' ? '_' : (char)tolower((unsigned char)*c);
    size_t length = strlen(value);
    size_t quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    char *bare = text_slice(value + quoted, length - 2 * quoted);
    parser->failed = !parser->handler(parser->context, section, plain, bare, parser->error);
    free(bare);
    free(plain);
    return !parser->failed;
}

bool ini_file_parse_lines(const char *name, const char *text, IniHandler *handler, void *context,
                          int *line, Error *error)
{
    IniParser parser = {
        .rest = text, .line = line, .handler = handler, .context = context, .error = error};
    *line = 0;
    int bad_line = ini_parse_stream(next_line, &parser, on_entry, &parser);
    if (bad_line && (!parser.failed || bad_line < *line))
        return fail(error, "%s:%d: expected [section] or key = value", name, bad_line);
    return !parser.failed || fail_at(error, "%s:%d", name, *line);
}

bool ini_file_parse(const char *name, const char *text, IniHandler *handler, void *context,
                    Error *error)
{
    int line;
    return ini_file_parse_lines(name, text, handler, context, &line, error);
}
