#include "parts/slots.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/selection.h"

#include <string.h>

static void add_parts(const Model *model, const char *pattern, Slots *slots)
{
    const char *dot = strrchr(pattern, '.'), *part = dot ? dot + 1 : pattern;
    char *owners = dot ? text_slice(pattern, dot - pattern) : text_copy("*");
    Counts layers = selection_find(model, owners);
    for (int i = 0; i < layers.count; i++) {
        const PartList *parts = parts_of_layer(model, layers.items[i]);
        for (int slot = 0; slot < SLOT_COUNT; slot++)
            if (selection_matches(part, parts_slot_name(parts, slot)))
                APPEND(slots->items, slots->count, (Slot){layers.items[i], slot});
    }
    free(layers.items);
    free(owners);
}

bool slots_find(const Model *model, const char *pattern, Slots *slots, Error *error)
{
    int before = slots->count;
    Counts layers = selection_find(model, pattern);
    for (int i = 0; i < layers.count; i++)
        APPEND(slots->items, slots->count, (Slot){layers.items[i], WHOLE_LAYER});
    if (!layers.count)
        add_parts(model, pattern, slots);
    free(layers.items);
    return slots->count > before ||
           fail_usage(error, "no layer or part is called '%.80s'", pattern);
}
