/* Numbers as people and spreadsheets write them: 1,234.5 or 1.234,5 or 1 234,5, with a unit. */
#ifndef STAGECUT_CSV_NUMERAL_H
#define STAGECUT_CSV_NUMERAL_H

#include <stdbool.h>

/* Which character is the decimal mark. Evidence from several cells is or-ed together. */
typedef enum { MARK_UNKNOWN, MARK_POINT, MARK_COMMA, MARK_BOTH } DecimalMark;

typedef struct {
    char digits[64]; /* with the sign, points and commas */
    char rest[32];   /* the exponent and the unit */
    DecimalMark proves;
    /* The mark in a number such as 1.234, which may be a decimal mark or part thousands. */
    DecimalMark doubtful;
} Numeral;

/* False if `cell` does not begin with a number, or its marks fit no convention. */
bool numeral_read(const char *cell, Numeral *numeral);

typedef struct {
    char text[128];
} PlainNumber;

/* As C writes it. `mark` settles a doubtful number, and `unit` is added if it has none. */
PlainNumber numeral_plain(const Numeral *numeral, DecimalMark mark, const char *unit);
bool numeral_has_unit(const Numeral *numeral);

#endif
