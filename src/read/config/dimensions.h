/* Applies a family's rules to a config.json. */
#ifndef STAGECUT_DIMENSIONS_H
#define STAGECUT_DIMENSIONS_H

#include "model/transformer.h"
#include "read/config/family.h"

/* Fills in all but the head and its labels. `text` is `root` or, in a multimodal model, its text
 * model's object. Adds to `assumed` each size that was left to the family's default. An error
 * names the key. */
bool dimensions_read(const Family *family, const Json *root, const Json *text,
                     Transformer *transformer, Strings *assumed, Error *error);

#endif
