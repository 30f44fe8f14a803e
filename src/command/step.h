/* The next value of a setting, up or down. */
#ifndef STAGECUT_STEP_H
#define STAGECUT_STEP_H

#include "command/shell.h"

/* Sets the nearest usual value in that direction that the plan can run with. */
bool step_setting(Shell *shell, SettingId id, int direction, Error *error);

#endif
