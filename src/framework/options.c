#include "framework/options.h"

#include "base/alloc.h"
#include "base/rule.h"
#include "base/text.h"
#include "model/blocks.h"
#include "parts/part.h"

#include <math.h>
#include <string.h>

typedef struct {
    const Launch *launch;
    Label unknown; /* the last name that meant nothing */
} Lookup;

static double setting_value(const Settings *settings, SettingId id, const char *after_name)
{
    if (!*after_name)
        return setting_number(settings, id);
    if (text_equal(after_name, ".given"))
        return setting_given(settings, id);
    for (int choice = 0; setting_table[id].choices && setting_choice(id, choice); choice++)
        if (text_equal(after_name + 1, setting_choice(id, choice)))
            return setting_number(settings, id) == choice;
    return NAN;
}

double framework_launch_value(const Launch *launch, const char *name)
{
    if (text_equal(name, "blocks"))
        return blocks_in_model(launch->model);
    const struct {
        const char *name;
        int value;
    } counts[] = {{"ranks", launch->ranks},
                  {"replicas", launch->plan->replicas[0]},
                  {"microbatches", launch->microbatches},
                  {"server_replicas", launch->server_replicas},
                  {"server_gpus", launch->server_gpus},
                  {"slots", launch->slots},
                  {"laid_out", !launch->unsplit},
                  {"nodes", launch->nodes}};
    for (int i = 0; i < COUNT_OF(counts); i++)
        if (text_equal(name, counts[i].name))
            return counts[i].value;
    size_t length = strcspn(name, ".");
    for (int id = 0; id < SETTING_COUNT; id++)
        if (text_equal(setting_key(id).text, label_of("%.*s", (int)length, name).text))
            return setting_value(launch->settings, id, name + length);
    return part_dimension_find(name) ? (double)parts_model_dimension(launch->model, name) : NAN;
}

static double look_up(void *context, const char *name)
{
    Lookup *lookup = context;
    double value = framework_launch_value(lookup->launch, name);
    if (isnan(value))
        lookup->unknown = label_of("%s", name);
    return value;
}

/* False if the option is to be left out. */
static bool find_value(const FrameworkOption *option, Lookup *lookup, Buffer *value)
{
    if (option->only && !(option->only >> lookup->launch->dialect & 1))
        return false;
    if (option->when && !rule_holds(rule_value(option->when, look_up, lookup)))
        return false;
    if (option->write) {
        option->write(lookup->launch, value);
        return value->length;
    }
    if (!option->value) {
        buffer_puts(value, option->text ? option->text : "");
        return true;
    }
    double number = rule_value(option->value, look_up, lookup);
    buffer_puts(value, format_exact(number).text);
    return option->when || number != 0;
}

bool framework_option_value(const FrameworkOption *option, const Launch *launch, Buffer *value)
{
    return find_value(option, &(Lookup){.launch = launch}, value);
}

bool framework_write_table(const FrameworkOption *table, const OptionSyntax *syntax,
                           const Launch *launch, Buffer *out, Error *error)
{
    Lookup lookup = {.launch = launch};
    Buffer value = {0};
    const char *separator = "";
    for (const FrameworkOption *option = table; option && option->name; option++) {
        buffer_clear(&value);
        if (!find_value(option, &lookup, &value))
            continue;
        buffer_printf(out, "%s%s%s%s%s", separator, syntax->prefix, option->name,
                      value.length ? syntax->assignment : "", buffer_text(&value));
        separator = syntax->separator;
    }
    buffer_free(&value);
    return !*lookup.unknown.text ||
           fail(error, "a framework's table names the unknown '%s'", lookup.unknown.text);
}

bool framework_write_options(const Framework *framework, const Launch *launch, Buffer *out,
                             Error *error)
{
    const OptionSyntax *syntax = &framework->syntax;
    if (!framework_write_table(framework->options, syntax, launch, out, error))
        return false;
    if (!framework->dimensions || !launch->model->part_list_count)
        return true;
    buffer_puts(out, syntax->separator);
    return framework_write_table(framework->dimensions, syntax, launch, out, error);
}

bool framework_rule_names(const char *rule, const char *key)
{
    Strings words = strings_split(rule ? rule : "", " .!();:");
    bool named = strings_find(&words, key) >= 0;
    strings_free(&words);
    return named;
}

bool framework_binds(const Framework *framework, SettingId id, bool whole_command)
{
    FrameworkTable tables[MOST_TABLES];
    Label key = setting_key(id);
    for (int t = framework_tables(framework, tables) - 1; t >= 0; t--) {
        const FrameworkOption *rows = tables[t].rows;
        if (!whole_command && rows != framework->options && rows != framework->dimensions)
            continue;
        for (const FrameworkOption *row = rows; row->name; row++)
            if ((!row->only || row->only & IN(PLAIN)) &&
                (framework_rule_names(row->when, key.text) ||
                 framework_rule_names(row->value, key.text) ||
                 framework_rule_names(row->gives, key.text)))
                return true;
    }
    return false;
}
