/* Completion, at the prompt and in bash. */
#ifndef STAGECUT_COMPLETE_H
#define STAGECUT_COMPLETE_H

#include "command/shell.h"

/* The words that could follow `before`. True if file names could. */
bool shell_complete(const Shell *shell, const char *before, Strings *words);
void complete_for_bash(Buffer *out);

#endif
