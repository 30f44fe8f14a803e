/* Which weights a quantizer's list of modules means. Its entries are names, globs or, after "re:",
 * regular expressions; they are tried on the names that modules of each use are known by. */
#ifndef STAGECUT_MODULE_PATTERNS_H
#define STAGECUT_MODULE_PATTERNS_H

#include "model/model.h"

/* A bit for each WeightUse. */
typedef unsigned Uses;

/* Whether the pattern shows that a block's experts lie beside its MLP, and not within it. */
bool pattern_sets_experts_apart(const char *pattern);
/* Adds what it names to `uses`, by layer. False if it cannot be understood. */
bool pattern_mark(const char *pattern, const Model *model, bool experts_apart, Uses *uses);

#endif
