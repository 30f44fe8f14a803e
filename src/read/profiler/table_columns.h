/* The header of a profiler table, and the cells that it announces. */
#ifndef STAGECUT_PROFILER_TABLE_COLUMNS_H
#define STAGECUT_PROFILER_TABLE_COLUMNS_H

#include "read/profiler/table_row.h"

#include <stdbool.h>

enum { MOST_COLUMNS = 32 };

/* What stands between words: bars count as space. */
#define TABLE_BLANKS " \t|"

typedef enum {
    CELL_SELF,
    CELL_TOTAL,
    CELL_OTHER_TIME,
    CELL_SELF_PERCENT,
    CELL_OTHER_PERCENT,
    CELL_MEMORY,
    CELL_OTHER_MEMORY,
    CELL_CALLS,
    CELL_OTHER_COUNT,
    /* These follow the figures. */
    CELL_SHAPES,
    CELL_SOURCE,
    CELL_FLOPS,
} CellType;

typedef struct {
    CellType types[MOST_COLUMNS]; /* of the figures after the name */
    Clock clocks[MOST_COLUMNS];
    int count;
    bool has_shapes, has_source, has_flops;
    const char *start, *end; /* of the header, from "Name" */
} Columns;

/* Finds the first header at or after `text`. */
bool columns_find(const char *text, Columns *columns);
/* Reads a row's figures at *at, also into `values`, and moves past them; or changes nothing. */
bool columns_read(const Columns *columns, const char **at, TableRow *row, double *values);
/* Reads "1.5ms" at *at, and moves past it. */
bool columns_read_time(const char **at, double *ms);

const char *table_skip_blanks(const char *at);
const char *table_word_end(const char *at);

#endif
