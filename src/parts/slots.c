#include "parts/slots.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/selection.h"
#include "parts/part.h"
#include "parts/stacks.h"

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

/* Where they are layers of their own: "vision" is that tower but for its projector. */
static void add_stack(const Model *model, const char *pattern, Slots *slots)
{
    bool projectors = text_equal(pattern, projector_part.label);
    for (int layer = 0; layer < model->layer_count; layer++) {
        const PartList *parts = parts_of_layer(model, layer);
        StackId stack = parts->sequence.stack;
        if (stack != STACK_TEXT && parts->projects == projectors &&
            (projectors || stack == stack_called(pattern)))
            APPEND(slots->items, slots->count, (Slot){layer, WHOLE_LAYER});
    }
}

bool slots_find(const Model *model, const char *pattern, Slots *slots, Error *error)
{
    int before = slots->count;
    Counts layers = selection_find(model, pattern);
    for (int i = 0; i < layers.count; i++)
        APPEND(slots->items, slots->count, (Slot){layers.items[i], WHOLE_LAYER});
    if (slots->count == before)
        add_stack(model, pattern, slots);
    if (slots->count == before)
        add_parts(model, pattern, slots);
    free(layers.items);
    return slots->count > before ||
           fail_usage(error, "no layer or part is called '%.80s'", pattern);
}
