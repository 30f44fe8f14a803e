/* Other listings of one plan, which offer other cuts near its own. */
#ifndef STAGECUT_RELIST_H
#define STAGECUT_RELIST_H

#include "model/plan.h"

#include <stdint.h>

/* Stage by stage, and within that depth first, taking branches in an order that the seed decides.
 * The caller frees it. */
int *relist_order(const Plan *plan, const Model *model, uint64_t seed);
/* Gives the plan that order. It must have no pins. */
void relist_plan(Plan *plan, const Model *model, uint64_t seed);

#endif
