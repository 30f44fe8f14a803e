/* A CSV file whose first line names its columns. */
#ifndef STAGECUT_TABLE_H
#define STAGECUT_TABLE_H

#include "read/csv/record.h"

/* Starts as {0}. */
typedef struct {
    Buffer text;
    Record header, row;
    const char *next;
    char *path;
    int line;
} Table;

/* Close it even on failure. */
bool table_open(Table *table, const char *folder, const char *name, Error *error);
/* False at the end. */
bool table_next(Table *table);
/* Of the current row; "" if there is no such column. */
const char *table_text(const Table *table, const char *column);
/* NAN if it is no number. */
double table_number(const Table *table, const char *column);
void table_close(Table *table);

#endif
