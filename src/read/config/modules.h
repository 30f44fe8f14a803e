/* Says which of the modules of transformers' model each layer holds, so that none is left over. */
#ifndef STAGECUT_CONFIG_MODULES_H
#define STAGECUT_CONFIG_MODULES_H

#include "read/config/stack.h"

/* For a model whose layers and ties were just built from these stacks. */
void config_assign_modules(Model *model, Stacks *stacks);

#endif
