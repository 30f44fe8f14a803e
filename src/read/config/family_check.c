#include "read/config/family_check.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/stacks.h"
#include "read/config/part_rules.h"

#include <math.h>
#include <string.h>

enum { LONGEST_LIST = 4096 };

/* The rules that an entry may name. */
typedef struct {
    const FamilyTable *table;
    int section;
    Family family;
} KnownNames;

static double look_up(void *context, const char *name)
{
    const KnownNames *known = context;
    return dimensions_predefined(name) || family_entry(&known->family, name) ? 1 : NAN;
}

static bool check_parts(const char *list, KnownNames *known, Error *error)
{
    PartRules rules = {0};
    bool ok = part_rules_parse(list, &rules, error);
    for (int p = 0; ok && p < rules.count; p++) {
        const PartRule *rule = &rules.items[p];
        ok = !rule->condition || rule_check(rule->condition, look_up, known, error);
        for (int d = 0; ok && d < MAX_DIMENSIONS; d++)
            ok = !rule->rules[d] || rule_check(rule->rules[d], look_up, known, error);
    }
    part_rules_free(&rules);
    return ok;
}

static bool check_modules(const char *list, KnownNames *known, Error *error)
{
    Strings items = strings_split(list, ",");
    bool ok = true;
    for (int i = 0; ok && i < items.count; i++) {
        const char *condition = strstr(items.items[i], " if ");
        ok = !condition || rule_check(condition + strlen(" if "), look_up, known, error);
    }
    strings_free(&items);
    return ok;
}

static bool check_defaults(const char *list, Error *error)
{
    Strings pairs = strings_split(list, ",");
    bool ok = true;
    for (int i = 0; ok && i < pairs.count; i++) {
        const char *space = strchr(pairs.items[i], ' ');
        double number;
        ok = (space && parse_number(text_skip_space(space), &number, NULL)) ||
             fail(error, "'%.60s' is not a key and a number", pairs.items[i]);
    }
    strings_free(&pairs);
    return ok;
}

static bool check_stack(const KnownNames *known, const char *key, Error *error)
{
    Label name = family_item(&known->family, key, 1);
    return !*name.text || family_called(known->table, name.text) >= 0 ||
           fail(error, "no family is called '%s'", name.text);
}

static bool names_it(const char *text, const char *name)
{
    Strings words = strings_split(text, " \t,()[]!*/%+-<=&|?:");
    bool named = strings_find(&words, name) >= 0;
    strings_free(&words);
    return named;
}

/* A rule that nothing needs is a dimension misspelt. */
static bool check_needed(const FamilyTable *table, const char *name, Error *error)
{
    bool needed = dimensions_predefined(name);
    for (int s = table->count - 1; !needed && s >= 0; s--)
        for (int e = 0; !needed && e < table->sections[s].entry_count; e++) {
            const char *value = table->sections[s].entries[e].value;
            needed = strstr(value, name) && names_it(value, name);
        }
    if (!needed) {
        Strings names = {0};
        part_dimension_names(&names);
        text_unknown(error, STATUS_BAD_INPUT, "dimension", name, &names);
        strings_free(&names);
    }
    return needed;
}

static bool is_one_of(const char *key, const char *const *keys)
{
    while (*keys && !text_equal(*keys, key))
        keys++;
    return *keys;
}

static bool check_value(KnownNames *known, const char *key, const FamilyEntry *entry, Error *error)
{
    static const char *const texts[] = {
        "like",   "types", "marker",           "abstract",      "words",         "paths",
        "module", "tower", "projector_module", "output_module", "block_modules", NULL};
    static const char *const lists[] = {"embedding_parts", "block_parts", "head_parts",
                                        "projector_parts", NULL};
    const char *whole = family_entry(&known->family, key);
    if (whole && strlen(whole) > LONGEST_LIST)
        return fail(error, "the list is longer than %d bytes", LONGEST_LIST);
    if (is_one_of(key, texts))
        return true;
    if (is_one_of(key, lists))
        return check_parts(entry->value, known, error);
    if (text_equal(key, "first_modules") || text_equal(key, "last_modules"))
        return check_modules(entry->value, known, error);
    if (text_equal(key, "defaults"))
        return check_defaults(entry->value, error);
    if (stack_called(key) < STACK_COUNT)
        return check_stack(known, key, error);
    if (entry->appends)
        return fail(error, "+= adds only to a list");
    return rule_check(entry->value, look_up, known, error) &&
           check_needed(known->table, key, error);
}

/* An entry for a stack sees the rules of that stack's usual family. */
static bool check_stack_entry(KnownNames *own, const FamilyEntry *entry, Error *error)
{
    int length = (int)strcspn(entry->key, ".");
    Label stack = label_of("%.*s", length, entry->key);
    if (stack_called(stack.text) == STACK_COUNT)
        return fail(error, "'%s' is not text, encoder, vision, audio or resampler", stack.text);
    int usual = family_called(own->table, family_item(&own->family, stack.text, 1).text);
    KnownNames known = {.table = own->table};
    family_take(&known.family, own->table, usual < 0 ? own->section : usual, "");
    family_take(&known.family, own->table, own->section, label_of("%s.", stack.text).text);
    bool ok = check_value(&known, entry->key + length + 1, entry, error);
    family_free(&known.family);
    return ok;
}

static bool check_section(const FamilyTable *table, int index, Error *error)
{
    const FamilySection *section = &table->sections[index];
    KnownNames known = {.table = table, .section = index};
    family_take(&known.family, table, index, "");
    bool ok = family_entry(&known.family, "paths") || family_entry(&known.family, "abstract") ||
              fail(error, "%s:%d: [%.60s] needs `like`, such as like = llama", section->file,
                   section->line, section->name);
    for (int e = 0; ok && e < section->entry_count; e++) {
        const FamilyEntry *entry = &section->entries[e];
        ok = (strchr(entry->key, '.') ? check_stack_entry(&known, entry, error)
                                      : check_value(&known, entry->key, entry, error)) ||
             fail_at(error, "%s:%d: %.60s", section->file, entry->line, entry->key);
    }
    family_free(&known.family);
    return ok;
}

bool family_table_check(const FamilyTable *table, int first, Error *error)
{
    for (int s = first; s < table->count; s++)
        if (!check_section(table, s, error))
            return false;
    return true;
}
