#include "predict/tally.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

static void sum_cut_bytes(Tally *tally, const int *positions)
{
    const Model *model = tally->setup->model;
    int count = tally->layer_count;
    double *bytes = tally->cut_bytes = NEW(double, count + 1);
    int *tensors = NEW(int, count + 1);
    for (int layer = 0; layer < count; layer++) {
        int made = positions[layer], last_use = made;
        for (int e = model->consumers.first[layer]; e < model->consumers.first[layer + 1]; e++)
            last_use = MAX(last_use, positions[model->consumers.layers[e]]);
        double size = fmax(tally->setup->costs[layer].output_bytes, 0);
        if (last_use == made || size == 0)
            continue;
        bytes[made + 1] += size;
        bytes[last_use + 1] -= size;
        tensors[made + 1]++;
        tensors[last_use + 1]--;
    }
    for (int i = 1; i <= count; i++) {
        tensors[i] += tensors[i - 1];
        bytes[i] = tensors[i] ? bytes[i] + bytes[i - 1] : 0; /* exactly 0, whatever the rounding */
    }
    free(tensors);
}

static int compare_reuses(const void *a, const void *b)
{
    return ((const Reuse *)a)->later - ((const Reuse *)b)->later;
}

static void list_reuses(Tally *tally, const int *positions)
{
    const Model *model = tally->setup->model;
    for (int t = 0; t < model->tie_count; t++) {
        const Tie *tie = &model->ties[t];
        Reuse *uses = NEW(Reuse, tie->layer_count);
        for (int i = 0; i < tie->layer_count; i++)
            uses[i].later = positions[tie->layers[i]];
        qsort(uses, tie->layer_count, sizeof *uses, compare_reuses);
        for (int i = 1; i < tie->layer_count; i++)
            APPEND(tally->reuses, tally->reuse_count, (Reuse){uses[i - 1].later, uses[i].later, t});
        free(uses);
    }
}

static void build_workspace_tree(Tally *tally)
{
    int count = tally->layer_count;
    if (tally->before[count].workspace_bytes == 0)
        return;
    double *tree = tally->workspace = NEW(double, 2 * count);
    for (int i = 0; i < count; i++)
        tree[count + i] = tally->setup->costs[tally->order[i]].load.workspace_bytes;
    for (int i = count - 1; i > 0; i--)
        tree[i] = MAX(tree[2 * i], tree[2 * i + 1]);
}

static double largest_workspace(const Tally *tally, int first, int end)
{
    double largest = 0;
    if (!tally->workspace)
        return 0;
    for (first += tally->layer_count, end += tally->layer_count; first < end;
         first = (first + 1) / 2, end /= 2)
        largest = fmax(largest, fmax(tally->workspace[first], tally->workspace[end - 1]));
    return largest;
}

Tally tally_build(const Setup *setup, const Plan *plan)
{
    int count = plan->layer_count;
    Tally tally = {setup, count, COPY(plan->order, count), NEW(Load, count + 1)};
    for (int i = 0; i < count; i++) {
        tally.before[i + 1] = tally.before[i];
        load_add(&tally.before[i + 1], &setup->costs[plan->order[i]].load);
    }
    int *positions = plan_positions(plan);
    sum_cut_bytes(&tally, positions);
    list_reuses(&tally, positions);
    build_workspace_tree(&tally);
    free(positions);
    return tally;
}

void tally_free(Tally *tally)
{
    free(tally->order);
    free(tally->before);
    free(tally->cut_bytes);
    free(tally->workspace);
    free(tally->reuses);
    *tally = (Tally){0};
}

bool tally_serves(const Tally *tally, const Plan *plan)
{
    return tally->layer_count == plan->layer_count &&
           memcmp(tally->order, plan->order, plan->layer_count * sizeof(int)) == 0;
}

Load tally_load(const Tally *tally, int first, int end)
{
    Load load = load_between(&tally->before[first], &tally->before[end]);
    load.workspace_bytes = largest_workspace(tally, first, end);
    for (int i = 0; i < tally->reuse_count; i++)
        if (tally->reuses[i].earlier >= first && tally->reuses[i].later < end)
            load_drop_copy(&load, tally->setup->tie_bytes[tally->reuses[i].tie]);
    return load;
}
