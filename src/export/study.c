#include "export/study.h"

#include "predict/cache.h"
#include "predict/steps.h"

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

void study_breakdown(const Study *study, const Job *job, int position, PricedOps *priced,
                     Breakdown *breakdown)
{
    const Setup *setup = study->setup;
    const Variant *variant = study_variant(study, position);
    layer_breakdown(job, study->plan->order[position], &setup->variants.devices[variant->device],
                    variant->recompute, priced, breakdown);
}

Job study_shown_job(const Study *study)
{
    return study->shows_decode ? step_decode_job(study->setup, study->prediction->serving.batch)
                               : study->setup->job;
}

double study_shown_ms(const Study *study, int stage)
{
    const StagePrediction *own = &study->prediction->stages[stage];
    return study->shows_decode ? own->decode.ms : own->compute_ms;
}

double study_shown_share(const Study *study)
{
    return study->shows_decode ? study->prediction->serving.batch / study->setup->settings.seq_len
                               : 1;
}

double study_cached_tokens(const Study *study)
{
    double requests = ceil(study->prediction->serving.running / study->plan->replicas[0]);
    return fmax(1, requests) * cache_request_tokens(study->setup);
}

double study_host_bytes(const Study *study)
{
    const Setup *setup = study->setup;
    if (!(setup->traits & USES_HOST))
        return NAN;
    double bytes = 0, tokens = study_cached_tokens(study);
    for (int i = 0; i < setup->model->layer_count; i++) {
        const LayerCost *cost = &setup->variants.items[0].costs[i];
        bytes += cost->host_bytes + tokens * cost->host_kv_bytes;
    }
    return round(bytes);
}
