#include "export/aliases.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* Graphviz reads no string over 16 KB. */
enum { MAX_ALIAS_BYTES = 2000 };

void aliases_add(Strings *aliases, const char *id, const char *unfit)
{
    char *trimmed = text_trimmed(id, strnlen(id, MAX_ALIAS_BYTES));
    char *alias = text_printable(trimmed);
    for (char *at = alias; (at = strpbrk(at, unfit));)
        *at = '_';
    strings_add(aliases, "%s", *alias ? alias : "_");
    free(trimmed);
    free(alias);
}

Strings aliases_of_layers(const Model *model, const char *unfit)
{
    Strings aliases = {0};
    for (int i = 0; i < model->layer_count; i++)
        aliases_add(&aliases, model->layers[i].id, unfit);
    return aliases;
}

void aliases_make_unique(Strings *aliases)
{
    Names seen = {0};
    for (int i = 0; i < aliases->count; i++)
        while (names_add(&seen, aliases->items[i], i) != i) {
            char *numbered = text_format("%s_%d", aliases->items[i], i);
            free(aliases->items[i]);
            aliases->items[i] = numbered;
        }
    names_free(&seen);
}
