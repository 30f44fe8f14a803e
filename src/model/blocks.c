#include "model/blocks.h"

#include "base/alloc.h"

int blocks_in_model(const Model *model)
{
    if (model->layers[0].role != ROLE_EMBEDDING ||
        model->layers[model->layer_count - 1].role != ROLE_HEAD)
        return 0;
    int count = 0;
    for (int i = 0; i < model->layer_count; i++)
        count += model->layers[i].role == ROLE_BLOCK;
    return count;
}

int blocks_in_stage(const Model *model, const Plan *plan, int stage)
{
    int count = 0;
    for (int i = plan->first[stage]; i < plan->first[stage + 1]; i++)
        count += model->layers[plan->order[i]].role == ROLE_BLOCK;
    return count;
}

bool blocks_begin_at(const Model *model, int layer)
{
    LayerRole role = model->layers[layer].role;
    return role == ROLE_BLOCK ||
           (role == ROLE_HEAD && layer > 0 && model->layers[layer - 1].role != ROLE_HEAD);
}

void blocks_cut(const Model *model, const int *counts, int stage_count, Plan *plan)
{
    int *sizes = NEW(int, stage_count);
    for (int i = 0, stage = 0, taken = 0; i < model->layer_count; i++) {
        if (stage + 1 < stage_count && taken == counts[stage] && blocks_begin_at(model, i)) {
            stage++;
            taken = 0;
        }
        taken += model->layers[i].role == ROLE_BLOCK;
        sizes[stage]++;
    }
    plan_set_sizes(plan, sizes, stage_count);
    free(sizes);
}

static bool can_cut(const Model *model, const Plan *plan, int cut, int position)
{
    if (position <= plan->first[cut - 1] || position >= plan->first[cut + 1])
        return false;
    int parts = model->layers[plan->order[position]].parts;
    return parts == RECORDED_PARTS || !model->part_lists[parts].joined;
}

bool blocks_rejoin(const Model *model, Plan *plan)
{
    bool moved = false;
    for (int cut = 1; cut < plan->stage_count; cut++) {
        int from = plan->first[cut], room = plan->first[cut + 1] - plan->first[cut - 1];
        for (int step = 1; step < room && !can_cut(model, plan, cut, plan->first[cut]); step++)
            if (can_cut(model, plan, cut, from - step))
                plan->first[cut] = from - step;
            else if (can_cut(model, plan, cut, from + step))
                plan->first[cut] = from + step;
        plan->pinned[from] &= plan->first[cut] == from;
        moved |= plan->first[cut] != from;
    }
    return moved;
}
