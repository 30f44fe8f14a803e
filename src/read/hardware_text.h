/* Finds the cluster that the setting hardware names. */
#ifndef STAGECUT_HARDWARE_TEXT_H
#define STAGECUT_HARDWARE_TEXT_H

#include "settings/settings.h"

/* Fills in hardware_text from the built-in cluster or the file that `hardware` names. */
bool read_hardware(Settings *settings, Error *error);

#endif
