/* The rows of a layer table, and the model that they describe. */
#ifndef STAGECUT_CSV_ROWS_H
#define STAGECUT_CSV_ROWS_H

#include "read/csv/header.h"
#include "read/reader.h"

typedef struct {
    char *name;
    char *inputs; /* NULL in a table without that column */
    double figures[COLUMN_SAVED + 1];
    int stage, line;
} Row;

typedef struct {
    Row *items;
    int count;
} Rows;

/* Adds the layers and edges, and finishes the model. */
bool rows_build(const Rows *rows, Reading *reading, Error *error);
void rows_free(Rows *rows);

#endif
