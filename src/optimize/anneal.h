/* Improves a plan of a synchronous pipeline by seeded random moves, some of them for the worse. */
#ifndef STAGECUT_ANNEAL_H
#define STAGECUT_ANNEAL_H

#include "optimize/paths.h"

/* For about `work` of problem_spend(), from the best plan so far; or, if `lead` is not NULL, from a
 * plan near those items, one for the cut before each stage, heedless of pins and forbidden cuts.
 * Each `round` goes another way. The pipeline must be the best plan's, as paths_new() wants it, and
 * have a cut. */
void pipeline_anneal(const Pipeline *pipeline, const CutPoints *points, const int *lead, int round,
                     double work);

#endif
