/* Megatron's patterns of blocks: a period, or a list in Python such as ([1]+[0]*3)*2. */
#ifndef STAGECUT_BLOCK_PATTERN_H
#define STAGECUT_BLOCK_PATTERN_H

#include "base/buffer.h"

/* Appends a '0' or a '1' for each item of a list; nothing for a bare number. */
bool block_pattern_expand(const char *text, Buffer *marks, Error *error);

#endif
