/* Changes to a plan that list its layers in another order. Its replicas stay, and so do its pins.
 */
#ifndef STAGECUT_ASSIGN_H
#define STAGECUT_ASSIGN_H

#include "model/plan.h"

/* Moves these layers to a stage, and only what must go with them: on the way to a later stage what
 * they feed, and to an earlier one what feeds them. *moved is how many that is in all. Fails, as
 * bad usage and changing nothing, if a stage would be left empty. */
bool plan_assign(Plan *plan, const Model *model, Counts layers, int stage, int *moved,
                 Error *error);
/* Lists the layers that these patterns name first, in that order, with the cuts at the same counts.
 * Fails as bad usage. */
bool plan_reorder(Plan *plan, const Model *model, const char *patterns, Error *error);
/* The same plan for another profile of the same model, whose layers are told by their ids. No
 * stages if it is another model, or a stage would be empty. The caller frees it. */
Plan plan_carry_over(const Plan *plan, const Model *old, const Model *fresh);

#endif
