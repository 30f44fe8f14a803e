#include "read/config/own_families.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "read/config/family_check.h"
#include "read/source.h"

#include <string.h>
#include <unistd.h>

static const char CONFIG_KEY[] = "stagecut_families";

char *own_families_path(void)
{
    return file_user_path(USER_CONFIG, "families.ini");
}

bool own_families_load(OwnFamilies *families, const char *name, const Json *root, Error *error)
{
    FamilyTable *table = &families->table;
    family_table_add_built_in(table);
    const char *within = json_string(root, CONFIG_KEY, NULL);
    families->file = within ? text_format("%s: %s", name, CONFIG_KEY) : own_families_path();
    if (!within && (!families->file || access(families->file, F_OK) != 0))
        return true;
    int first = table->count;
    Buffer text = {0};
    bool ok =
        (within || source_read_file(families->file, &text, error)) &&
        family_table_add(table, families->file, within ? within : buffer_text(&text), error) &&
        family_table_check(table, first, error);
    buffer_free(&text);
    return ok;
}

void own_families_free(OwnFamilies *families)
{
    family_table_free(&families->table);
    free(families->file);
}

void own_families_keep(const Stacks *stacks, char **config)
{
    int used[STACK_COUNT + 1] = {stacks->section}, count = 1;
    for (StackId id = 0; id < STACK_COUNT; id++)
        if (stacks->stacks[id].family.name)
            used[count++] = stacks->stacks[id].section;
    Buffer sections = {0}, member = {0};
    family_table_write_own(stacks->table, used, count, &sections);
    if (sections.length && !json_get(stacks->root, CONFIG_KEY)) {
        JsonWriter json = {.out = &member};
        json_open_object(&json, NULL);
        json_put_string(&json, CONFIG_KEY, sections.data);
        char *joined = text_format("%s,%s", member.data, strchr(*config, '{') + 1);
        free(*config);
        *config = joined;
    }
    buffer_free(&sections);
    buffer_free(&member);
}
