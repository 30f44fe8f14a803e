/* The difference between two texts, line by line. */
#ifndef STAGECUT_LAUNCH_DIFF_H
#define STAGECUT_LAUNCH_DIFF_H

#include "base/buffer.h"

/* Appends the hunks of a unified diff, without the two lines that name the files; nothing if the
 * texts are equal. */
void launch_diff(const char *before, const char *after, Buffer *out);

#endif
