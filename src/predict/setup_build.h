/* Makes a setup: works out the settings' defaults, checks them, and prices the layers. */
#ifndef STAGECUT_SETUP_BUILD_H
#define STAGECUT_SETUP_BUILD_H

#include "predict/setup.h"

/* O(layers * variants). On failure there is nothing to free. */
bool setup_build(Setup *setup, const Model *model, const Settings *settings, Error *error);
/* Prices the layers again, after a change to the figures of its GPUs or its engine. */
void setup_price(Setup *setup);

#endif
