#include "read/csv/figures.h"

#include "base/text.h"

#include <math.h>

static bool number_in(const Header *header, const Record *record, CsvColumn column,
                      Numeral *numeral)
{
    double value;
    return numeral_read(record_cell(record, header->cell[column]), numeral) &&
           (!numeral_has_unit(numeral) ||
            column_parse(column, numeral_plain(numeral, MARK_POINT, "").text, &value, NULL));
}

bool figures_present(const Header *header, const Record *record)
{
    Numeral numeral;
    for (CsvColumn c = COLUMN_FORWARD; c <= COLUMN_SAVED; c++)
        if (number_in(header, record, c, &numeral))
            return true;
    return false;
}

Notation notation_of(const Header *header)
{
    Notation notation = {0};
    Record record = {0};
    Numeral numeral;
    for (const char *at = header->end; *at;) {
        at = record_read(&record, at, header->separator);
        for (CsvColumn c = COLUMN_FORWARD; c <= COLUMN_SAVED; c++)
            if (number_in(header, &record, c, &numeral)) {
                notation.of_column[c] |= numeral.proves;
                notation.of_table |= numeral.proves;
            }
    }
    record_free(&record);
    return notation;
}

/* MARK_UNKNOWN if nothing tells. */
static DecimalMark settle(const Header *header, Notation *notation, CsvColumn column,
                          const Numeral *numeral)
{
    DecimalMark own = numeral->doubtful, shown = notation->of_column[column];
    const char *unit = header->unit[column].text;
    bool in_bytes = !numeral_has_unit(numeral) && (text_equal(unit, "bytes") || *unit == 'b');
    if (shown)
        return shown == MARK_BOTH ? MARK_UNKNOWN : shown;
    if (in_bytes && !text_ends(numeral->digits, "000")) /* bytes are whole */
        return MARK_BOTH ^ own;
    if (notation->of_table == MARK_POINT || notation->of_table == MARK_COMMA)
        return notation->of_table;
    if (header->separator == ';') {
        if (!*notation->guessed.text)
            notation->guessed = label_of("%s", numeral->digits);
        return own;
    }
    return own == MARK_POINT || in_bytes ? MARK_POINT : MARK_UNKNOWN;
}

static bool read_cell(const Header *header, Notation *notation, CsvColumn column, const char *cell,
                      double *value, Error *error)
{
    Numeral numeral;
    if (!numeral_read(cell, &numeral))
        return parse_number(cell, value, error) && fail(error, "'%.40s' is too long", cell);
    DecimalMark mark = numeral.doubtful ? settle(header, notation, column, &numeral) : MARK_POINT;
    if (!mark)
        return fail(error,
                    "'%.40s' is ambiguous, as a decimal or as thousands: write it with a decimal "
                    "point and no thousands separator",
                    cell);
    PlainNumber plain = numeral_plain(&numeral, mark, header->unit[column].text);
    if (column_parse(column, plain.text, value, NULL))
        return true;
    /* Quote the cell as the user wrote it. */
    plain = numeral_plain(&numeral, mark, "");
    return column_parse(column, plain.text, value, error);
}

bool figure_read(const Header *header, Notation *notation, const Record *record, CsvColumn column,
                 double *value, Error *error)
{
    const char *cell = record_cell(record, header->cell[column]);
    *value = NAN;
    if (!*cell || text_equal(cell, "?"))
        return column >= COLUMN_OUTPUT || fail(error, "the cell is empty");
    return read_cell(header, notation, column, cell, value, error);
}
