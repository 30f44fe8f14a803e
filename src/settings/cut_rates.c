#include "settings/cut_rates.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

static bool parse_cut_rate(char *entry, CutRate *rate, Error *error)
{
    char *equals = strchr(entry, '=');
    if (!equals)
        return fail(error, "'%.40s' is not CUT=RATE, such as 1=10Gb/s", entry);
    *equals = '\0';
    return (parse_count(entry, 1, MAX_LISTED, &rate->cut, NULL) ||
            fail(error, "'%.40s' is no cut: cuts are numbered from 1", entry)) &&
           parse_rate(text_skip_space(equals + 1), &rate->bytes_per_s, error);
}

bool cut_rates_parse(const char *text, CutRate **rates, int *count, Error *error)
{
    Strings entries = strings_split(text ? text : "", ",");
    bool ok = !text || entries.count || fail(error, "the value is empty");
    *rates = NEW(CutRate, entries.count);
    *count = entries.count;
    for (int i = 0; ok && i < entries.count; i++) {
        ok = parse_cut_rate(entries.items[i], &(*rates)[i], error);
        for (int before = 0; ok && before < i; before++)
            ok = (*rates)[before].cut != (*rates)[i].cut ||
                 fail(error, "cut %d is given twice", (*rates)[i].cut);
    }
    strings_free(&entries);
    return ok;
}
