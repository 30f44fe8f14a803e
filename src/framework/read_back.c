#include "framework/read_back.h"

#include "base/text.h"
#include "framework/import.h"
#include "framework/options.h"

#include <stdlib.h>
#include <string.h>

char *import_plain_value(const char *written)
{
    if (text_equal(written, "True") || text_equal(written, "False"))
        return text_copy(*written == 'T' ? "true" : "false");
    Buffer plain = {0};
    bool listed = *written == '[';
    for (const char *at = written; *at; at++) {
        if (listed && text_starts(at, "],\n ") && at[strspn(at, "],\n ")] == '[')
            buffer_putc(&plain, ' ');
        else if (!strchr(listed ? "\"[]\n " : "\"'", *at) &&
                 !(listed && *at == ',' && at[-1] == ']'))
            buffer_putc(&plain, *at);
    }
    char *value = text_copy(buffer_text(&plain));
    buffer_free(&plain);
    return value;
}

double import_read_back(int target, const Launch *launch, const char *name)
{
    FrameworkTable tables[MOST_TABLES];
    LaunchFile file = {0};
    Buffer written = {0};
    for (int t = 0, count = framework_tables(framework_of(target), tables); t < count; t++)
        for (const FrameworkOption *row = tables[t].rows; row->name; row++) {
            buffer_clear(&written);
            if (!framework_option_value(row, launch, &written))
                continue;
            char *value = written.length ? import_plain_value(written.data) : NULL;
            launch_add(&file, tables[t].of_environment ? OPTION_VARIABLE : OPTION_FLAG, row->name,
                       value, 0);
            free(value);
        }
    Import import = {target, DIALECT_PLAIN};
    import_read(&import, &file, NULL);
    double value = import_value(&import, name);
    import_free(&import);
    launch_free(&file);
    buffer_free(&written);
    return value;
}
