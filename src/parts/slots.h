/* Layers and their parts, as the user names them. */
#ifndef STAGECUT_SLOTS_H
#define STAGECUT_SLOTS_H

#include "parts/part.h"

enum { WHOLE_LAYER = -1 };

typedef struct {
    int layer, slot; /* or WHOLE_LAYER */
} Slot;

typedef struct {
    Slot *items;
    int count;
} Slots;

/* Adds the layers that a pattern (model/selection.h) names; else those of the stack that it names;
 * else the parts that it names as LAYER.PART; else that PART of every layer. None is bad usage. */
bool slots_find(const Model *model, const char *pattern, Slots *slots, Error *error);

#endif
