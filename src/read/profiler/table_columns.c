#include "read/profiler/table_columns.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* The first that fits. @ is a word in capitals: CPU, CUDA, XPU, MFLOPs. */
static const struct {
    const char *title;
    CellType type;
} titles[] = {
    {"Self @ total %", CELL_SELF_PERCENT},
    {"Self @ total", CELL_SELF},
    {"Self @ %", CELL_SELF_PERCENT},
    {"Self @ Mem", CELL_OTHER_MEMORY},
    {"Self @", CELL_SELF},
    {"@ total %", CELL_OTHER_PERCENT},
    {"@ total", CELL_TOTAL},
    {"@ time avg", CELL_OTHER_TIME},
    {"@ time", CELL_OTHER_TIME},
    {"@ Mem", CELL_MEMORY},
    {"# of Calls", CELL_CALLS},
    {"Number of Calls", CELL_CALLS},
    {"Calls", CELL_CALLS},
    {"Node ID", CELL_OTHER_COUNT},
    {"Input Shapes", CELL_SHAPES},
    {"Source Location", CELL_SOURCE},
    {"Total @", CELL_FLOPS},
};

const char *table_skip_blanks(const char *at)
{
    return at + strspn(at, TABLE_BLANKS);
}

const char *table_word_end(const char *at)
{
    return at + strcspn(at, TABLE_BLANKS "\n");
}

/* Just after the title if it stands at `at`, else NULL. */
static const char *after_title(const char *at, const char *title, Clock *clock)
{
    for (; *title; title += *title == ' ') {
        at = table_skip_blanks(at);
        size_t length = strcspn(title, " "), given = table_word_end(at) - at;
        if (*title == '@' ? strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") < 3
                          : given != length || strncmp(at, title, length) != 0)
            return NULL;
        if (*title == '@')
            *clock = text_starts(at, "CPU") ? CLOCK_HOST : CLOCK_DEVICE;
        at += given;
        title += length;
    }
    return at;
}

static bool take_title(Columns *columns)
{
    for (int i = 0; i < COUNT_OF(titles) && columns->count < MOST_COLUMNS; i++) {
        Clock clock = CLOCK_HOST;
        const char *end = after_title(columns->end, titles[i].title, &clock);
        if (!end)
            continue;
        columns->end = end;
        columns->has_shapes |= titles[i].type == CELL_SHAPES;
        columns->has_source |= titles[i].type == CELL_SOURCE;
        columns->has_flops |= titles[i].type == CELL_FLOPS;
        columns->types[columns->count] = titles[i].type;
        columns->clocks[columns->count] = clock;
        columns->count += titles[i].type < CELL_SHAPES;
        return true;
    }
    return false;
}

bool columns_find(const char *text, Columns *columns)
{
    for (const char *name = text; (name = strstr(name, "Name")); name++) {
        *columns = (Columns){.start = name, .end = name + strlen("Name")};
        Clock none;
        const char *overload = after_title(columns->end, "Overload Name", &none);
        columns->end = overload ? overload : columns->end;
        while (take_title(columns))
            continue;
        for (int i = 0; i < columns->count; i++)
            if (columns->types[i] == CELL_SELF || columns->types[i] == CELL_TOTAL)
                return true;
    }
    return false;
}

/* A number and its unit, if it may have one, with or without a space between. */
static bool take_quantity(const char **at, bool has_unit, Label *quantity)
{
    const char *start = table_skip_blanks(*at), *end = table_word_end(start);
    if (!isdigit((unsigned char)start[*start == '-']))
        return false;
    if (has_unit && isdigit((unsigned char)end[-1]) && *end == ' ')
        end = table_word_end(end + 1);
    if (end - start >= (long)sizeof quantity->text)
        return false;
    *quantity = label_of("%.*s", (int)(end - start), start);
    *at = end;
    return true;
}

/* The profiler's own sums can fall a little below zero. */
bool columns_read_time(const char **at, double *ms)
{
    Label cell;
    if (!take_quantity(at, true, &cell) ||
        !parse_duration(cell.text + (*cell.text == '-'), ms, NULL) || *ms > 1e15)
        return false;
    *ms = *cell.text == '-' ? 0 : *ms;
    return true;
}

/* Its Kb and its KB are both 1024 bytes. */
static bool read_memory(const char **at, double *bytes)
{
    Label cell;
    if (!take_quantity(at, true, &cell))
        return false;
    char *unit;
    *bytes = strtod(cell.text, &unit);
    unit += *unit == ' ';
    const char *prefixes = "KMGT", *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix)
        *bytes *= pow(1024, (double)(prefix - prefixes + 1));
    return fabs(*bytes) < 1e18 && strcasecmp(unit + (prefix != NULL), "b") == 0;
}

static bool read_number(const char **at, const char *ending, double *number)
{
    const char *start = table_skip_blanks(*at);
    if (*ending && strncasecmp(start, "nan", 3) == 0) { /* a share of nothing */
        *number = NAN;
        *at = table_word_end(start);
        return true;
    }
    Label cell;
    char *end;
    if (!take_quantity(at, false, &cell))
        return false;
    *number = strtod(cell.text, &end);
    return fabs(*number) < 1e15 && (text_equal(end, ending) || (*number == 0 && !*end));
}

static bool read_cell(CellType type, const char **at, double *value)
{
    if (type <= CELL_OTHER_TIME)
        return columns_read_time(at, value);
    if (type <= CELL_OTHER_PERCENT)
        return read_number(at, "%", value);
    return type <= CELL_OTHER_MEMORY ? read_memory(at, value) : read_number(at, "", value);
}

bool columns_read(const Columns *columns, const char **at, TableRow *row, double *values)
{
    const char *next = *at;
    for (int i = 0; i < columns->count; i++)
        if (!read_cell(columns->types[i], &next, &values[i]))
            return false;
    *at = next;
    *row = (TableRow){.name = NULL,
                      .shapes = NULL,
                      .calls = 1,
                      .self_ms = {NAN, NAN},
                      .total_ms = {NAN, NAN},
                      .self_percent = {NAN, NAN},
                      .memory_bytes = {NAN, NAN}};
    for (int i = 0; i < columns->count; i++) {
        Clock clock = columns->clocks[i];
        if (columns->types[i] == CELL_SELF)
            row->self_ms[clock] = values[i];
        else if (columns->types[i] == CELL_TOTAL)
            row->total_ms[clock] = values[i];
        else if (columns->types[i] == CELL_SELF_PERCENT)
            row->self_percent[clock] = values[i];
        else if (columns->types[i] == CELL_MEMORY)
            row->memory_bytes[clock] = values[i];
        else if (columns->types[i] == CELL_CALLS)
            row->calls = fmax(values[i], 1);
    }
    return true;
}
