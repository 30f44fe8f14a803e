#include "accuracy/table.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "read/source.h"

#include <math.h>

bool table_open(Table *table, const char *folder, const char *name, Error *error)
{
    *table = (Table){.path = text_format("%s/%s", folder, name), .line = 1};
    if (!source_read_file(table->path, &table->text, error))
        return false;
    table->next = record_read(&table->header, buffer_text(&table->text), ',');
    return true;
}

bool table_next(Table *table)
{
    while (table->next && *table->next) {
        table->next = record_read(&table->row, table->next, ',');
        table->line++;
        if (table->row.filled)
            return true;
    }
    return false;
}

const char *table_text(const Table *table, const char *column)
{
    for (int i = 0; i < table->header.count; i++)
        if (text_equal(record_cell(&table->header, i), column))
            return record_cell(&table->row, i);
    return "";
}

double table_number(const Table *table, const char *column)
{
    double number;
    return parse_number(table_text(table, column), &number, NULL) ? number : NAN;
}

void table_close(Table *table)
{
    record_free(&table->header);
    record_free(&table->row);
    buffer_free(&table->text);
    free(table->path);
}
