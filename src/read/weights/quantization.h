/* What a quantization_config, or ModelOpt's hf_quant_config.json, says of each layer's weights. */
#ifndef STAGECUT_QUANTIZATION_H
#define STAGECUT_QUANTIZATION_H

#include "base/json.h"
#include "model/model.h"

/* The object that describes it, in a config.json or else in the other file; or NULL. */
const Json *quantization_find(const Json *config, const Json *sidecar);
/* Gives a finished model its storage, or a warning if the method is unknown. */
void quantization_apply(const Json *quantization, const Json *config, Model *model);
/* The type of weights that are packed into wider integers, and their bits without scales. */
Stored quantization_packing(const Json *quantization);

#endif
