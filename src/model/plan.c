#include "model/plan.h"

#include "base/alloc.h"

#include <string.h>

static void resize(Plan *plan, int stage_count)
{
    plan->stage_count = stage_count;
    plan->first = alloc_resize(plan->first, stage_count + 1, sizeof(int));
    plan->replicas = alloc_resize(plan->replicas, stage_count, sizeof(int));
}

Plan plan_new(int layer_count)
{
    Plan plan = {.layer_count = layer_count,
                 .order = NEW(int, layer_count),
                 .pinned = NEW(bool, layer_count),
                 .forbidden = NEW(bool, layer_count)};
    for (int i = 0; i < layer_count; i++)
        plan.order[i] = i;
    plan_set_sizes(&plan, &layer_count, 1);
    return plan;
}

Plan plan_copy(const Plan *plan)
{
    Plan copy = *plan;
    if (!plan->order)
        return copy;
    copy.order = COPY(plan->order, plan->layer_count);
    copy.first = COPY(plan->first, plan->stage_count + 1);
    copy.replicas = COPY(plan->replicas, plan->stage_count);
    copy.pinned = COPY(plan->pinned, plan->layer_count);
    copy.forbidden = COPY(plan->forbidden, plan->layer_count);
    return copy;
}

void plan_free(Plan *plan)
{
    free(plan->order);
    free(plan->first);
    free(plan->replicas);
    free(plan->pinned);
    free(plan->forbidden);
    *plan = (Plan){0};
}

#define SAME(field, count) (memcmp(a->field, b->field, (count) * sizeof *a->field) == 0)

bool plan_same_order(const Plan *a, const Plan *b)
{
    return a->layer_count == b->layer_count && SAME(order, a->layer_count);
}

bool plan_same_cuts(const Plan *a, const Plan *b)
{
    return plan_same_order(a, b) && a->stage_count == b->stage_count && SAME(first, a->stage_count);
}

bool plan_equal(const Plan *a, const Plan *b)
{
    return plan_same_cuts(a, b) && SAME(replicas, a->stage_count) && SAME(pinned, a->layer_count) &&
           SAME(forbidden, a->layer_count);
}

void plan_set_sizes(Plan *plan, const int *sizes, int stage_count)
{
    resize(plan, stage_count);
    plan->first[0] = 0;
    for (int s = 0; s < stage_count; s++)
        plan->first[s + 1] = plan->first[s] + sizes[s];
    plan_set_replicas(plan, 1);
}

void plan_set_even(Plan *plan, const Model *model, int stage_count)
{
    int front = model->layers[plan->order[0]].role == ROLE_EMBEDDING;
    int back = model->layers[plan->order[plan->layer_count - 1]].role == ROLE_HEAD;
    if (plan->layer_count - front - back < stage_count)
        front = back = 0;
    int shared = plan->layer_count - front - back;
    int *sizes = NEW(int, stage_count);
    for (int s = 0; s < stage_count; s++)
        sizes[s] = shared / stage_count + (s < shared % stage_count);
    sizes[0] += front;
    sizes[stage_count - 1] += back;
    plan_set_sizes(plan, sizes, stage_count);
    free(sizes);
}

void plan_set_stages(Plan *plan, const int *stage_of_layer, int stage_count)
{
    int *sizes = NEW(int, stage_count);
    for (int i = 0; i < plan->layer_count; i++)
        sizes[stage_of_layer[i]]++;
    plan_set_sizes(plan, sizes, stage_count);
    int *next = COPY(plan->first, stage_count);
    int *before = COPY(plan->order, plan->layer_count);
    for (int i = 0; i < plan->layer_count; i++)
        plan->order[next[stage_of_layer[before[i]]]++] = before[i];
    free(sizes);
    free(next);
    free(before);
}

void plan_set_replicas(Plan *plan, int replicas)
{
    for (int s = 0; s < plan->stage_count; s++)
        plan->replicas[s] = replicas;
}

void plan_insert_cut(Plan *plan, int position)
{
    int cut = plan_stage_at(plan, position) + 1, after = plan->stage_count - cut;
    resize(plan, plan->stage_count + 1);
    memmove(plan->first + cut + 1, plan->first + cut, (after + 1) * sizeof(int));
    memmove(plan->replicas + cut + 1, plan->replicas + cut, after * sizeof(int));
    plan->first[cut] = position;
    plan->replicas[cut] = 1;
}

void plan_remove_cut(Plan *plan, int cut)
{
    int after = --plan->stage_count - cut;
    plan->replicas[cut - 1] = MAX(plan->replicas[cut - 1], plan->replicas[cut]);
    memmove(plan->first + cut, plan->first + cut + 1, (after + 1) * sizeof(int));
    memmove(plan->replicas + cut, plan->replicas + cut + 1, after * sizeof(int));
}

bool plan_is_reordered(const Plan *plan)
{
    for (int i = 0; i < plan->layer_count; i++)
        if (plan->order[i] != i)
            return true;
    return false;
}

bool plan_is_uniform(const Plan *plan)
{
    for (int s = 1; s < plan->stage_count; s++)
        if (plan->replicas[s] != plan->replicas[0])
            return false;
    return true;
}

int plan_stage_at(const Plan *plan, int position)
{
    int low = 0, high = plan->stage_count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (plan->first[middle] <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

int plan_stage_size(const Plan *plan, int stage)
{
    return plan->first[stage + 1] - plan->first[stage];
}

int plan_position_of(const Plan *plan, int layer)
{
    int position = 0;
    while (plan->order[position] != layer)
        position++;
    return position;
}

int *plan_positions(const Plan *plan)
{
    int *positions = NEW(int, plan->layer_count);
    for (int i = 0; i < plan->layer_count; i++)
        positions[plan->order[i]] = i;
    return positions;
}

int *plan_stages(const Plan *plan)
{
    int *stages = NEW(int, plan->layer_count);
    for (int s = 0; s < plan->stage_count; s++)
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++)
            stages[plan->order[i]] = s;
    return stages;
}

int plan_partner(const Model *model, int layer)
{
    const Adjacency *consumers = &model->consumers;
    if (consumers->first[layer] < consumers->first[layer + 1])
        return consumers->layers[consumers->first[layer]];
    return layer + 1 < model->layer_count ? layer + 1 : -1;
}

char *plan_split_text(const Plan *plan)
{
    Buffer text = {0};
    for (int s = 0; s < plan->stage_count; s++)
        buffer_printf(&text, "%s%d", s ? "," : "", plan_stage_size(plan, s));
    return buffer_take(&text);
}

char *plan_replicas_text(const Plan *plan)
{
    Buffer text = {0};
    for (int s = 0; s < plan->stage_count; s++)
        buffer_printf(&text, "%s%d", s ? "," : "", plan->replicas[s]);
    return buffer_take(&text);
}

bool plan_check_order(const Plan *plan, const Model *model, Error *error)
{
    int *positions = plan_positions(plan);
    bool ok = true;
    for (int e = 0; ok && e < model->edge_count; e++) {
        Edge edge = model->edges[e];
        ok = positions[edge.from] < positions[edge.to] ||
             fail(error, "the plan puts %.80s before %.80s, which feeds it",
                  model->layers[edge.to].id, model->layers[edge.from].id);
    }
    free(positions);
    return ok;
}
