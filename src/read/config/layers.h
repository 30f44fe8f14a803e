/* Builds a transformer's layers from the parts that its family lists. */
#ifndef STAGECUT_CONFIG_LAYERS_H
#define STAGECUT_CONFIG_LAYERS_H

#include "read/config/dimensions.h"

/* Adds the embedding, each block and the head, with their edges, tie and parameter count. Their
 * other figures depend on the settings, and stay unknown. `multimodal` puts the modules under
 * language_model. */
bool config_add_layers(Model *model, Dimensions *dimensions, bool multimodal);

#endif
