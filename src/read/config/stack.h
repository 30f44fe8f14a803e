/* Finds the stacks of blocks that a config.json describes: its text model, and any encoder and
 * towers; each with its object in the file, and its family. */
#ifndef STAGECUT_CONFIG_STACK_H
#define STAGECUT_CONFIG_STACK_H

#include "read/config/dimensions.h"

typedef struct {
    bool present;
    bool known; /* else its family is a guess */
    int section;
    Family family;
    Dimensions dimensions;
} Stack;

/* Starts with the first five fields given, and the rest 0. It must not move. */
typedef struct {
    const FamilyTable *table;
    const Json *root;
    const char *type;  /* the file's model_type, or what stands in for that; or "" */
    bool causal_lm;    /* its class is a decoder alone */
    bool encoder_only; /* or an encoder */
    int section;       /* of the whole file's family, or -1 */
    Family outer;
    Stack stacks[STACK_COUNT];
} Stacks;

void stacks_find(Stacks *stacks, Error *error);
void stacks_free(Stacks *stacks);
/* The model_type that the stack's object states, or else the file's. */
const char *stack_type(const Stacks *stacks, StackId id);
/* Whether the model's class has no head. */
bool stacks_are_bare(Stacks *stacks);
/* Whether the stack has an object of its own within the file. */
bool stack_is_nested(const Stack *stack);

#endif
