/* The families of data/families and of the user's own file, as stagecut-families(5) gives them. */
#ifndef STAGECUT_FAMILY_H
#define STAGECUT_FAMILY_H

#include "base/buffer.h"
#include "base/json.h"
#include "base/names.h"
#include "base/string_list.h"
#include "base/units.h"

typedef struct {
    char *key, *value;
    int line;
    bool appends; /* it was given with += */
} FamilyEntry;

typedef struct {
    char *name;
    const char *file;
    int line;
    int like; /* the section that it takes over, or -1 */
    bool users_own;
    FamilyEntry *entries;
    int entry_count;
} FamilySection;

/* Starts as {0}. A later section hides an earlier one of its name. */
typedef struct {
    FamilySection *sections;
    int count;
} FamilyTable;

void family_table_add_built_in(FamilyTable *table);
/* Adds a user's sections, of which it checks only the form. `file` is borrowed. */
bool family_table_add(FamilyTable *table, const char *file, const char *text, Error *error);
void family_table_free(FamilyTable *table);

/* Each gives an index into the sections, or -1. */
int family_called(const FamilyTable *table, const char *name);
/* For this model_type, in any letter case and with or without its punctuation. */
int family_of_type(const FamilyTable *table, const char *type);
/* The one whose marker is a key of `config`. */
int family_of_keys(const FamilyTable *table, const Json *config);
/* Adds the model_types that a section stands for. */
void family_types(const FamilySection *section, Strings *types);

/* A section's entries with those that it takes over. Starts as {0}. */
typedef struct {
    const char *name;     /* borrowed from the table */
    Strings keys, values; /* the key of a default begins with a dot */
    Names index;
} Family;

/* Lays over `family` the section's entries whose keys begin with `prefix`, without that. The first
 * section gives the name. */
void family_take(Family *family, const FamilyTable *table, int section, const char *prefix);
void family_free(Family *family);
/* The entry for this key, or NULL. */
const char *family_entry(const Family *family, const char *key);
/* One item of an entry that is a list, or "". */
Label family_item(const Family *family, const char *key, int item);

/* Adds those of the user's sections that these are or take over, as a file of their own. */
void family_table_write_own(const FamilyTable *table, const int *used, int used_count, Buffer *out);

#endif
