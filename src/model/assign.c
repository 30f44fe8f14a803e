#include "model/assign.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/selection.h"

#include <math.h>
#include <string.h>

/* The first that has no layer, or -1. */
static int empty_stage(const int *stages, int layer_count, int stage_count)
{
    bool *filled = NEW(bool, stage_count + 1);
    for (int i = 0; i < layer_count; i++)
        filled[stages[i]] = true;
    int stage = 0;
    while (filled[stage])
        stage++;
    free(filled);
    return stage < stage_count ? stage : -1;
}

/* `plan` gets these stages, with the replicas and the pins of `old`. A pin at a cut stays at that
 * cut, and any other after its layer; `counterpart` gives each old layer's new index, or -1. */
static void restage(Plan *plan, const int *stages, const Plan *old, const int *counterpart)
{
    plan_set_stages(plan, stages, old->stage_count);
    memcpy(plan->replicas, old->replicas, old->stage_count * sizeof(int));
    memset(plan->pinned, 0, plan->layer_count);
    int *positions = plan_positions(plan);
    for (int i = 1; i < old->layer_count; i++) {
        if (!old->pinned[i])
            continue;
        int stage = plan_stage_at(old, i), layer = old->order[i - 1];
        layer = counterpart ? counterpart[layer] : layer;
        if (old->first[stage] == i)
            plan->pinned[plan->first[stage]] = true;
        else if (layer >= 0 && positions[layer] + 1 < plan->layer_count)
            plan->pinned[positions[layer] + 1] = true;
    }
    free(positions);
}

bool plan_assign(Plan *plan, const Model *model, Counts layers, int stage, int *moved, Error *error)
{
    if (stage < 0 || stage >= plan->stage_count)
        return fail_usage(error, "there is no stage %d: they are numbered from 0 to %d", stage,
                          plan->stage_count - 1);
    int *before = plan_stages(plan), *stages = COPY(before, plan->layer_count);
    for (int i = 0; i < layers.count; i++)
        stages[layers.items[i]] = stage;
    /* Edges are sorted by producer, so one pass each way reaches everything. */
    for (const Edge *edge = model->edges; edge < model->edges + model->edge_count; edge++)
        if (stages[edge->from] == stage && stages[edge->to] < stage)
            stages[edge->to] = stage;
    for (int e = model->edge_count - 1; e >= 0; e--)
        if (stages[model->edges[e].to] == stage && stages[model->edges[e].from] > stage)
            stages[model->edges[e].from] = stage;
    *moved = 0;
    for (int i = 0; i < plan->layer_count; i++)
        *moved += stages[i] != before[i];
    int empty = empty_stage(stages, plan->layer_count, plan->stage_count);
    if (empty < 0) {
        Plan old = plan_copy(plan);
        restage(plan, stages, &old, NULL);
        plan_free(&old);
    }
    free(before);
    free(stages);
    return empty < 0 || fail_usage(error, "that would take all of stage %d with it", empty);
}

bool plan_reorder(Plan *plan, const Model *model, const char *patterns, Error *error)
{
    Strings list = selection_split(patterns);
    bool ok = true, *listed = NEW(bool, plan->layer_count);
    int count = 0;
    for (int p = 0; ok && p < list.count; p++) {
        Counts layers;
        ok = selection_require(model, list.items[p], &layers, error);
        for (int i = 0; ok && i < layers.count; i++) {
            int layer = layers.items[i];
            ok = !listed[layer] ||
                 fail_usage(error, "'%.80s' is listed twice", model->layers[layer].id);
            listed[layer] = true;
            if (ok)
                plan->order[count++] = layer;
        }
        free(layers.items);
    }
    for (int layer = 0; layer < plan->layer_count; layer++)
        if (!listed[layer])
            plan->order[count++] = layer;
    free(listed);
    strings_free(&list);
    Error cause;
    return ok && (plan_check_order(plan, model, &cause) || fail_usage(error, "%s", cause.message));
}

static bool same_names(const Model *old, const Model *fresh)
{
    bool same = old->layer_count == fresh->layer_count;
    for (int i = 0; same && i < old->layer_count; i++)
        same = text_equal(old->layers[i].name, fresh->layers[i].name);
    return same;
}

/* Each old layer's index in the fresh model, or -1; NULL if that is another model. Ids such as
 * node7 are in every model, so most must have the same description too, unless all are there. A
 * torchviz graph's ids are addresses, which differ between runs. */
static int *match_layers(const Model *old, const Model *fresh)
{
    int *counterpart = NEW(int, old->layer_count), found = 0, alike = 0;
    for (int i = 0; i < old->layer_count; i++) {
        counterpart[i] = names_find(&fresh->ids, old->layers[i].id);
        found += counterpart[i] >= 0;
        alike += counterpart[i] >= 0 &&
                 text_equal(old->layers[i].name, fresh->layers[counterpart[i]].name);
    }
    int most = MAX(old->layer_count, fresh->layer_count);
    bool by_id = found == most || 4L * alike >= 3L * most,
         by_place = !by_id && same_names(old, fresh);
    for (int i = 0; by_place && i < old->layer_count; i++)
        counterpart[i] = i;
    bool other_size = fabs(log(old->parameters / fresh->parameters)) > log(1.1);
    if ((by_id || by_place) && !other_size)
        return counterpart;
    free(counterpart);
    return NULL;
}

Plan plan_carry_over(const Plan *plan, const Model *old, const Model *fresh)
{
    int *counterpart = match_layers(old, fresh);
    if (!counterpart)
        return (Plan){0};
    Plan carried = plan_new(fresh->layer_count);
    int *before = plan_stages(plan), *stages = NEW(int, fresh->layer_count);
    bool *known = NEW(bool, fresh->layer_count);
    for (int i = 0; i < old->layer_count; i++)
        if (counterpart[i] >= 0) {
            known[counterpart[i]] = true;
            stages[counterpart[i]] = before[i];
            carried.forbidden[counterpart[i]] = plan->forbidden[i];
        }
    /* A new layer goes with its producers or, if it has none, with the layer before it. */
    const Adjacency *producers = &fresh->producers;
    for (int i = 0; i < fresh->layer_count; i++) {
        if (!known[i] && i && producers->first[i] == producers->first[i + 1])
            stages[i] = stages[i - 1];
        for (int e = producers->first[i]; !known[i] && e < producers->first[i + 1]; e++)
            stages[i] = MAX(stages[i], stages[producers->layers[e]]);
    }
    /* And an old one before its consumers, if a new one has come between. */
    for (int e = fresh->edge_count - 1; e >= 0; e--)
        stages[fresh->edges[e].from] =
            MIN(stages[fresh->edges[e].from], stages[fresh->edges[e].to]);
    if (empty_stage(stages, fresh->layer_count, plan->stage_count) < 0)
        restage(&carried, stages, plan, counterpart);
    else
        plan_free(&carried);
    free(counterpart);
    free(before);
    free(stages);
    free(known);
    return carried;
}
