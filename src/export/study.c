#include "export/study.h"

const Variant *study_variant(const Study *study, int position)
{
    return prediction_variant(study->setup, study->prediction, plan_stage_at(study->plan, position),
                              position);
}

const LayerCost *study_cost(const Study *study, int position)
{
    return &study_variant(study, position)->costs[study->plan->order[position]];
}

Load study_load(const Study *study, int first, int end)
{
    if (end == first + 1) /* exactly, which a difference of sums is not */
        return study_cost(study, first)->load;
    Load sum = {0};
    for (int stage = plan_stage_at(study->plan, first); first < end; stage++) {
        const StagePrediction *own = &study->prediction->stages[stage];
        bool past = first >= own->rest;
        int stop = MIN(end, study->plan->first[stage + 1]);
        const int *blocks_before = study->predictor->sums.blocks_before;
        Pricing pricing = own->pricing;
        pricing.variant = past ? pricing.rest : pricing.variant;
        if (!past && pricing.blocks != ALL_BLOCKS)
            pricing.blocks -= blocks_before[first] - blocks_before[study->plan->first[stage]];
        Load load = prefix_sums_load(&study->predictor->sums, pricing, first, stop);
        load_add(&sum, &load);
        first = stop;
    }
    return sum;
}

void study_breakdown(const Study *study, int position, PricedOps *priced, Breakdown *breakdown)
{
    const Setup *setup = study->setup;
    const Variant *variant = study_variant(study, position);
    layer_breakdown(&setup->job, study->plan->order[position],
                    &setup->variants.devices[variant->device], variant->recompute, priced,
                    breakdown);
}
