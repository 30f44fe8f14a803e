/* What one GPU's memory holds. */
#ifndef STAGECUT_MEMORY_USE_H
#define STAGECUT_MEMORY_USE_H

#include <stdbool.h>

typedef enum {
    MEMORY_WEIGHTS,
    MEMORY_GRADIENTS,
    MEMORY_OPTIMIZER,
    MEMORY_ACTIVATIONS,
    MEMORY_OTHER,
    MEMORY_USES
} MemoryUse;

typedef struct {
    double bytes[MEMORY_USES];
    double total, capacity;
    /* Of the capacity, by a serving engine's memory fraction. Where the rest is too little, it is
     * within "other", so that a total above the capacity always means a misfit. */
    double withheld;
    double budget;    /* a total beyond this takes some of the headroom */
    double cache;     /* within "activations": what the running requests hold */
    double reserve;   /* within "other" */
    double kv_tokens; /* that its whole cache holds, when serving; else NAN */
} Memory;

/* Above 0 if it does not fit. */
static inline double memory_excess_bytes(const Memory *memory)
{
    bool counted = memory->total > memory->capacity;
    return memory->total + (counted ? 0 : memory->withheld) - memory->capacity;
}

#endif
