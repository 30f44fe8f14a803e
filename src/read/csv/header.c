#include "read/csv/header.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_LINES_BEFORE = 100000, LONGEST_HEADER = 1 << 16 };

/* A title is one of the stems and then a unit, once case and punctuation are dropped. */
static const struct {
    const char *name;
    bool (*parse)(const char *text, double *value, Error *error);
    const char *stems[7];
} columns[COLUMN_COUNT] = {
    {"name", NULL, {"name", "layername", "layer"}},
    {"forward_ms", parse_duration, {"forward", "forwardtime", "fwd", "fwdtime"}},
    {"backward_ms", parse_duration, {"backward", "backwardtime", "bwd", "bwdtime"}},
    {"output_bytes", parse_size, {"output", "outputsize", "activation", "activationsize"}},
    {"parameter_bytes",
     parse_size,
     {"parameter", "parameters", "parametersize", "param", "params", "weight"}},
    {"saved_bytes", parse_size, {"saved", "savedsize"}},
    {"inputs", NULL, {"inputs"}},
    {"stage", NULL, {"stage", "stageid"}},
};

const char *column_name(CsvColumn column)
{
    return columns[column].name;
}

bool column_parse(CsvColumn column, const char *text, double *value, Error *error)
{
    return columns[column].parse(text, value, error);
}

static Label squeezed(const char *title)
{
    Label key = {0};
    for (size_t length = 0; *title && length + 1 < sizeof key.text; title++)
        if (isalnum((unsigned char)*title) || (unsigned char)*title >= 0x80)
            key.text[length++] = (char)tolower((unsigned char)*title);
    return key;
}

static bool is_unit(CsvColumn column, const char *unit)
{
    double value;
    return columns[column].parse && !isdigit((unsigned char)*unit) &&
           column_parse(column, label_of("1 %s", unit).text, &value, NULL);
}

/* How well a title names a column: 0 not at all, and most for its proper name. */
static int fit(const char *key, CsvColumn column, Label *unit)
{
    for (const char *const *stem = columns[column].stems; *stem; stem++) {
        if (!text_starts(key, *stem))
            continue;
        *unit = label_of("%s", key + strlen(*stem));
        if (!*unit->text)
            return text_equal(key, columns[column].name) ? 3 : 1;
        if (is_unit(column, unit->text))
            return text_equal(key, squeezed(columns[column].name).text) ? 3 : 2;
    }
    return 0;
}

/* Returns the number of columns found. */
static int match_titles(const Record *record, Header *header)
{
    int best[COLUMN_COUNT] = {0}, found = 0;
    for (CsvColumn c = 0; c < COLUMN_COUNT; c++)
        header->cell[c] = -1;
    for (int i = 0; i < record->filled; i++) {
        Label key = squeezed(record_cell(record, i)), unit;
        for (CsvColumn c = 0; c < COLUMN_COUNT; c++) {
            int score = fit(key.text, c, &unit);
            if (score == 3 && best[c] == 3)
                header->repeated = columns[c].name;
            if (score <= best[c])
                continue;
            found += !best[c];
            best[c] = score;
            header->cell[c] = i;
            header->unit[c] = unit;
        }
    }
    return found;
}

static bool is_header(const char *line, size_t length, Header *header)
{
    char *copy = text_slice(line, length);
    Record record = {0};
    bool found = false;
    for (const char *separator = ",;\t|"; *separator && !found; separator++) {
        if (!strchr(copy, *separator))
            continue;
        record_read(&record, copy, *separator);
        *header = (Header){.start = line,
                           .end = line + length + (line[length] != '\0'),
                           .separator = *separator,
                           .width = record.filled};
        found = match_titles(&record, header) >= 3;
    }
    record_free(&record);
    free(copy);
    return found;
}

bool header_find(const char *text, Header *header)
{
    for (int line = 0; *text && line < MOST_LINES_BEFORE; line++) {
        size_t length = strcspn(text, "\n");
        if (length < LONGEST_HEADER && is_header(text, length, header))
            return true;
        text += length + (text[length] != '\0');
    }
    return false;
}

bool header_opens(const char *text)
{
    Header header;
    size_t length = strcspn(text, "\n");
    return length < LONGEST_HEADER && is_header(text, length, &header) &&
           header_check(&header, NULL, NULL);
}

static void note_ignored(const Header *header, Strings *notes)
{
    Record record = {0};
    Strings ignored = {0};
    record_read(&record, header->start, header->separator);
    for (int i = 0; i < header->width; i++) {
        bool used = false;
        for (CsvColumn c = 0; c < COLUMN_COUNT; c++)
            used |= header->cell[c] == i;
        if (!used && *record_cell(&record, i))
            strings_add(&ignored, "%.40s", record_cell(&record, i));
    }
    char *list = strings_join(&ignored, ", ");
    if (ignored.count)
        strings_add(notes, "ignored the column%s %.300s", text_plural(ignored.count), list);
    free(list);
    strings_free(&ignored);
    record_free(&record);
}

bool header_check(const Header *header, Strings *notes, Error *error)
{
    for (CsvColumn c = 0; c < COLUMN_SAVED; c++)
        if (header->cell[c] < 0)
            return fail(error, "the layer table has no column %s; it needs " NEEDED_COLUMNS,
                        columns[c].name);
    if (header->repeated)
        return fail(error, "the column %s is there twice", header->repeated);
    if (notes)
        note_ignored(header, notes);
    return true;
}

bool header_take_units(Header *header, const Record *record)
{
    Header with_units = *header;
    bool any = false;
    for (CsvColumn c = COLUMN_FORWARD; c <= COLUMN_SAVED; c++) {
        Label unit = squeezed(record_cell(record, header->cell[c]));
        if (!*unit.text)
            continue;
        if (!is_unit(c, unit.text))
            return false;
        with_units.unit[c] = unit;
        any = true;
    }
    *header = with_units;
    return any;
}
