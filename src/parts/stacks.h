/* Encoders and towers: stacks of blocks that run before the text's, on a sequence of their own. */
#ifndef STAGECUT_STACKS_H
#define STAGECUT_STACKS_H

#include "parts/part_type.h"

/* "text", "encoder", "vision". */
extern const char *const stack_names[STACK_COUNT];

/* STACK_COUNT if none has this name. */
StackId stack_called(const char *name);

static inline bool stack_is_tower(StackId id)
{
    return id > STACK_ENCODER;
}

/* Adds the operators of a list of parts, for its own sequence. They count towards their parts'
 * slots, unless `slot` is not OWN_SLOTS. */
enum { OWN_SLOTS = -1 };
void stack_emit(const Model *model, int layer, const PartList *parts, int slot,
                const Workload *workload, Ops *ops);

/* A whole tower, or its projector, can be one part of the first layer. */
extern const PartType projector_part;
const PartType *tower_part_of(StackId id);
/* Adds to such a part one of the model's lists of parts. False if it has too many kinds. */
bool tower_add(Part *tower, int list);

#endif
