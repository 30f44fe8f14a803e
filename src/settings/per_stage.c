#include "settings/per_stage.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* A setting's values by rank, stage or cut, from 0; NO_ENTRY where there is none. There are at
 * least `count`. */
static Strings entries_of(const Settings *settings, SettingId id, int count)
{
    char *text = setting_given(settings, id) ? setting_text(settings, id) : NULL;
    Strings pieces = strings_split(text ? text : "", ","), entries = {0};
    bool named = setting_table[id].each == EACH_CUT;
    for (int i = 0; i < pieces.count; i++) {
        int index = named ? (int)strtod(pieces.items[i], NULL) : i;
        while (entries.count <= index)
            strings_add(&entries, NO_ENTRY);
        text_replace(&entries.items[index],
                     named ? text_skip_space(strchr(pieces.items[i], '=') + 1) : pieces.items[i]);
    }
    while (entries.count < count)
        strings_add(&entries, "%s", text && !named && pieces.count == 1 ? text : NO_ENTRY);
    strings_free(&pieces);
    free(text);
    return entries;
}

static bool all_equal(const Strings *entries)
{
    for (int i = 1; i < entries->count; i++)
        if (!text_equal(entries->items[i], entries->items[0]))
            return false;
    return true;
}

/* The reverse, with one value for a list of equal ones. Frees the entries. */
static bool store_entries(Settings *settings, SettingId id, Strings *entries, Error *error)
{
    Buffer text = {0};
    bool named = setting_table[id].each == EACH_CUT;
    int count = !named && all_equal(entries) ? MIN(1, entries->count) : entries->count;
    for (int i = 0; i < count; i++)
        if (!named || !text_equal(entries->items[i], NO_ENTRY))
            buffer_printf(&text, "%s%s%s", text.length ? "," : "",
                          named ? label_of("%d=", i).text : "", entries->items[i]);
    bool ok = true;
    if (!text.length || text_equal(text.data, NO_ENTRY))
        setting_unset(settings, id);
    else
        ok = setting_set(settings, id, text.data, error);
    buffer_free(&text);
    strings_free(entries);
    return ok;
}

static int list_length(const Settings *settings, SettingId id)
{
    int length = settings->lists[id] != NULL;
    for (const char *at = settings->lists[id]; at && *at; at++)
        length += *at == ',';
    return length;
}

int per_stage_count(const Settings *settings, Each each)
{
    int count = 1;
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].each == each && list_length(settings, id) > count)
            count = list_length(settings, id);
    return count;
}

bool per_stage_varies(const Settings *settings, SettingId id)
{
    if (!settings->lists[id])
        return false;
    Strings entries = entries_of(settings, id, 0);
    bool varies = !all_equal(&entries);
    strings_free(&entries);
    return varies;
}

static bool is_per_stage(const Settings *settings, SettingId id)
{
    return settings->lists[id] ||
           (setting_table[id].each == EACH_CUT && setting_given(settings, id));
}

bool per_stage_any(const Settings *settings)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (is_per_stage(settings, id))
            return true;
    return false;
}

int per_stage_ranks(const Settings *settings)
{
    for (int id = 0; id < SETTING_COUNT; id++) {
        int chunks = setting_table[id].each == EACH_STAGE ? MAX(1, settings->chunks) : 1;
        if (settings->lists[id])
            return MAX(1, list_length(settings, id) / chunks);
    }
    return 0;
}

static bool check_setting(const Settings *settings, SettingId id, int stage_count, Error *error)
{
    const Setting *setting = &setting_table[id];
    if (setting->each == EACH_CUT) {
        Strings entries = entries_of(settings, id, 0);
        int last = entries.count - 1;
        strings_free(&entries);
        return last < stage_count ||
               fail_usage(error, "%s names cut %d, but the plan has %d cut%s", setting->name, last,
                          stage_count - 1, text_plural(stage_count - 1));
    }
    bool by_rank = setting->each == EACH_RANK && settings->chunks > 1;
    int wanted = by_rank ? stage_count / settings->chunks : stage_count;
    int length = list_length(settings, id);
    return length == wanted ||
           fail_usage(error, "%s has %d entries, but the plan has %d %s%s", setting->name, length,
                      wanted, by_rank ? "rank" : "stage", text_plural(wanted));
}

bool per_stage_check(const Settings *settings, int stage_count, Error *error)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (is_per_stage(settings, id) && !check_setting(settings, id, stage_count, error))
            return false;
    return true;
}

Settings per_stage_settings(const Settings *settings, int rank, int stage)
{
    Settings own = settings_copy(settings);
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!settings->lists[id])
            continue;
        const char *at = settings->lists[id];
        for (int skip = setting_table[id].each == EACH_RANK ? rank : stage; skip && strchr(at, ',');
             skip--)
            at = strchr(at, ',') + 1;
        char *entry = text_slice(at, strcspn(at, ","));
        if (text_equal(entry, NO_ENTRY))
            setting_unset(&own, id);
        else
            setting_set(&own, id, entry, NULL);
        free(entry);
    }
    return own;
}

bool per_stage_set(Settings *settings, SettingId id, int index, int count, const char *value,
                   Error *error)
{
    if (value && strchr(value, ','))
        return fail_usage(error, "give one value here; ':set %s' takes a list",
                          setting_table[id].name);
    const char *usual = setting_table[id].fixed_default;
    Strings entries = entries_of(settings, id, count);
    text_replace(&entries.items[index], value ? value : NO_ENTRY);
    for (int i = 0; usual && i < entries.count; i++)
        if (text_equal(entries.items[i], NO_ENTRY))
            text_replace(&entries.items[i], usual);
    return store_entries(settings, id, &entries, error);
}

/* Entry `cut` is new if `change` is 1, and gone if it is -1. */
static void shift_entries(Settings *settings, int cut, int change)
{
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!is_per_stage(settings, id))
            continue;
        Strings old = entries_of(settings, id, cut + (change < 0)), fresh = {0};
        for (int i = 0; i < old.count; i++) {
            if (change > 0 || i != cut)
                strings_add(&fresh, "%s", old.items[i]);
            if (change > 0 && i == cut - 1)
                strings_add(&fresh, "%s",
                            setting_table[id].each == EACH_CUT ? NO_ENTRY : old.items[i]);
        }
        strings_free(&old);
        store_entries(settings, id, &fresh, NULL);
    }
}

void per_stage_insert_cut(Settings *settings, int cut)
{
    shift_entries(settings, cut, 1);
}

void per_stage_remove_cut(Settings *settings, int cut)
{
    shift_entries(settings, cut, -1);
}

void per_stage_drop(Settings *settings)
{
    Settings first = per_stage_settings(settings, 0, 0);
    setting_unset(&first, SET_CUT_BANDWIDTH);
    settings_free(settings);
    *settings = first;
}
