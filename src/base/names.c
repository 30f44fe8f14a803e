#include "base/names.h"

#include "base/alloc.h"

#include <stdint.h>
#include <string.h>

static NameSlot *slot_for(const Names *names, const char *key)
{
    uint64_t hash = 0xcbf29ce484222325u; /* FNV-1a */
    for (const char *c = key; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3u;
    for (size_t i = hash ^ hash >> 32;; i++) {
        NameSlot *slot = &names->slots[i & (names->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

int names_find(const Names *names, const char *key)
{
    const NameSlot *slot = names->count ? slot_for(names, key) : NULL;
    return slot && slot->key ? slot->value : -1;
}

static void grow(Names *names)
{
    Names old = *names;
    names->capacity = MAX(16, 2 * old.capacity);
    names->slots = NEW(NameSlot, names->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *slot_for(names, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

int names_add(Names *names, const char *key, int value)
{
    if (2 * names->count >= names->capacity)
        grow(names);
    NameSlot *slot = slot_for(names, key);
    if (!slot->key) {
        *slot = (NameSlot){key, value};
        names->count++;
    }
    return slot->value;
}

void names_free(Names *names)
{
    free(names->slots);
    *names = (Names){0};
}
