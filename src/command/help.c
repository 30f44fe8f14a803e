#include "command/help.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/options.h"
#include "command/setting_order.h"
#include "export/export.h"

#include <string.h>

enum { HELP_COLUMN = 28, WIDTH = 80 };

static const char INTRODUCTION[] =
    "Usage: stagecut [OPTION]... [FILE]\n"
    "Explore pipeline-parallel plans for the model in FILE: a profile, graph, trace\n"
    "or layer table; a model's folder, config.json or GGUF; a job's script or log;\n"
    "or a saved plan. FILE may be - or example:NAME; without it, an example opens.\n"
    "Defaults are in brackets. FILE --help shows only what applies to that model.\n";

/* "N", or "none|selective|full". The caller frees it. */
static char *argument_of(SettingId id)
{
    if (setting_table[id].argument || setting_table[id].type == VALUE_SWITCH)
        return text_copy(setting_table[id].argument ? setting_table[id].argument : "");
    Strings choices = {0};
    setting_choices(id, &choices);
    char *argument = strings_join(&choices, "|");
    strings_free(&choices);
    return argument;
}

/* Goes on from `column`, and wraps to `indent`. */
static void put_wrapped(Buffer *out, int column, int indent, const char *text)
{
    Strings words = strings_split(text, " ");
    for (int i = 0; i < words.count; i++) {
        int length = (int)strlen(words.items[i]);
        if (i ? column + 1 + length >= WIDTH : column >= indent - 1) {
            buffer_putc(out, '\n');
            column = 0;
        }
        int gap = MAX(1, indent - column);
        buffer_printf(out, "%*s%s", gap, "", words.items[i]);
        column += gap + length;
    }
    buffer_putc(out, '\n');
    strings_free(&words);
}

static void put_row(Buffer *out, const char *left, const char *right)
{
    buffer_printf(out, "  %s", left);
    put_wrapped(out, (int)strlen(left) + 2, HELP_COLUMN, right);
}

static void put_flag(Buffer *out, char letter, const char *name, const char *argument,
                     const char *help)
{
    char *flag = text_format("%s--%s%s%s", letter ? label_of("-%c, ", letter).text : "", name,
                             *argument ? " " : "", argument);
    put_row(out, flag, help);
    free(flag);
}

static void put_setting(Buffer *out, SettingId id)
{
    const Setting *setting = &setting_table[id];
    const char *usual = setting->fixed_default ? setting->fixed_default : setting->usual;
    Buffer help = {0};
    buffer_puts(&help, setting->help);
    for (int i = 0; setting->argument && setting->choices && setting->choices[i]; i++)
        buffer_printf(&help, "%s%s", i ? ", " : ": ", setting->choices[i]);
    if (usual && setting->type != VALUE_SWITCH)
        buffer_printf(&help, " [%s]", usual);
    char *argument = argument_of(id);
    put_flag(out, 0, setting->name, argument, buffer_text(&help));
    buffer_free(&help);
    free(argument);
}

/* Returns where the next section starts. */
static int put_section(Buffer *out, const SettingOrder *order, int index)
{
    const char *section = setting_order_section(order, index);
    buffer_printf(out, "\n%s:\n", section);
    while (index < order->count && text_equal(setting_order_section(order, index), section))
        put_setting(out, order->items[index++]);
    return index;
}

static void put_actions(Buffer *out)
{
    buffer_puts(out, "\nActions:\n");
    for (const Option *option = option_table; option < option_table + OPTION_ID_COUNT; option++)
        put_flag(out, option->letter, option->name, option->argument ? option->argument : "",
                 option->help);
}

static void put_without_effect(Buffer *out, const SettingOrder *order)
{
    Buffer flags = {0};
    for (int i = order->effective_count; i < order->count; i++)
        buffer_printf(&flags, "--%s ", setting_table[order->items[i]].name);
    if (flags.length) {
        buffer_puts(out, "\nNo effect on this model with these settings:\n");
        put_wrapped(out, 0, 2, flags.data);
    }
    buffer_free(&flags);
}

void help_write(const Setup *setup, Buffer *out)
{
    SettingOrder order = setting_order(setup);
    buffer_puts(out, INTRODUCTION);
    int next = put_section(out, &order, 0);
    put_actions(out);
    while (next < order.effective_count)
        next = put_section(out, &order, next);
    put_without_effect(out, &order);
    buffer_puts(out, "\nExport formats:\n");
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        put_row(out, exporter->name, exporter->description);
    buffer_puts(out, "\nExit status: 0; 1 bad input; 2 bad usage; 3 the plan does not fit.\n"
                     "The manual is stagecut(1); stagecut-tutorial(7) has four short walks.\n");
}
