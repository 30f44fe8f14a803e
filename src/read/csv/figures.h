/* The times and sizes in a layer table's rows. What 1.234 means is settled by the other cells. */
#ifndef STAGECUT_CSV_FIGURES_H
#define STAGECUT_CSV_FIGURES_H

#include "read/csv/header.h"
#include "read/csv/numeral.h"

typedef struct {
    DecimalMark of_column[COLUMN_COUNT], of_table;
    Label guessed; /* the first number that only the separator could settle, or "" */
} Notation;

/* Reads all the rows. */
Notation notation_of(const Header *header);
/* Whether any of the record's times and sizes is a number. */
bool figures_present(const Header *header, const Record *record);
/* In ms or bytes. A size that is left empty is NAN. */
bool figure_read(const Header *header, Notation *notation, const Record *record, CsvColumn column,
                 double *value, Error *error);

#endif
