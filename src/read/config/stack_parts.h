/* The parts of each layer of one stack, and the paths of their modules. */
#ifndef STAGECUT_STACK_PARTS_H
#define STAGECUT_STACK_PARTS_H

#include "read/config/stack.h"

typedef struct {
    PartList embedding, head, projector; /* any may be empty */
    PartList *blocks;
    int block_count;
} StackParts;

/* `sequence` is that of the stack's blocks. The caller frees `blocks`. */
StackParts stack_parts(Dimensions *dimensions, Sequence sequence);

/* The order of a family's `paths`. */
typedef enum { PATH_BASE, PATH_EMBEDDING, PATH_BLOCKS, PATH_HEAD, PATH_OUTPUT } PathId;

/* `module` as the model's class has it: a bare model lacks the first name. The caller frees it. */
char *stack_module(const char *module, bool bare);
/* Each gives that of one of the stack's modules, or NULL. The caller frees it. */
char *stack_path(const Stack *stack, PathId id, bool bare);
char *stack_inner_path(const Stack *stack, const char *inner, bool bare);
char *stack_projector_path(const Stack *stack, bool bare);

#endif
