#include "read/profiler/table_text.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/profiler/html.h"
#include "read/profiler/table_columns.h"

#include <math.h>
#include <string.h>

typedef struct {
    Reading *reading;
    Table *table;
    Columns columns;
    const char *at, *end; /* what is left before the next table's header */
    bool one_line;        /* the newlines are lost */
    int prefix_words;     /* that a logger or a comment puts before each line */
    double last[MOST_COLUMNS];
    bool rises[MOST_COLUMNS], falls[MOST_COLUMNS];
} TableParser;

bool table_text_recognised(const char *text)
{
    Columns columns;
    if (columns_find(text, &columns))
        return true;
    char *plain = strstr(text, "Name") ? html_to_text(text) : NULL;
    bool found = plain && columns_find(plain, &columns);
    free(plain);
    return found;
}

static bool at_line_end(const char *at)
{
    return !*at || *at == '\n';
}

static const char *line_end(const char *at)
{
    return at + strcspn(at, "\n");
}

static const char *line_start(const char *text, const char *at)
{
    const char *newline = memrchr(text, '\n', at - text);
    return newline ? newline + 1 : text;
}

static const char *next_word(const char *word)
{
    return table_skip_blanks(table_word_end(word));
}

static bool is_rule(const char *word)
{
    size_t length = strspn(word, "-=:+");
    return length >= 3 && word + length == table_word_end(word);
}

/* Shapes are cut with no marker, so they end where their brackets close or their characters do. */
static char *take_shapes(const char **at)
{
    const char *start = table_skip_blanks(*at), *end = start;
    int depth = 0;
    for (const char *word = start; !at_line_end(word) && (depth > 0 || word == start);) {
        const char *word_end = table_word_end(word);
        if (word + strspn(word, "[]0123456789,") != word_end || *start != '[')
            break;
        for (; word < word_end; word++)
            depth += (*word == '[') - (*word == ']');
        end = word_end;
        word += *word == ' ';
        if (strchr(TABLE_BLANKS, *word))
            break;
    }
    *at = end;
    return strcspn(start, "0123456789") < (size_t)(end - start) ? text_slice(start, end - start)
                                                                : NULL;
}

static void note_order(TableParser *parser, const double *values)
{
    for (int i = 0; i < parser->columns.count; i++) {
        parser->rises[i] |= parser->table->row_count && values[i] > parser->last[i];
        parser->falls[i] |= parser->table->row_count && values[i] < parser->last[i];
        parser->last[i] = values[i];
    }
}

/* The name runs up to the first place where all the figures follow. */
static bool take_row(TableParser *parser)
{
    const char *name = parser->at;
    for (const char *word = name; !at_line_end(word) && word < parser->end && !is_rule(word);
         word = next_word(word)) {
        const char *name_end = table_word_end(word), *at = name_end;
        TableRow row;
        double values[MOST_COLUMNS];
        if (!columns_read(&parser->columns, &at, &row, values))
            continue;
        note_order(parser, values);
        const char *gap = memmem(name, name_end - name, "  ", 2); /* before an overload's name */
        row.name = text_slice(name, (gap ? gap : name_end) - name);
        row.shapes = parser->columns.has_shapes ? take_shapes(&at) : NULL;
        APPEND(parser->table->rows, parser->table->row_count, row);
        if (parser->one_line && parser->columns.has_flops)
            at = table_word_end(table_skip_blanks(at));
        parser->at = parser->one_line ? at : line_end(at);
        return true;
    }
    return false;
}

/* "Self CPU time total: 1.051s" */
static bool take_total(TableParser *parser)
{
    const char *device = text_starts(parser->at, "Self ") ? next_word(parser->at) : parser->at;
    const char *at = next_word(device);
    if (!text_starts(at, "time total:"))
        return false;
    at += strlen("time total:");
    double ms;
    if (!columns_read_time(&at, &ms))
        return false;
    parser->table->stated_ms[text_starts(device, "CPU") ? CLOCK_HOST : CLOCK_DEVICE] = ms;
    parser->table->closed = true;
    parser->at = at;
    return true;
}

/* Whether a line that is no row has the figures of one. */
static bool has_figures(const char *word)
{
    int figures = 0;
    for (; !at_line_end(word); word = next_word(word)) {
        const char *at = word;
        double ms;
        figures += table_word_end(word)[-1] == '%' || (*word != '0' && columns_read_time(&at, &ms));
    }
    return figures >= 3;
}

static bool skip_line(TableParser *parser, Error *error)
{
    const char *end = memchr(parser->at, '\n', parser->end - parser->at);
    end = end ? end : parser->end;
    if (!parser->table->closed && has_figures(parser->at))
        return fail(error, "%s:%d: this row %s", parser->reading->name,
                    text_line_of(parser->reading->text, parser->at),
                    *text_skip_space(end) ? "does not fit the table's columns"
                                          : "is cut short; is the file truncated?");
    if (parser->table->closed || !parser->columns.has_source) /* else a frame of the row above */
        reading_skip(parser->reading, parser->at, end);
    parser->at = end;
    return true;
}

static void move_to_word(TableParser *parser)
{
    for (parser->at = table_skip_blanks(parser->at); *parser->at == '\n';) {
        parser->at = table_skip_blanks(parser->at + 1);
        for (int i = 0; i < parser->prefix_words && !at_line_end(parser->at); i++)
            parser->at = next_word(parser->at);
    }
}

static bool parse_body(TableParser *parser, Error *error)
{
    Table *table = parser->table;
    for (move_to_word(parser); parser->at < parser->end; move_to_word(parser)) {
        if (is_rule(parser->at)) {
            table->closed |= table->row_count > 0;
            parser->at = table_word_end(parser->at);
        } else if (!take_total(parser) && (table->closed || !take_row(parser)) &&
                   !skip_line(parser, error)) {
            return false;
        }
    }
    for (int i = 0; i < parser->columns.count; i++)
        table->sorted |= parser->falls[i] && !parser->rises[i];
    return true;
}

static bool parse_table(TableParser *parser, Error *error)
{
    const char *text = parser->reading->text, *header = parser->columns.start;
    parser->at = parser->columns.end;
    const char *rest = table_skip_blanks(parser->at);
    parser->one_line = is_rule(rest);
    if (!parser->one_line && !at_line_end(rest))
        return fail(error, "%s:%d: unknown column '%.*s' in a profiler table",
                    parser->reading->name, text_line_of(text, header),
                    (int)MIN(30, line_end(rest) - rest), rest);
    for (const char *word = parser->one_line ? header : table_skip_blanks(line_start(text, header));
         word < header; word = next_word(word))
        parser->prefix_words++;
    return parse_body(parser, error);
}

/* The lines before the first header's, but for rules. */
static void skip_preamble(Reading *reading, const char *header)
{
    for (const char *line = reading->text; line_end(line) < header; line = line_end(line) + 1)
        if (!memmem(line, line_end(line) - line, "------", strlen("------")))
            reading_skip(reading, line, line_end(line));
}

static bool parse_tables(Reading *reading, int number, Table *table, int *count, Error *error)
{
    *table = (Table){0};
    *count = 0;
    Columns next;
    bool more = columns_find(reading->text, &next);
    if (more)
        skip_preamble(reading, next.start);
    while (more) {
        Table other = {0};
        TableParser parser = {reading, ++*count == number ? table : &other, next};
        *parser.table = (Table){.stated_ms = {NAN, NAN}};
        more = columns_find(next.end, &next);
        parser.end = more ? next.start : parser.columns.end + strlen(parser.columns.end);
        if (*count == number)
            table->line = text_line_of(reading->text, parser.columns.start);
        bool ok = parse_table(&parser, error);
        table_free(&other);
        if (!ok)
            return false;
    }
    if (number > *count)
        return fail(error, "%s: there is no table %d: the file has %d", reading->name, number,
                    *count);
    return table->row_count || fail(error,
                                    "%s:%d: the profiler table has no rows; is the file "
                                    "truncated?",
                                    reading->name, table->line);
}

bool table_text_parse(Reading *reading, int number, Table *table, int *count, Error *error)
{
    char *plain = html_to_text(reading->text);
    if (!plain)
        return parse_tables(reading, number, table, count, error);
    Reading shown = {.name = reading->name, .text = plain};
    bool ok = parse_tables(&shown, number, table, count, error);
    reading->skipped_lines = shown.skipped_lines;
    if (shown.first_skipped)
        reading->first_skipped_line = text_line_of(plain, shown.first_skipped);
    free(plain);
    return ok;
}

void table_free(Table *table)
{
    for (int i = 0; i < table->row_count; i++) {
        free(table->rows[i].name);
        free(table->rows[i].shapes);
    }
    free(table->rows);
}
