/* Turns a transformer's dimensions into a model's layers. */
#ifndef STAGECUT_CONFIG_LAYERS_H
#define STAGECUT_CONFIG_LAYERS_H

#include "model/model.h"
#include "read/config/family.h"

/* Adds the layers, edges, tie and parameter count of model->transformer. Their other figures depend
 * on the settings, and stay unknown. `multimodal` puts the modules under language_model. */
void config_add_layers(Model *model, const Family *family, bool multimodal);

#endif
