/* Reads a layer table: tells its rows from the titles, totals and other text around them. */
#include "base/alloc.h"
#include "base/text.h"
#include "read/csv/figures.h"
#include "read/csv/rows.h"

#include <math.h>
#include <string.h>
#include <strings.h>

typedef struct {
    Reading *reading;
    Header header;
    Notation notation;
    Rows rows;
    double forward_ms; /* of the rows so far */
    Record record;
    const char *start, *end; /* of the record */
    int line;
} LayerTable;

static const char *cell(const LayerTable *table, CsvColumn column)
{
    return record_cell(&table->record, table->header.cell[column]);
}

static bool recognises(const char *text)
{
    Header header;
    return header_find(text, &header);
}

/* Rules between rows count as blank. */
static bool is_blank(const LayerTable *table)
{
    for (const char *at = table->start; at < table->end; at++)
        if (!strchr(" \t\n,;|:-=+\"", *at))
            return false;
    return true;
}

static bool repeats_header(const LayerTable *table)
{
    return strncmp(table->start, table->header.start, table->header.end - table->header.start) == 0;
}

/* A line of words is a damaged row if it has a word for each figure. */
static bool is_other_text(const LayerTable *table)
{
    if (*table->start == '#' && table->record.count != table->header.width)
        return true;
    if (figures_present(&table->header, &table->record))
        return false;
    for (CsvColumn c = COLUMN_NAME; c < COLUMN_SAVED; c++)
        if (!*cell(table, c))
            return true;
    return repeats_header(table);
}

/* A layer may well be called "sum", so the figure must agree too. */
static bool is_total(LayerTable *table)
{
    const char *name = cell(table, COLUMN_NAME);
    bool total = strncasecmp(name, "total", 5) == 0 || strncasecmp(name, "grand total", 11) == 0;
    double ms;
    if (*cell(table, COLUMN_STAGE) || *cell(table, COLUMN_INPUTS))
        return false;
    if (!table->rows.count || (!total && *name && strcasecmp(name, "sum") != 0))
        return false;
    if (!figure_read(&table->header, &table->notation, &table->record, COLUMN_FORWARD, &ms, NULL))
        return total;
    return (total || table->rows.count > 2) && fabs(ms - table->forward_ms) <= 0.01 * ms;
}

static bool check_width(const LayerTable *table, Error *error)
{
    const Header *header = &table->header;
    const Record *record = &table->record;
    if (record->unclosed)
        return fail(error, "a quote is never closed");
    if (record->filled > header->width)
        return fail(error, "the row has %d cells and the header %d; quote a cell that holds '%c'",
                    record->filled, header->width, header->separator);
    bool cut = table->end[-1] != '\n';
    for (CsvColumn c = 0; c < (cut ? COLUMN_COUNT : COLUMN_SAVED); c++)
        if (header->cell[c] >= record->count)
            return fail(error, "%sthe row ends before %s", cut ? "the file is truncated: " : "",
                        column_name(c));
    return true;
}

static bool take_row(LayerTable *table, Error *error)
{
    const char *name = cell_unguarded(cell(table, COLUMN_NAME)), *stage = cell(table, COLUMN_STAGE);
    Row row = {.stage = -1, .line = table->line};
    if (!check_width(table, error))
        return false;
    if (!*name)
        return fail(error, "the name is empty");
    if (table->rows.count == MAX_LAYERS)
        return fail(error, "more than %d layers", MAX_LAYERS);
    for (CsvColumn c = COLUMN_FORWARD; c <= COLUMN_SAVED; c++)
        if (!figure_read(&table->header, &table->notation, &table->record, c, &row.figures[c],
                         error))
            return fail_at(error, "%s of %.60s", column_name(c), name);
    if (*stage && !parse_count(stage, 0, MAX_LAYERS, &row.stage, error))
        return fail_at(error, "stage of %.60s", name);
    row.name = text_copy(name);
    if (table->header.cell[COLUMN_INPUTS] >= 0)
        row.inputs = text_copy(cell(table, COLUMN_INPUTS));
    APPEND(table->rows.items, table->rows.count, row);
    table->forward_ms += row.figures[COLUMN_FORWARD];
    return true;
}

static bool take_record(LayerTable *table, Error *error)
{
    if (!table->record.filled || (!table->record.unclosed && is_blank(table)))
        return true;
    if (!table->rows.count && header_take_units(&table->header, &table->record))
        return true;
    /* A stray quote must not swallow the rows after it. */
    if (table->record.unclosed && *text_skip_space(table->start + strcspn(table->start, "\n")))
        return check_width(table, error);
    if (!is_other_text(table) && !is_total(table))
        return take_row(table, error);
    reading_skip(table->reading, table->start, table->end);
    return true;
}

static bool take_rows(LayerTable *table, Error *error)
{
    table->line++;
    for (table->start = table->header.end; *table->start; table->start = table->end) {
        table->end = record_read(&table->record, table->start, table->header.separator);
        if (!take_record(table, error))
            return false;
        table->line += text_line_of(table->start, table->end) - 1;
    }
    return true;
}

static bool read_table(Reading *reading, Error *error)
{
    LayerTable table = {reading};
    Strings *warnings = &reading->model->warnings;
    header_find(reading->text, &table.header);
    reading_skip(reading, reading->text, table.header.start);
    table.line = text_line_of(reading->text, table.header.start);
    table.notation = notation_of(&table.header);
    bool ok = (header_check(&table.header, warnings, error) && take_rows(&table, error)) ||
              fail_at(error, "%s:%d", reading->name, table.line);
    ok = ok && rows_build(&table.rows, reading, error);
    if (*table.notation.guessed.text)
        strings_add(warnings, "numbers such as %s are read as decimals, not as thousands",
                    table.notation.guessed.text);
    rows_free(&table.rows);
    record_free(&table.record);
    return ok;
}

const Reader layer_table_reader = {.name = "layer-table",
                                   .description = "layer table (CSV)",
                                   .recognises = recognises,
                                   .read = read_table};
