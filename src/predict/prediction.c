#include "predict/prediction.h"

#include <math.h>
#include <stdlib.h>

void prediction_free(Prediction *prediction)
{
    free(prediction->stages);
    free(prediction->ranks);
    *prediction = (Prediction){0};
}

double prediction_pace_ms(const Prediction *prediction)
{
    if (prediction_decodes(prediction))
        return prediction->serving.tpot_ms;
    return isnan(prediction->step_ms) ? prediction->period_ms : prediction->step_ms;
}

double prediction_cost_ms(const Prediction *prediction)
{
    return prediction_decodes(prediction) ? prediction->serving.cost_ms
                                          : prediction_pace_ms(prediction);
}

double prediction_merit(const Setup *setup, const Prediction *prediction)
{
    int objective = setup->settings.objective;
    return objective == OBJECTIVE_CAPACITY  ? prediction->kv_tokens
           : objective == OBJECTIVE_LATENCY ? 1 / prediction->serving.latency_ms
                                            : prediction->samples_per_s;
}

Label prediction_rank_name(const Prediction *prediction, int rank)
{
    return label_of("%s %d", prediction->rank_count < prediction->stage_count ? "rank" : "stage",
                    rank);
}

Label prediction_limit(const Prediction *prediction)
{
    if (prediction->limit == LIMIT_BUBBLE && prediction_decodes(prediction))
        return label_of(prediction->stage_count > 1 ? "stages take turns" : "too few requests");
    if (prediction->limit == LIMIT_BUBBLE)
        return label_of("pipeline bubble");
    if (prediction->limit == LIMIT_LINK)
        return label_of("cut %d transfer", prediction->limit_at + 1);
    if (prediction->limit == LIMIT_COLLECTIVE)
        return label_of("%s %s communication",
                        prediction_rank_name(prediction, prediction->limit_at).text,
                        mesh_group_name(prediction->limit_group));
    return label_of("%s %s", prediction_rank_name(prediction, prediction->limit_at).text,
                    prediction->limit == LIMIT_SYNC ? "sync" : "compute");
}

const Variant *prediction_variant(const Setup *setup, const Prediction *prediction, int stage,
                                  int position)
{
    const StagePrediction *own = &prediction->stages[stage];
    return &setup->variants.items[position < own->rest ? own->pricing.variant : own->pricing.rest];
}

double groups_ms(const double ms[GROUP_COUNT])
{
    double sum = 0;
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        sum += ms[group];
    return sum;
}

const char *prediction_timing(const Setup *setup, const Plan *plan, const Prediction *prediction)
{
    bool measured = false, estimated = false;
    for (int s = 0; s < plan->stage_count; s++)
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++) {
            const LayerCost *cost =
                &prediction_variant(setup, prediction, s, i)->costs[plan->order[i]];
            measured |= !cost->forward_estimated;
            estimated |= cost->forward_estimated || cost->backward_estimated;
        }
    return !estimated ? "measured" : measured ? "partly estimated" : "estimated";
}
