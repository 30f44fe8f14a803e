/* Ids for formats that cannot hold every character. */
#ifndef STAGECUT_ALIASES_H
#define STAGECUT_ALIASES_H

#include "model/model.h"

/* Adds `id` in printable form, trimmed and of bounded length, with _ for each of `unfit`. */
void aliases_add(Strings *aliases, const char *id, const char *unfit);
/* That for each layer, in the model's order. */
Strings aliases_of_layers(const Model *model, const char *unfit);
/* Numbers each that repeats an earlier one. */
void aliases_make_unique(Strings *aliases);

#endif
