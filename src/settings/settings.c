#include "settings/settings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "settings/cut_rates.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define FIELD(type, settings, id) (*(type *)((char *)(settings) + setting_table[id].offset))

static bool holds_text(SettingId id)
{
    return setting_table[id].type >= VALUE_TEXT;
}

static bool holds_int(SettingId id)
{
    return setting_table[id].type <= VALUE_SWITCH;
}

Settings settings_default(void)
{
    Settings settings = {0};
    for (int id = 0; id < SETTING_COUNT; id++)
        setting_unset(&settings, id);
    return settings;
}

Settings settings_copy(const Settings *settings)
{
    Settings copy = *settings;
    for (int id = 0; id < SETTING_COUNT; id++) {
        copy.lists[id] = text_copy(settings->lists[id]);
        if (holds_text(id))
            FIELD(char *, &copy, id) = text_copy(FIELD(char *, settings, id));
    }
    return copy;
}

void settings_free(Settings *settings)
{
    for (int id = 0; id < SETTING_COUNT; id++) {
        text_replace(&settings->lists[id], NULL);
        if (holds_text(id))
            text_replace(&FIELD(char *, settings, id), NULL);
    }
}

static bool same_value(const Settings *a, const Settings *b, SettingId id)
{
    return text_equal(a->lists[id], b->lists[id]) &&
           (holds_text(id) ? text_equal(FIELD(char *, a, id), FIELD(char *, b, id))
                           : setting_number(a, id) == setting_number(b, id));
}

bool settings_equal(const Settings *a, const Settings *b)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (!same_value(a, b, id) || setting_given(a, id) != setting_given(b, id))
            return false;
    return true;
}

bool setting_changed(const Settings *settings, SettingId id)
{
    const char *fixed = setting_table[id].fixed_default;
    if (!setting_given(settings, id) || !fixed)
        return setting_given(settings, id);
    Strings entries = strings_split(settings->lists[id] ? settings->lists[id] : "", ",");
    Settings usual = {0};
    setting_forget(&usual, id);
    bool changed = setting_number(settings, id) != setting_number(&usual, id);
    for (int i = 0; i < entries.count; i++)
        changed |= !text_equal(entries.items[i], fixed) && !text_equal(entries.items[i], NO_ENTRY);
    strings_free(&entries);
    return changed;
}

void settings_unset_all(Settings *settings, SettingEffect effect)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].effect == effect)
            setting_unset(settings, id);
}

void settings_overlay(Settings *settings, const Settings *more)
{
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!setting_given(more, id))
            continue;
        char *text = setting_text(more, id);
        setting_set(settings, id, text, NULL);
        settings->origin[id] = more->origin[id];
        free(text);
    }
}

bool setting_find(const char *name, SettingId *id, Error *error)
{
    for (*id = 0; *id < SETTING_COUNT; ++*id)
        if (setting_table[*id].group && text_equal(setting_table[*id].name, name))
            return true;
    Strings names = {0};
    for (int other = 0; other < SETTING_COUNT; other++)
        if (setting_table[other].group)
            strings_add(&names, "%s", setting_table[other].name);
    text_unknown(error, STATUS_BAD_USAGE, "setting", name, &names);
    strings_free(&names);
    return false;
}

static bool parse_choice(SettingId id, const char *text, int *choice, Error *error)
{
    for (*choice = 0; setting_choice(id, *choice); ++*choice)
        if (strcasecmp(setting_choice(id, *choice), text) == 0)
            return true;
    Strings choices = {0};
    setting_choices(id, &choices);
    text_unknown(error, STATUS_BAD_USAGE, "value", text, &choices);
    strings_free(&choices);
    return false;
}

static bool parse_real(const Setting *setting, const char *text, double *value, Error *error)
{
    if (setting->type == VALUE_RATE)
        return parse_rate(text, value, error);
    if (setting->type == VALUE_SIZE)
        return parse_size(text, value, error) &&
               (*value >= setting->least || fail(error, "'%.40s' is too small", text));
    if (isinf(setting->most) && strcasecmp(text, "inf") == 0)
        *value = INFINITY;
    else if (!parse_number(text, value, error))
        return false;
    return (*value >= setting->least && *value <= setting->most) ||
           fail(error, "'%.40s' is not from %g to %g", text, setting->least, setting->most);
}

static bool check_counts(const Setting *setting, const char *text, Error *error)
{
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, ",");
        char *piece = text_trimmed(at, length);
        int count;
        bool ok = parse_count(piece, 1, (int)setting->most, &count, error);
        free(piece);
        at += length;
        if (!ok || !*at)
            return ok;
    }
}

static bool check_cut_rates(const char *text, Error *error)
{
    CutRate *rates;
    int count;
    bool ok = cut_rates_parse(text, &rates, &count, error);
    free(rates);
    return ok;
}

static bool store(Settings *settings, SettingId id, const char *text, Error *error)
{
    const Setting *setting = &setting_table[id];
    int whole;
    double real;
    if (holds_text(id)) {
        if (!*text)
            return fail(error, "the value is empty");
        if (setting->type == VALUE_COUNTS && !check_counts(setting, text, error))
            return false;
        if (setting->each == EACH_CUT && !check_cut_rates(text, error))
            return false;
        text_replace(&FIELD(char *, settings, id), text);
    } else if (holds_int(id)) {
        if (setting->choices
                ? !parse_choice(id, text, &whole, error)
                : !parse_count(text, (int)setting->least, (int)setting->most, &whole, error))
            return false;
        FIELD(int, settings, id) = whole;
    } else {
        if (!(setting->takes_prefix ? parse_scaled(text, &real, error)
                                    : parse_real(setting, text, &real, error)))
            return false;
        FIELD(double, settings, id) = real;
    }
    return true;
}

/* Adds one entry of a list to `list`, as setting_text() would write it. */
static bool take_entry(SettingId id, const char *entry, Buffer *list, Error *error)
{
    Settings own = {0};
    bool absent = text_equal(entry, NO_ENTRY), ok = absent || store(&own, id, entry, error);
    char *text = absent ? text_copy(NO_ENTRY) : setting_text(&own, id);
    buffer_printf(list, "%s%s", list->length ? "," : "", text);
    free(text);
    settings_free(&own);
    return ok;
}

static bool store_list(Settings *settings, SettingId id, const char *text, Error *error)
{
    Buffer list = {0};
    bool ok = true;
    for (int number = 1; ok; number++, text++) {
        size_t length = strcspn(text, ",");
        char *entry = text_trimmed(text, length);
        ok = number > MAX_LISTED
                 ? fail(error, "more than %d entries", MAX_LISTED)
                 : take_entry(id, entry, &list, error) || fail_at(error, "entry %d", number);
        free(entry);
        text += length;
        if (!*text)
            break;
    }
    if (ok) {
        char *first = text_slice(list.data, strcspn(list.data, ","));
        setting_unset(settings, id);
        if (!text_equal(first, NO_ENTRY))
            store(settings, id, first, NULL);
        free(first);
        settings->lists[id] = buffer_take(&list);
    }
    buffer_free(&list);
    return ok;
}

bool setting_set(Settings *settings, SettingId id, const char *text, Error *error)
{
    Error cause;
    Each each = setting_table[id].each;
    bool listed = (each == EACH_RANK || each == EACH_STAGE) && strchr(text, ',');
    if (!(listed ? store_list : store)(settings, id, text, &cause))
        return fail_usage(error, "%s: %s", setting_table[id].name, cause.message);
    if (!listed)
        text_replace(&settings->lists[id], NULL);
    settings->origin[id] = ORIGIN_USER;
    return true;
}

void setting_give(Settings *settings, SettingId id, double value)
{
    if (holds_int(id))
        FIELD(int, settings, id) = (int)value;
    else
        FIELD(double, settings, id) = value;
    settings->lists[id] = NULL;
    settings->origin[id] = ORIGIN_USER;
}

void setting_forget(Settings *settings, SettingId id)
{
    if (holds_text(id))
        FIELD(char *, settings, id) = NULL;
    else if (setting_table[id].fixed_default)
        store(settings, id, setting_table[id].fixed_default, NULL);
    else
        setting_give(settings, id, 0);
    settings->lists[id] = NULL;
    settings->origin[id] = ORIGIN_DEFAULT;
}

void setting_unset(Settings *settings, SettingId id)
{
    if (holds_text(id))
        free(FIELD(char *, settings, id));
    free(settings->lists[id]);
    setting_forget(settings, id);
}

/* In the largest unit that loses nothing. */
static char *exact_quantity(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G"};
    if (isinf(value))
        return text_copy("inf");
    if (fmod(value, 1 << 30) == 0 && fmod(value, 1e6) != 0)
        return text_format("%sGi%s", format_exact(value / (1 << 30)).text, unit);
    int i = COUNT_OF(prefixes) - 1;
    while (i > 0 && (value < pow(1000, i) || value / pow(1000, i) * pow(1000, i) != value))
        i--;
    return text_format("%s%s%s", format_exact(value / pow(1000, i)).text, prefixes[i], unit);
}

char *setting_text(const Settings *settings, SettingId id)
{
    const Setting *setting = &setting_table[id];
    if (settings->lists[id])
        return text_copy(settings->lists[id]);
    if (holds_text(id))
        return text_copy(FIELD(char *, settings, id) ? FIELD(char *, settings, id) : "");
    double value = setting_number(settings, id);
    if (setting->choices)
        return text_copy(setting->choices[(int)value]);
    if (setting->type == VALUE_SIZE || setting->type == VALUE_RATE)
        return exact_quantity(value, setting->type == VALUE_SIZE ? "B" : "B/s");
    if (setting->takes_prefix && value >= 1e9 && fmod(value, 1e9) == 0)
        return text_format("%.0f%c", fmod(value, 1e12) ? value / 1e9 : value / 1e12,
                           fmod(value, 1e12) ? 'B' : 'T');
    return text_copy(format_exact(value).text);
}

double setting_number(const Settings *settings, SettingId id)
{
    return holds_int(id) ? FIELD(int, settings, id) : FIELD(double, settings, id);
}

const char *setting_choice(SettingId id, int choice)
{
    return setting_table[id].choices[choice];
}

Label setting_label(SettingId id, double value)
{
    const char *const *choices = setting_table[id].choices;
    for (int choice = 0; choices && choices[choice]; choice++)
        if (choice == value)
            return label_of("%s", choices[choice]);
    return format_exact(value);
}

void setting_choices(SettingId id, Strings *choices)
{
    for (const char *const *choice = setting_table[id].choices; choice && *choice; choice++)
        strings_add(choices, "%s", *choice);
}

const char *origin_name(Origin origin)
{
    static const char *const names[] = {
        [ORIGIN_DEFAULT] = "default", [ORIGIN_USER] = "given",
        [ORIGIN_FILE] = "saved",      [ORIGIN_OPTIMIZER] = "kept by the optimizer",
        [ORIGIN_SEARCH] = "searched", [ORIGIN_IMPORTED] = "imported"};
    return names[origin];
}

Label setting_key(SettingId id)
{
    Label key = label_of("%s", setting_table[id].name);
    for (char *dash = strchr(key.text, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    return key;
}

Counts counts_of(const char *text)
{
    Counts counts = {0};
    Strings pieces = strings_split(text ? text : "", ",");
    for (int i = 0; i < pieces.count; i++)
        APPEND(counts.items, counts.count, (int)strtod(pieces.items[i], NULL));
    strings_free(&pieces);
    return counts;
}
