/* What a setup that serves has of its own: its traits, and the engine's defaults. */
#ifndef STAGECUT_SERVING_SETUP_H
#define STAGECUT_SERVING_SETUP_H

#include "predict/setup.h"

/* Whether settings that name no schedule can only mean serve. */
bool serving_is_implied(const Model *model, const Settings *settings);
/* SERVES and DECODES, once the engine is chosen. */
unsigned serving_traits(const Setup *setup);
/* Works out the defaults of the settings for serving, once the hardware is known. */
void serving_resolve(Setup *setup);

#endif
