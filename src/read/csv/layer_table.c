#include "read/reader.h"

static bool recognises(const char *text)
{
    (void)text;
    return false;
}

const Reader layer_table_reader = {"layer-table", "layer table (CSV)", recognises, NULL};
