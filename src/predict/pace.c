#include "predict/pace.h"

#include "base/alloc.h"

#include <math.h>

static double links_ms(const Prediction *prediction, int stage)
{
    return transfer_ms(prediction->stages[stage].transfer) +
           (stage ? transfer_ms(prediction->stages[stage - 1].transfer) : 0);
}

static double boundary_share_ms(const Prediction *prediction, int stage)
{
    const StagePrediction *before = &prediction->stages[stage];
    if (prediction_decodes(prediction)) /* the sender waits for it */
        return prediction->ranks[stage].link_share_ms;
    return boundary_period_ms(before->transfer,
                              prediction->ranks[before[0].rank].placement.replicas,
                              prediction->ranks[before[1].rank].placement.replicas);
}

static void share_compute(Prediction *prediction, const StagePrediction *stage)
{
    RankPrediction *rank = &prediction->ranks[stage->rank];
    rank->compute_share_ms += stage->compute_ms / rank->placement.replicas;
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        rank->collective_share_ms[group] += stage->collective_ms[group] / rank->placement.replicas;
}

static void pace_asynchronous(const Setup *setup, Prediction *prediction)
{
    int ranks = prediction->rank_count;
    for (int s = 0; s < prediction->stage_count; s++) {
        RankPrediction *rank = &prediction->ranks[s];
        double working_ms = stage_period_ms(setup, &rank->placement, &rank->load, 0, ranks);
        rank->busy_ms =
            stage_period_ms(setup, &rank->placement, &rank->load, links_ms(prediction, s), ranks);
        rank->sync_ms = stage_sync_ms(setup, &rank->placement, &rank->load, false);
        share_compute(prediction, &prediction->stages[s]);
        rank->sync_share_ms = working_ms - rank->compute_share_ms;
        rank->link_share_ms = rank->busy_ms - working_ms;
        prediction->period_ms = MAX(prediction->period_ms, rank->busy_ms);
        if (s + 1 < prediction->stage_count)
            prediction->period_ms = fmax(prediction->period_ms, boundary_share_ms(prediction, s));
    }
    prediction->step_ms = NAN;
}

StageTimes pace_stage_times(const Setup *setup, const Prediction *prediction, int stage)
{
    const StagePrediction *own = &prediction->stages[stage];
    Transfer in = stage ? own[-1].transfer : (Transfer){0};
    return stage_times(&own->load, in, own->transfer, stage_interference(setup));
}

void pace_simulate(const Predictor *predictor, const Prediction *prediction, double *end_ms,
                   Spans *spans)
{
    StageTimes *times = NEW(StageTimes, prediction->stage_count);
    for (int s = 0; s < prediction->stage_count; s++)
        times[s] = pace_stage_times(predictor->setup, prediction, s);
    simulate(&predictor->timetable, times, predictor->setup->settings.overlap, end_ms, spans);
    free(times);
}

static void pace_synchronous(const Predictor *predictor, Prediction *prediction)
{
    const Setup *setup = predictor->setup;
    int replicas = prediction->ranks[0].placement.replicas;
    double all_microbatches = (double)prediction->microbatches * replicas;
    for (int s = 0; s < prediction->stage_count; s++) {
        RankPrediction *rank = &prediction->ranks[prediction->stages[s].rank];
        share_compute(prediction, &prediction->stages[s]);
        double blocking = !setup->settings.overlap + stage_interference(setup);
        rank->link_share_ms += blocking * links_ms(prediction, s) / replicas;
    }
    double *end_ms = NEW(double, prediction->rank_count);
    pace_simulate(predictor, prediction, end_ms, NULL);
    for (int r = 0; r < prediction->rank_count; r++) {
        RankPrediction *rank = &prediction->ranks[r];
        rank->sync_ms =
            rank->tie_ms + stage_sync_ms(setup, &rank->placement, &rank->load, rank->piped);
        rank->update_ms = stage_update_ms(setup, &rank->placement, &rank->load);
        rank->sync_share_ms = (rank->sync_ms + rank->update_ms) / all_microbatches;
        rank->busy_ms = rank->compute_share_ms + rank->link_share_ms + rank->sync_share_ms;
        prediction->step_ms = MAX(prediction->step_ms, end_ms[r] + rank->sync_ms + rank->update_ms);
    }
    free(end_ms);
    prediction->period_ms = prediction->step_ms / all_microbatches;
    prediction->simulated = predictor->timetable.actions.count > 0;
}

static void name_limit(Prediction *prediction)
{
    int busiest = 0;
    for (int r = 1; r < prediction->rank_count; r++)
        if (prediction->ranks[r].busy_ms > prediction->ranks[busiest].busy_ms)
            busiest = r;
    const RankPrediction *rank = &prediction->ranks[busiest];
    prediction->limit_at = busiest;
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        if (rank->collective_share_ms[group] > rank->collective_share_ms[prediction->limit_group])
            prediction->limit_group = group;
    double collective_ms = groups_ms(rank->collective_share_ms);
    double computing_ms = rank->compute_share_ms - collective_ms;
    prediction->limit = rank->sync_share_ms > MAX(computing_ms, collective_ms) ? LIMIT_SYNC
                        : collective_ms > computing_ms                         ? LIMIT_COLLECTIVE
                                                                               : LIMIT_COMPUTE;
    bool blocked = rank->link_share_ms > MAX(rank->compute_share_ms, rank->sync_share_ms);
    double worst_ms = blocked ? 0 : rank->busy_ms;
    for (int s = 0; s + 1 < prediction->stage_count; s++)
        if (boundary_share_ms(prediction, s) > worst_ms) {
            worst_ms = boundary_share_ms(prediction, s);
            prediction->limit = LIMIT_LINK;
            prediction->limit_at = s;
        }
    if (prediction->limit != LIMIT_LINK && rank->busy_ms < prediction->period_ms / 2)
        prediction->limit = LIMIT_BUBBLE;
}

/* Of the dense bf16 rate. Times measured on an unknown device are no share of any GPU's. */
static double find_mfu(const Setup *setup, const Prediction *prediction)
{
    double peak_flops_per_ms = 0;
    for (int r = 0; r < prediction->rank_count; r++) {
        const Placement *placement = &prediction->ranks[r].placement;
        peak_flops_per_ms +=
            1e9 * placement->gpus.count * gpu_tflops(placement_gpu(setup, placement), RATE_HALF);
    }
    bool applies = setup->model_flops > 0 && prediction->period_ms > 0 &&
                   (setup->origin_known || !setup->has_times);
    /* An output token counts as one of the prompt. */
    double passes = 1 + fmax(0, setup->job.workload.output_len - 1) / setup->settings.seq_len;
    return applies ? passes * setup->model_flops / prediction->period_ms / peak_flops_per_ms : NAN;
}

void pace_find(const Predictor *predictor, Prediction *prediction)
{
    const Setup *setup = predictor->setup;
    if (!setup->schedule->order)
        pace_asynchronous(setup, prediction);
    else if (!prediction_decodes(prediction))
        pace_synchronous(predictor, prediction);
    double computing_ms = 0, collective_ms = 0;
    for (int r = 0; r < prediction->rank_count; r++) {
        const RankPrediction *rank = &prediction->ranks[r];
        computing_ms += rank->compute_share_ms * rank->placement.replicas;
        collective_ms += groups_ms(rank->collective_share_ms) * rank->placement.replicas;
    }
    double available_ms = prediction->period_ms * mesh_replicas_on(setup->mesh, prediction->gpus);
    prediction->bubble = available_ms > 0 ? MAX(0, 1 - computing_ms / available_ms) : NAN;
    prediction->collective_share = collective_ms / available_ms;
    prediction->samples_per_s =
        prediction->period_ms > 0 ? 1000.0 * setup->settings.microbatch_size / prediction->period_ms
                                  : NAN;
    prediction->tokens_per_s = setup->traits & COUNTS_TOKENS
                                   ? prediction->samples_per_s * setup->job.workload.request_len
                                   : NAN;
    const Settings *settings = &setup->settings;
    double hours = setting_given(settings, SET_TOKENS)
                       ? settings->tokens / prediction->tokens_per_s / 3600
                       : NAN;
    prediction->days = hours / 24;
    prediction->cost =
        setting_given(settings, SET_PRICE) ? hours * prediction->gpus * settings->price : NAN;
    prediction->mfu = find_mfu(setup, prediction);
    name_limit(prediction);
}
