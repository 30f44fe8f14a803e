/* What a setup assumes or leaves out, and which settings make no difference to it. */
#ifndef STAGECUT_WARNINGS_H
#define STAGECUT_WARNINGS_H

#include "predict/setup.h"

/* O(layers). */
void setup_warn(const Setup *setup, Strings *warnings);
/* Why the setting can have no effect, or NULL if it can. */
const char *setup_no_effect(const Setup *setup, SettingId id);
/* Whether that is for the model's sake, whatever the other settings. */
bool setup_model_lacks(const Setup *setup, SettingId id);

#endif
