/* Text from a file, within a command line. */
#ifndef STAGECUT_QUOTED_H
#define STAGECUT_QUOTED_H

#include "base/buffer.h"

/* As one word for a POSIX shell, which acts on nothing in it. */
void put_quoted(Buffer *out, const char *word);

#endif
