/* The text of PyTorch's profiler tables, in every layout since 2019. It is read word by word, since
 * a pasted table may have lost its alignment or its newlines, or gained bars. */
#ifndef STAGECUT_PROFILER_TABLE_TEXT_H
#define STAGECUT_PROFILER_TABLE_TEXT_H

#include "read/profiler/table_row.h"
#include "read/reader.h"

typedef struct {
    TableRow *rows;
    int row_count;
    double stated_ms[CLOCK_COUNT]; /* the totals below it, or NAN */
    bool sorted;                   /* by some column, and so not in order of first call */
    bool closed;                   /* by a rule or a total */
    int line;
} Table;

bool table_text_recognised(const char *text);
/* Reads table `number`, from 1, and counts the tables. Either way, call table_free(). */
bool table_text_parse(Reading *reading, int number, Table *table, int *count, Error *error);
void table_free(Table *table);

#endif
