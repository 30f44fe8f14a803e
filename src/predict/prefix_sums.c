#include "predict/prefix_sums.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

Traffic *prefix_sums_cuts(const Setup *setup, const Plan *plan)
{
    const Model *model = setup->model;
    int count = plan->layer_count, *positions = plan_positions(plan);
    Traffic *cuts = NEW(Traffic, count + 1);
    Crossing *changes = NEW(Crossing, count + 1), crossing = {0};
    for (int layer = 0; layer < count; layer++) {
        int made = positions[layer], last_use = made;
        for (int e = model->consumers.first[layer]; e < model->consumers.first[layer + 1]; e++)
            last_use = MAX(last_use, positions[model->consumers.layers[e]]);
        if (last_use == made)
            continue;
        Traffic output = setup_output(setup, layer);
        crossing_add(&changes[made + 1], &cuts[made + 1], output, 1);
        crossing_add(&changes[last_use + 1], &cuts[last_use + 1], output, -1);
    }
    for (int i = 1; i <= count; i++) {
        crossing.outputs += changes[i].outputs;
        crossing.gradients += changes[i].gradients;
        cuts[i].bytes += cuts[i - 1].bytes;
        cuts[i].gradient_bytes += cuts[i - 1].gradient_bytes;
        crossing_settle(crossing, &cuts[i]);
    }
    free(changes);
    free(positions);
    return cuts;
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

static double workspace_of(const LayerCost *cost)
{
    return cost->load.workspace_bytes;
}

static double recomputed_of(const LayerCost *cost)
{
    return cost->recomputed_bytes;
}

static double *tree_of_maxima(const PrefixSums *sums, const LayerCost *costs,
                              double (*figure)(const LayerCost *))
{
    int count = sums->layer_count;
    double *tree = NEW(double, 2 * count);
    for (int i = 0; i < count; i++)
        tree[count + i] = figure(&costs[sums->order[i]]);
    for (int i = count - 1; i > 0; i--)
        tree[i] = MAX(tree[2 * i], tree[2 * i + 1]);
    return tree;
}

static double tree_most(const PrefixSums *sums, const double *tree, int first, int end)
{
    double most = 0;
    for (first += sums->layer_count, end += sums->layer_count; tree && first < end;
         first = (first + 1) / 2, end /= 2)
        most = MAX(most, MAX(tree[first], tree[end - 1]));
    return most;
}

static VariantSums sum_variant(const PrefixSums *sums, const Variant *variant)
{
    const LayerCost *costs = variant->costs;
    int count = sums->layer_count;
    VariantSums own = {.before = NEW(Load, count + 1)};
    if (!mesh_is_whole(sums->setup->mesh) || sums->setup->settings.offload_layers)
        own.collective_ms_before = alloc_zeroed(count + 1, sizeof *own.collective_ms_before);
    for (int i = 0; i < count; i++) {
        const LayerCost *cost = &costs[sums->order[i]];
        own.before[i + 1] = own.before[i];
        load_add(&own.before[i + 1], &cost->load);
        for (GroupId group = 0; own.collective_ms_before && group < GROUP_COUNT; group++)
            own.collective_ms_before[i + 1][group] =
                own.collective_ms_before[i][group] + cost->collective_ms[group];
    }
    if (own.before[count].workspace_bytes > 0)
        own.workspace = tree_of_maxima(sums, costs, workspace_of);
    if (variant->recomputed_bytes > 0)
        own.recomputed = tree_of_maxima(sums, costs, recomputed_of);
    return own;
}

PrefixSums prefix_sums_build(const Setup *setup, const Plan *plan)
{
    const Variants *variants = &setup->variants;
    int count = plan->layer_count;
    PrefixSums sums = {.setup = setup,
                       .layer_count = count,
                       .order = COPY(plan->order, count),
                       .variants = NEW(VariantSums, variants->count),
                       .variant_count = variants->count,
                       .blocks_before = NEW(int, count + 1),
                       .cuts = prefix_sums_cuts(setup, plan)};
    for (int v = 0; v < variants->count; v++)
        sums.variants[v] = sum_variant(&sums, &variants->items[v]);
    sums.least_before = sums.variants[variants->least].before;
    for (int i = 0; i < count; i++)
        sums.blocks_before[i + 1] = sums.blocks_before[i] + setup_is_block(setup, plan->order[i]);
    int *positions = plan_positions(plan);
    list_reuses(&sums, positions);
    free(positions);
    return sums;
}

void prefix_sums_free(PrefixSums *sums)
{
    for (int v = 0; v < sums->variant_count; v++) {
        free(sums->variants[v].before);
        free(sums->variants[v].collective_ms_before);
        free(sums->variants[v].workspace);
        free(sums->variants[v].recomputed);
    }
    free(sums->variants);
    free(sums->order);
    free(sums->blocks_before);
    free(sums->cuts);
    free(sums->reuses);
    *sums = (PrefixSums){0};
}

bool prefix_sums_serves(const PrefixSums *sums, const Plan *plan)
{
    return sums->layer_count == plan->layer_count &&
           memcmp(sums->order, plan->order, plan->layer_count * sizeof(int)) == 0;
}

int prefix_sums_rest(const PrefixSums *sums, Pricing pricing, int first, int end)
{
    const int *before = sums->blocks_before;
    if (pricing.blocks == ALL_BLOCKS || before[end] - before[first] <= pricing.blocks)
        return end;
    int low = first, high = end - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (before[middle + 1] - before[first] > pricing.blocks)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static Load variant_load(const PrefixSums *sums, int variant, int first, int end)
{
    const VariantSums *own = &sums->variants[variant];
    Load load = load_between(&own->before[first], &own->before[end]);
    load.workspace_bytes = tree_most(sums, own->workspace, first, end);
    return load;
}

Load prefix_sums_load(const PrefixSums *sums, Pricing pricing, int first, int end)
{
    int rest = prefix_sums_rest(sums, pricing, first, end);
    Load load = variant_load(sums, pricing.variant, first, rest);
    if (rest < end) {
        Load plain = variant_load(sums, pricing.rest, rest, end);
        load_add(&load, &plain);
    }
    for (int i = 0; i < sums->reuse_count; i++)
        if (sums->reuses[i].earlier >= first && sums->reuses[i].later < end)
            load_drop_copies(&load, sums->setup->ties[sums->reuses[i].tie], 1);
    return load;
}

double prefix_sums_recomputed_bytes(const PrefixSums *sums, Pricing pricing, int first, int end)
{
    return tree_most(sums, sums->variants[pricing.variant].recomputed, first,
                     prefix_sums_rest(sums, pricing, first, end));
}

static double variant_collective_ms(const VariantSums *own, GroupId group, int first, int end)
{
    return own->collective_ms_before
               ? own->collective_ms_before[end][group] - own->collective_ms_before[first][group]
               : 0;
}

double prefix_sums_collective_ms(const PrefixSums *sums, Pricing pricing, GroupId group, int first,
                                 int end)
{
    int rest = prefix_sums_rest(sums, pricing, first, end);
    return variant_collective_ms(&sums->variants[pricing.variant], group, first, rest) +
           variant_collective_ms(&sums->variants[pricing.rest], group, rest, end);
}
