/* The header of a layer table: where it is, and what each column holds. */
#ifndef STAGECUT_CSV_HEADER_H
#define STAGECUT_CSV_HEADER_H

#include "base/string_list.h"
#include "base/units.h"
#include "read/csv/record.h"

/* Those before COLUMN_SAVED are required. */
#define NEEDED_COLUMNS "name, forward_ms, backward_ms, output_bytes and parameter_bytes"

typedef enum {
    COLUMN_NAME,
    COLUMN_FORWARD,
    COLUMN_BACKWARD,
    COLUMN_OUTPUT,
    COLUMN_PARAMETER,
    COLUMN_SAVED,
    COLUMN_INPUTS,
    COLUMN_STAGE,
    COLUMN_COUNT
} CsvColumn;

typedef struct {
    const char *start, *end; /* in the file's text */
    char separator;
    int width;
    int cell[COLUMN_COUNT];   /* or -1 */
    Label unit[COLUMN_COUNT]; /* of a bare number; "" if the header names none */
    const char *repeated;     /* a column that is there twice, or NULL */
} Header;

/* The first line that names three of the columns. */
bool header_find(const char *text, Header *header);
/* Whether the first line is a header with every column that is needed. */
bool header_opens(const char *text);
/* Fails if a column is missing or repeated. Notes those that are ignored. */
bool header_check(const Header *header, Strings *notes, Error *error);
/* If `record` holds only units, makes them those of the columns. */
bool header_take_units(Header *header, const Record *record);

const char *column_name(CsvColumn column);
/* Reads a time in ms or a size in bytes, as the column requires. */
bool column_parse(CsvColumn column, const char *text, double *value, Error *error);

#endif
