#include "predict/prefix_sums.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

static void sum_cut_bytes(PrefixSums *sums, const int *positions)
{
    const Model *model = sums->setup->model;
    int count = sums->layer_count;
    double *bytes = sums->cut_bytes = NEW(double, count + 1);
    int *tensors = NEW(int, count + 1);
    for (int layer = 0; layer < count; layer++) {
        int made = positions[layer], last_use = made;
        for (int e = model->consumers.first[layer]; e < model->consumers.first[layer + 1]; e++)
            last_use = MAX(last_use, positions[model->consumers.layers[e]]);
        double size = fmax(sums->setup->costs[layer].output_bytes, 0);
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

static void list_reuses(PrefixSums *sums, const int *positions)
{
    const Model *model = sums->setup->model;
    for (int t = 0; t < model->tie_count; t++) {
        const Tie *tie = &model->ties[t];
        Reuse *uses = NEW(Reuse, tie->layer_count);
        for (int i = 0; i < tie->layer_count; i++)
            uses[i].later = positions[tie->layers[i]];
        qsort(uses, tie->layer_count, sizeof *uses, compare_reuses);
        for (int i = 1; i < tie->layer_count; i++)
            APPEND(sums->reuses, sums->reuse_count, (Reuse){uses[i - 1].later, uses[i].later, t});
        free(uses);
    }
}

static void build_workspace_tree(PrefixSums *sums)
{
    int count = sums->layer_count;
    if (sums->before[count].workspace_bytes == 0)
        return;
    double *tree = sums->workspace = NEW(double, 2 * count);
    for (int i = 0; i < count; i++)
        tree[count + i] = sums->setup->costs[sums->order[i]].load.workspace_bytes;
    for (int i = count - 1; i > 0; i--)
        tree[i] = MAX(tree[2 * i], tree[2 * i + 1]);
}

static double largest_workspace(const PrefixSums *sums, int first, int end)
{
    double largest = 0;
    if (!sums->workspace)
        return 0;
    for (first += sums->layer_count, end += sums->layer_count; first < end;
         first = (first + 1) / 2, end /= 2)
        largest = fmax(largest, fmax(sums->workspace[first], sums->workspace[end - 1]));
    return largest;
}

PrefixSums prefix_sums_build(const Setup *setup, const Plan *plan)
{
    int count = plan->layer_count;
    PrefixSums sums = {setup, count, COPY(plan->order, count), NEW(Load, count + 1)};
    for (int i = 0; i < count; i++) {
        sums.before[i + 1] = sums.before[i];
        load_add(&sums.before[i + 1], &setup->costs[plan->order[i]].load);
    }
    int *positions = plan_positions(plan);
    sum_cut_bytes(&sums, positions);
    list_reuses(&sums, positions);
    build_workspace_tree(&sums);
    free(positions);
    return sums;
}

void prefix_sums_free(PrefixSums *sums)
{
    free(sums->order);
    free(sums->before);
    free(sums->cut_bytes);
    free(sums->workspace);
    free(sums->reuses);
    *sums = (PrefixSums){0};
}

bool prefix_sums_serves(const PrefixSums *sums, const Plan *plan)
{
    return sums->layer_count == plan->layer_count &&
           memcmp(sums->order, plan->order, plan->layer_count * sizeof(int)) == 0;
}

Load prefix_sums_load(const PrefixSums *sums, int first, int end)
{
    Load load = load_between(&sums->before[first], &sums->before[end]);
    load.workspace_bytes = largest_workspace(sums, first, end);
    for (int i = 0; i < sums->reuse_count; i++)
        if (sums->reuses[i].earlier >= first && sums->reuses[i].later < end)
            load_drop_copy(&load, sums->setup->tie_bytes[sums->reuses[i].tie]);
    return load;
}
