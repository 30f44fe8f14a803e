#include "read/config/family.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/ini_file.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_SECTIONS = 4096, MAX_ANCESTORS = 32, MAX_ENTRIES = 1024 };

typedef struct {
    FamilyTable *table;
    const char *file;
    bool users_own;
    int first; /* of this file's sections */
    int line;
} Loader;

static int last_called(const FamilyTable *table, int end, const char *name)
{
    int s = end - 1;
    while (s >= 0 && !text_equal(table->sections[s].name, name))
        s--;
    return s;
}

int family_called(const FamilyTable *table, const char *name)
{
    return last_called(table, table->count, name);
}

static bool take_like(FamilyTable *table, const char *name, Error *error)
{
    int like = last_called(table, table->count - 1, name), ancestors = 0;
    if (like < 0)
        return fail(error, "like: no family before this one is called '%.60s'", name);
    for (int s = like; s >= 0; s = table->sections[s].like)
        ancestors++;
    table->sections[table->count - 1].like = like;
    return ancestors <= MAX_ANCESTORS ||
           fail(error, "like: more than %d families take over each other", MAX_ANCESTORS);
}

static bool on_entry(void *context, const char *name, const char *key, const char *value,
                     Error *error)
{
    Loader *loader = context;
    FamilyTable *table = loader->table;
    if (!key) {
        APPEND(table->sections, table->count,
               (FamilySection){.name = text_copy(name),
                               .file = loader->file,
                               .line = loader->line,
                               .like = -1,
                               .users_own = loader->users_own});
        return table->count <= MAX_SECTIONS || fail(error, "too many families");
    }
    if (table->count == loader->first)
        return fail(error, "%.60s comes before any [family]", key);
    FamilySection *section = &table->sections[table->count - 1];
    bool appends = text_ends(key, "+");
    APPEND(section->entries, section->entry_count,
           (FamilyEntry){.key = text_trimmed(key, strlen(key) - appends),
                         .value = text_copy(value),
                         .line = loader->line,
                         .appends = appends});
    if (section->entry_count > MAX_ENTRIES)
        return fail(error, "too many entries");
    return !text_equal(key, "like") || take_like(table, value, error);
}

static bool load(Loader loader, const char *text, Error *error)
{
    loader.first = loader.table->count;
    return ini_file_parse_lines(loader.file, text, on_entry, &loader, &loader.line, error);
}

void family_table_add_built_in(FamilyTable *table)
{
    for (const DataFile *file = data_files; file->path; file++)
        if (text_starts(file->path, "families/"))
            load((Loader){.table = table, .file = file->path}, file->text, NULL);
}

bool family_table_add(FamilyTable *table, const char *file, const char *text, Error *error)
{
    return load((Loader){.table = table, .file = file, .users_own = true}, text, error);
}

void family_table_free(FamilyTable *table)
{
    for (int s = 0; s < table->count; s++) {
        FamilySection *section = &table->sections[s];
        for (int e = 0; e < section->entry_count; e++) {
            free(section->entries[e].key);
            free(section->entries[e].value);
        }
        free(section->entries);
        free(section->name);
    }
    free(table->sections);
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

static const char *own_entry(const FamilySection *section, const char *key)
{
    for (int e = 0; e < section->entry_count; e++)
        if (text_equal(section->entries[e].key, key))
            return section->entries[e].value;
    return NULL;
}

void family_types(const FamilySection *section, Strings *types)
{
    if (!own_entry(section, "abstract"))
        strings_add(types, "%s", section->name);
    for (int e = 0; e < section->entry_count; e++)
        if (text_equal(section->entries[e].key, "types")) {
            Strings others = strings_split(section->entries[e].value, ",");
            strings_add_all(types, &others);
            strings_free(&others);
        }
}

static bool has_type(const FamilySection *section, const char *type)
{
    Strings types = {0};
    bool found = false;
    family_types(section, &types);
    for (int i = 0; i < types.count; i++)
        found |= same_letters(types.items[i], type);
    strings_free(&types);
    return found;
}

int family_of_type(const FamilyTable *table, const char *type)
{
    int s = table->count - 1;
    while (s >= 0 && !has_type(&table->sections[s], type))
        s--;
    return s;
}

int family_of_keys(const FamilyTable *table, const Json *config)
{
    for (int s = table->count - 1; s >= 0; s--) {
        const char *marker = own_entry(&table->sections[s], "marker");
        if (marker && json_get(config, marker))
            return s;
    }
    return -1;
}

static void set_entry(Family *family, const char *key, const char *value, bool appends)
{
    int index = names_find(&family->index, key);
    if (index < 0) {
        strings_add(&family->keys, "%s", key);
        strings_add(&family->values, "%s", value);
        names_add(&family->index, family->keys.items[family->keys.count - 1],
                  family->keys.count - 1);
        return;
    }
    char *old = family->values.items[index];
    family->values.items[index] = appends ? text_format("%s, %s", old, value) : text_copy(value);
    free(old);
}

static void set_defaults(Family *family, const char *pairs)
{
    Strings words = strings_split(pairs, ", ");
    for (int i = 0; i + 1 < words.count; i += 2)
        set_entry(family, label_of(".%s", words.items[i]).text, words.items[i + 1], false);
    strings_free(&words);
}

static void take_entries(Family *family, const FamilyTable *table, int index, const char *prefix)
{
    const FamilySection *section = &table->sections[index];
    if (section->like >= 0)
        take_entries(family, table, section->like, prefix);
    /* What is known of one family is not known of its heirs. */
    if (!*prefix)
        set_entry(family, "ordinary", "0", false);
    for (int e = 0; e < section->entry_count; e++) {
        const FamilyEntry *entry = &section->entries[e];
        if (!text_starts(entry->key, prefix))
            continue;
        const char *key = entry->key + strlen(prefix);
        if (text_equal(key, "defaults"))
            set_defaults(family, entry->value);
        else
            set_entry(family, key, entry->value, entry->appends);
    }
}

void family_take(Family *family, const FamilyTable *table, int section, const char *prefix)
{
    if (!family->name)
        family->name = table->sections[section].name;
    take_entries(family, table, section, prefix);
}

void family_free(Family *family)
{
    strings_free(&family->keys);
    strings_free(&family->values);
    names_free(&family->index);
    *family = (Family){0};
}

const char *family_entry(const Family *family, const char *key)
{
    int index = names_find(&family->index, key);
    return index < 0 ? NULL : family->values.items[index];
}

Label family_item(const Family *family, const char *key, int item)
{
    const char *rest = family_entry(family, key);
    for (int i = 0; rest && i < item; i++)
        rest = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL;
    rest = rest ? text_skip_space(rest) : "";
    return label_of("%.*s", (int)strcspn(rest, ", \t"), rest);
}

static void write_section(const FamilySection *section, Buffer *out)
{
    buffer_printf(out, "[%s]\n", section->name);
    for (int e = 0; e < section->entry_count; e++) {
        const FamilyEntry *entry = &section->entries[e];
        buffer_printf(out, "%s%s=%s\n", entry->key, entry->appends ? "+" : "", entry->value);
    }
}

void family_table_write_own(const FamilyTable *table, const int *used, int used_count, Buffer *out)
{
    bool *needed = NEW(bool, table->count);
    for (int i = 0; i < used_count; i++)
        for (int s = used[i]; s >= 0; s = table->sections[s].like)
            needed[s] = true;
    for (int s = 0; s < table->count; s++)
        if (needed[s] && table->sections[s].users_own)
            write_section(&table->sections[s], out);
    free(needed);
}
