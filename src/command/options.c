#include "command/options.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

const Option option_table[OPTION_ID_COUNT] = {
    [OPTION_OPTIMIZE] = {"optimize", 0, NULL, "find the best cuts and replicas"},
    [OPTION_BALANCE] = {"balance", 0, NULL, "find the best cuts; ranks and replicas stay"},
    [OPTION_SEARCH] = {"search", 0, NULL,
                       "also try degrees, batch sizes, recomputation, schedules"},
    [OPTION_REPORT] = {"report", 0, NULL, "print the prediction and its explanation"},
    [OPTION_JSON] = {"json", 0, NULL, "print the prediction as JSON"},
    [OPTION_EXPORT] = {"export", 0, "FORMAT", "print the plan in one of the formats below"},
    [OPTION_OUTPUT] = {"output", 'o', "FILE", "write to FILE; with no format, save the plan"},
    [OPTION_COMMAND] = {"command", 'c', "COMMAND", "run a prompt command; may be repeated"},
    [OPTION_UNSET] = {"unset", 0, "NAME,...", "drop these settings from a saved plan"},
    [OPTION_PRINT_CAPTURE] = {"print-capture", 0, NULL,
                              "print the Python file that profiles a model"},
    [OPTION_PRINT_COMPLETION] = {"print-completion", 0, NULL, "print the completion for bash"},
    [OPTION_HELP] = {"help", 'h', NULL, "print this help; with FILE, for that model"},
    [OPTION_VERSION] = {"version", 'V', NULL, "print the version"},
};

/* Flags are never abbreviated, so that a new one cannot break a script. */
typedef struct {
    char **next;
    const char *flag;     /* as typed */
    const char *attached; /* after its '=' or its letter, or NULL */
} Arguments;

static bool take_value(Arguments *arguments, bool wanted, const char **value, Error *error)
{
    *value = arguments->attached;
    if (!wanted)
        return !*value || fail_usage(error, "%.60s: this option takes no value", arguments->flag);
    if (!*value && *arguments->next)
        *value = *arguments->next++;
    return *value || fail_usage(error, "%.60s needs a value", arguments->flag);
}

static bool take_format(Options *options, const char *format, Error *error)
{
    if (options->format && !text_equal(options->format, format))
        return fail_usage(error, "choose one of --report, --json and --export");
    options->format = format;
    return true;
}

static bool take_unset(Options *options, const char *list, Error *error)
{
    Strings names = strings_split(list, ",");
    bool ok = true;
    for (int i = 0; ok && i < names.count; i++) {
        SettingId id;
        ok = setting_find(names.items[i], &id, error);
        if (!ok)
            break;
        setting_unset(&options->settings, id);
        options->settings.resets[id] = true;
    }
    strings_free(&names);
    return ok;
}

static bool take_option(Options *options, OptionId id, Arguments *arguments, Error *error)
{
    const char *value;
    if (!take_value(arguments, option_table[id].argument, &value, error))
        return false;
    options->given[id] = true;
    if (id == OPTION_OUTPUT)
        options->output = value;
    if (id == OPTION_COMMAND)
        strings_add(&options->commands, "%s", value);
    if (id == OPTION_UNSET)
        return take_unset(options, value, error);
    if (id == OPTION_REPORT || id == OPTION_JSON || id == OPTION_EXPORT)
        return take_format(options, value ? value : option_table[id].name, error);
    return true;
}

static bool take_setting(Options *options, SettingId id, Arguments *arguments, Error *error)
{
    const char *value = arguments->attached ? arguments->attached : "on";
    if (setting_table[id].type != VALUE_SWITCH && !take_value(arguments, true, &value, error))
        return false;
    Error cause;
    return setting_set(&options->settings, id, value, &cause) ||
           fail_usage(error, "--%s", cause.message);
}

static bool fail_unknown(const char *flag, Error *error)
{
    Strings flags = {0};
    for (int id = 0; id < OPTION_ID_COUNT; id++)
        strings_add(&flags, "--%s", option_table[id].name);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].group)
            strings_add(&flags, "--%s", setting_table[id].name);
    text_unknown(error, STATUS_BAD_USAGE, "option", flag, &flags);
    strings_free(&flags);
    return false;
}

static bool take_flag(Options *options, Arguments *arguments, Error *error)
{
    const char *flag = arguments->flag;
    bool is_long = flag[1] == '-';
    size_t length = is_long ? strcspn(flag, "=") : 2;
    arguments->attached = flag[length] ? flag + length + is_long : NULL;
    char *name = text_slice(flag, length);
    int option = 0;
    while (option < OPTION_ID_COUNT && (is_long ? !text_equal(option_table[option].name, name + 2)
                                                : option_table[option].letter != name[1]))
        option++;
    SettingId id;
    bool ok = option < OPTION_ID_COUNT ? take_option(options, option, arguments, error)
              : is_long && setting_find(name + 2, &id, NULL)
                  ? take_setting(options, id, arguments, error)
                  : fail_unknown(name, error);
    free(name);
    return ok;
}

bool options_parse(Options *options, int argc, char **argv, Error *error)
{
    *options = (Options){.settings = settings_default()};
    Arguments arguments = {argv + (argc > 0)};
    bool flags = true;
    while (*arguments.next) {
        const char *word = arguments.flag = *arguments.next++;
        if (flags && text_equal(word, "--")) {
            flags = false;
        } else if (flags && word[0] == '-' && word[1]) {
            if (!take_flag(options, &arguments, error))
                return false;
        } else if (options->file) {
            return fail_usage(error,
                              "one file at a time, not '%s' and '%s'; a profile goes after "
                              "--profile",
                              options->file, word);
        } else {
            options->file = word;
        }
    }
    return true;
}

void options_free(Options *options)
{
    strings_free(&options->commands);
    settings_free(&options->settings);
}
