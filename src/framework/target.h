/* What each training or serving framework can express. `target` is one of TARGET_*. */
#ifndef STAGECUT_TARGET_H
#define STAGECUT_TARGET_H

#include "model/plan.h"
#include "settings/settings.h"

/* Whether the framework takes only cuts of the model's own order, and one replica count. */
bool target_needs_model_order(int target);
/* Whether it, and the model itself, allow a cut just before this layer. O(1). */
bool target_allows_cut(int target, const Model *model, int layer);

/* Whether it can run this plan with these settings, whose defaults have been worked out, and this
 * many micro-batches. Fails as bad usage, with the reason. TARGET_NONE takes every plan that the
 * model allows. O(layers). */
bool target_check(int target, const Model *model, const Settings *settings, const Plan *plan,
                  int microbatches, Error *error);
/* The part of that which concerns only the schedule. */
bool target_check_schedule(int target, const Settings *settings, int ranks, int microbatches,
                           Error *error);

bool target_has_schedule(int target, int schedule);
/* And the part that concerns only the other settings, the ranks and the replicas. The plan's cuts
 * do not matter. */
bool target_check_settings(const Settings *settings, const Model *model, const Plan *plan,
                           int ranks, int replicas, Error *error);

/* Cuts `plan`, which is in the model's order, as the framework does when it is told nothing, but
 * only where the model allows. TARGET_NONE cuts any order into equal counts. */
bool target_default_split(int target, const Model *model, int stage_count, Plan *plan,
                          Error *error);

/* Whether its synchronous schedules overlap transfers, unless told otherwise. */
static inline bool target_overlaps(int target, int chunks)
{
    return target == TARGET_MEGATRON && chunks > 1;
}

#endif
