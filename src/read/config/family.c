#include "read/config/family.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/ini_file.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* The sections that come before the real families. */
enum { FAMILY_BASE, FAMILY_UNKNOWN, FIRST_KNOWN_FAMILY };

typedef struct {
    Family *families;
    int count;
} Families;

static void add_entry(Family *family, const char *key, const char *value)
{
    strings_add(&family->keys, "%s", key);
    strings_add(&family->values, "%s", value);
}

static void take_over(Family *family, const Family *from)
{
    for (int i = 0; i < from->keys.count; i++)
        if (!text_equal(from->keys.items[i], "types") && !text_equal(from->keys.items[i], "marker"))
            add_entry(family, from->keys.items[i], from->values.items[i]);
}

static void add_defaults(Family *family, const char *pairs)
{
    Strings words = strings_split(pairs, ", ");
    for (int i = 0; i + 1 < words.count; i += 2) {
        strings_add(&family->keys, ".%s", words.items[i]);
        strings_add(&family->values, "%s", words.items[i + 1]);
    }
    strings_free(&words);
}

static bool on_entry(void *context, const char *section, const char *key, const char *value,
                     Error *error)
{
    Families *table = context;
    if (!key) {
        APPEND(table->families, table->count,
               (Family){text_copy(section), table->count >= FIRST_KNOWN_FAMILY});
        return true;
    }
    Family *family = &table->families[table->count - 1];
    if (text_equal(key, "like")) {
        const Family *from = table->families;
        while (from < family && !text_equal(from->name, value))
            from++;
        if (from == family)
            return fail(error, "no family before this one is called %s", value);
        take_over(family, from);
    } else if (text_equal(key, "defaults")) {
        add_defaults(family, value);
    } else {
        add_entry(family, key, value);
    }
    return true;
}

/* "GPTNeoX" is "gpt_neox". */
static bool same_letters(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_-");
        b += strspn(b, "_-");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return *a == *b;
    }
}

static bool has_type(const Family *family, const void *type)
{
    const char *others = family_entry(family, "types");
    Strings types = strings_split(others ? others : "", ",");
    bool found = same_letters(family->name, type);
    for (int i = 0; i < types.count; i++)
        found |= same_letters(types.items[i], type);
    strings_free(&types);
    return found;
}

static bool has_marker(const Family *family, const void *config)
{
    const char *marker = family_entry(family, "marker");
    return marker && json_get(config, marker);
}

static Family find(bool (*matches)(const Family *family, const void *clue), const void *clue)
{
    Families table = {0};
    /* It is compiled in, and the tests read its last family. */
    ini_file_parse("families.ini", data_find("", "families"), on_entry, &table, NULL);
    Family found = {0};
    for (int i = table.count - 1; i >= 0; i--) {
        if (!found.name && (i == FAMILY_UNKNOWN || matches(&table.families[i], clue)))
            found = table.families[i];
        else
            family_free(&table.families[i]);
    }
    free(table.families);
    return found;
}

Family family_of_type(const char *type)
{
    return find(has_type, type);
}

Family family_of_keys(const Json *config)
{
    return find(has_marker, config);
}

void family_free(Family *family)
{
    free(family->name);
    strings_free(&family->keys);
    strings_free(&family->values);
    *family = (Family){0};
}

const char *family_entry(const Family *family, const char *key)
{
    for (int i = family->keys.count - 1; i >= 0; i--)
        if (text_equal(family->keys.items[i], key))
            return family->values.items[i];
    return NULL;
}
