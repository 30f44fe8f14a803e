/* One record of delimited text, quoted as spreadsheets do. It starts as {0} and is reused. */
#ifndef STAGECUT_CSV_RECORD_H
#define STAGECUT_CSV_RECORD_H

#include "base/buffer.h"

typedef struct {
    Buffer text;    /* the cells, each with its NUL */
    size_t *starts; /* of each cell in `text` */
    int count, capacity;
    int filled;    /* the number of cells up to the last that is not empty */
    bool unclosed; /* the text ended within quotes */
} Record;

/* Reads the record at `at`, and returns where the next begins. Cells are trimmed. */
const char *record_read(Record *record, const char *at, char separator);
/* "" if there is no such cell. */
const char *record_cell(const Record *record, int index);
void record_free(Record *record);

/* Whether `text` needs an apostrophe before it, lest a spreadsheet take it for a formula. */
bool cell_needs_guard(const char *text);
/* `cell` without that apostrophe. */
const char *cell_unguarded(const char *cell);

#endif
