/* Files that users try and that no reader opens: what each is, and what to do instead. */
#ifndef STAGECUT_FOREIGN_H
#define STAGECUT_FOREIGN_H

#include "read/source.h"

/* Both return NULL for a file that they do not know. This one consumes nothing. */
const char *foreign_binary_advice(const char *name, Source *source);
const char *foreign_text_advice(const char *text);

#endif
