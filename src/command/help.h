/* --help. */
#ifndef STAGECUT_HELP_H
#define STAGECUT_HELP_H

#include "predict/setup.h"

/* With a setup, the settings that have no effect on it are only named. */
void help_write(const Setup *setup, Buffer *out);

#endif
