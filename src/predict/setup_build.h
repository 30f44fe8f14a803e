/* Makes a setup: works out the settings' defaults, checks them, and prices the layers. */
#ifndef STAGECUT_SETUP_BUILD_H
#define STAGECUT_SETUP_BUILD_H

#include "predict/setup.h"

/* O(layers * variants). On failure there is nothing to free. */
bool setup_build(Setup *setup, const Model *model, const Settings *settings, Error *error);
/* Far sooner, for settings with the same hardware and engine as another setup's. */
bool setup_build_like(Setup *setup, const Setup *like, const Settings *settings);
/* From one synchronous schedule that trains to another, under which the layers cost the same. */
void setup_reschedule(Setup *setup, int schedule, int chunks);
/* Prices the layers again, after a change to the figures of its GPUs or its engine. */
void setup_price(Setup *setup);

#endif
