#include "command/step.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/complete.h"
#include "export/in_force.h"

#include <math.h>

enum { MOST_TRIES = 12 };

static void list_counts(const Setting *setting, Strings *values)
{
    for (long count = (long)setting->least, gap = 1; count <= MIN((long)setting->most, 1 << 22);
         count += gap) {
        strings_add(values, "%ld", count);
        gap = count < 8 ? 1 : count & (count - 1) ? gap : count / 2;
    }
}

/* Ascending, where they have an order. "" is the default. */
static Strings usual_values(const Shell *shell, SettingId id)
{
    const Setting *setting = &setting_table[id];
    Strings values = {0};
    if (setting->type == VALUE_RATE)
        return strings_split(
            "1Gb/s 10Gb/s 25Gb/s 40Gb/s 50Gb/s 100Gb/s 200Gb/s 400Gb/s 100GB/s 150GB/s "
            "200GB/s 300GB/s 400GB/s 450GB/s 900GB/s",
            " ");
    if (setting->steps)
        return strings_split(setting->steps, " ");
    if (setting->type == VALUE_SIZE)
        return strings_split(
            "1GiB 2GiB 4GiB 8GiB 12GiB 16GiB 24GiB 32GiB 40GiB 48GiB 80GiB 96GiB 140GiB 192GiB",
            " ");
    if (setting->type == VALUE_NUMBER)
        return strings_split("0.25 0.5 0.8 0.9 1 1.1 1.25 1.5 2 4 8 16 32 64 inf", " ");
    if (setting->type == VALUE_COUNT || id == SET_REPLICAS) {
        list_counts(id == SET_REPLICAS ? &setting_table[SET_GPUS] : setting, &values);
        return values;
    }
    if (id == SET_HARDWARE)
        strings_add(&values, "%s", "");
    shell_complete(shell, label_of("set %s", setting->name).text, &values);
    return values;
}

/* NAN if it is no quantity. */
static double quantity_of(const Setting *setting, const char *text)
{
    double value;
    if (setting->takes_prefix)
        return parse_scaled(text, &value, NULL) ? value : NAN;
    if (parse_number(text, &value, NULL) || parse_size(text, &value, NULL) ||
        parse_rate(text, &value, NULL))
        return value;
    return NAN;
}

/* The index of the first value beyond the current one; it may lie outside the list. */
static int first_beyond(const Setting *setting, const Strings *values, const char *current,
                        int direction)
{
    double now = quantity_of(setting, current);
    for (int i = direction > 0 ? 0 : values->count - 1; i >= 0 && i < values->count;
         i += direction) {
        if (text_equal(values->items[i], current))
            return i + direction;
        /* What is shown may be rounded. */
        if (direction > 0 ? quantity_of(setting, values->items[i]) > now * 1.01
                          : quantity_of(setting, values->items[i]) < now / 1.01)
            return i;
    }
    return isnan(now) ? (direction > 0 ? 0 : values->count - 1) : -1;
}

bool step_setting(Shell *shell, SettingId id, int direction, Error *error)
{
    const char *name = setting_table[id].name;
    Strings values = usual_values(shell, id);
    Study study = shell_study(shell);
    char *current = in_force_text(&study, id);
    error_set(error, STATUS_BAD_USAGE,
              values.count ? "%s goes no further" : "%s must be typed: press Enter", name);
    bool ok = false;
    for (int i = first_beyond(&setting_table[id], &values, current, direction), tries = 0;
         !ok && i >= 0 && i < values.count && tries < MOST_TRIES; i += direction, tries++) {
        Error cause;
        char *line =
            text_format("%s %s %s", *values.items[i] ? "set" : "unset", name, values.items[i]);
        ok = shell_run(shell, line, tries ? &cause : error);
        free(line);
    }
    free(current);
    strings_free(&values);
    return ok;
}
