/* Completion outside the program. For the prompt's, see shell_complete(). */
#ifndef STAGECUT_COMPLETE_H
#define STAGECUT_COMPLETE_H

#include "base/buffer.h"

void complete_for_bash(Buffer *out);

#endif
