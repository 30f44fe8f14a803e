#include "model/target.h"

bool target_needs_model_order(int target)
{
    return target != TARGET_NONE && target != TARGET_PIPEDREAM;
}

bool target_allows_cut(int target, const Model *model, int layer)
{
    return !target_needs_model_order(target) || model->layers[layer].path;
}

bool target_check(int target, const Model *model, const Settings *settings, const Plan *plan,
                  int microbatches, Error *error)
{
    (void)model, (void)settings, (void)plan, (void)microbatches;
    return !target_needs_model_order(target) || fail_usage(error, "this target is not supported");
}

bool target_default_split(int target, const Model *model, int stage_count, Plan *plan, Error *error)
{
    (void)target, (void)error;
    plan_set_even(plan, model, stage_count);
    return true;
}

bool target_read_layout(const char *layout, const Model *model, Plan *plan, Error *error)
{
    (void)layout, (void)model, (void)plan;
    return fail_usage(error, "layouts are not supported");
}
