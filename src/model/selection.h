/* How the user names layers. A pattern is an id; else a name or a module path; else the path of a
 * module that holds layers; else FIRST..LAST in the file's order; else a glob over ids, names and
 * paths. A backslash makes the next character plain. */
#ifndef STAGECUT_SELECTION_H
#define STAGECUT_SELECTION_H

#include "model/model.h"

/* The patterns of a list. Commas part them, but not within brackets, as names have them. */
Strings selection_split(const char *list);
/* Cuts "=VALUE" off an entry of a list, and returns VALUE; or NULL if it has none. */
const char *selection_cut_value(char *entry);
/* Whether the pattern is this text, or a glob that matches it. */
bool selection_matches(const char *pattern, const char *text);

/* The layers that it names, ascending; perhaps none. The caller frees `items`. O(layers), but O(1)
 * for an id. */
Counts selection_find(const Model *model, const char *pattern);
/* The same, but none is bad usage. */
bool selection_require(const Model *model, const char *pattern, Counts *layers, Error *error);
/* And so is more than one. */
bool selection_one(const Model *model, const char *pattern, int *layer, Error *error);

/* Adds the pattern for this one id. */
void selection_escape(Buffer *out, const char *id);
/* A list of patterns for just these layers, in this order. The caller frees it. */
char *selection_text(const Model *model, const int *layers, int count);

#endif
