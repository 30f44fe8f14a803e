/* Builds a model's layers from the parts that its families list. */
#ifndef STAGECUT_CONFIG_LAYERS_H
#define STAGECUT_CONFIG_LAYERS_H

#include "read/config/stack.h"

/* Adds each stack's embedding, blocks and head, with their edges, ties and parameter count. Their
 * other figures depend on the settings, and stay unknown. `towers` is a TOWERS_*. If it fails, one
 * stack's dimensions have. */
bool config_add_layers(Model *model, Stacks *stacks, int towers);

#endif
