#include "predict/predict.h"

#include "base/alloc.h"
#include "base/text.h"
#include "predict/auto_recompute.h"
#include "predict/pace.h"
#include "predict/serving.h"

#include <math.h>
#include <string.h>

long plan_gpus(const Settings *settings, const Plan *plan)
{
    long replicas = 0;
    for (int s = 0; s < plan->stage_count; s++)
        replicas += plan->replicas[s];
    return mesh_gpus(mesh_of(settings), replicas / settings->chunks);
}

static bool check_plan(const Setup *setup, const Plan *plan, Error *error)
{
    const Settings *settings = &setup->settings;
    const char *schedule = setting_choice(SET_SCHEDULE, settings->schedule);
    if (plan->stage_count % settings->chunks)
        return fail_usage(error, "%d stages cannot be dealt out as %d chunks per rank",
                          plan->stage_count, settings->chunks);
    for (int s = 0; s < plan->stage_count; s++) {
        if (setup->schedule->order && plan->replicas[s] != plan->replicas[0])
            return fail_usage(error, "schedule %s needs one replica count for all stages",
                              schedule);
        if (!mesh_check_replicas(setup->mesh, plan->replicas[s], error))
            return false;
    }
    long gpus = plan_gpus(settings, plan);
    int limit =
        setting_given(settings, SET_GPUS) ? settings->gpus : setup_cluster(setup)->gpu_limit;
    if (gpus > (limit ? limit : MAX_GPUS))
        return fail_usage(error,
                          "the plan needs %ld GPUs but there are %d: raise gpus, or use "
                          "fewer stages or replicas%s",
                          gpus, limit ? limit : MAX_GPUS,
                          settings->tp > 1 ? ", or a lower tp" : "");
    return per_stage_check(settings, plan->stage_count, error);
}

static bool find_shape(const Setup *setup, const Plan *plan, Shape *shape, Error *error)
{
    const Settings *settings = &setup->settings;
    int ranks = plan->stage_count / settings->chunks;
    int replicas = plan->replicas[0];
    *shape = (Shape){ranks, settings->chunks, setup_microbatches(setup, ranks, replicas)};
    long samples = (long)settings->microbatch_size * replicas;
    if (shape->microbatches)
        return true;
    if (setting_given(settings, SET_MICROBATCHES))
        return fail_usage(
            error,
            "global-batch %d is not microbatches %d * microbatch-size %d * "
            "%d replica%s, which is %ld: give the replicas or the size too, or drop one",
            settings->global_batch, settings->microbatches, settings->microbatch_size, replicas,
            text_plural(replicas), samples * settings->microbatches);
    return fail_usage(error,
                      "global-batch %d is no multiple of microbatch-size %d * %d replica%s; "
                      "%ld would be",
                      settings->global_batch, settings->microbatch_size, replicas,
                      text_plural(replicas), (settings->global_batch / samples + 1) * samples);
}

static bool prepare(Predictor *predictor, const Plan *plan, Shape shape, Error *error)
{
    if (!prefix_sums_serves(&predictor->sums, plan)) {
        prefix_sums_free(&predictor->sums);
        predictor->sums = prefix_sums_build(predictor->setup, plan);
    }
    if (memcmp(&predictor->timetable.shape, &shape, sizeof shape) == 0)
        return true;
    timetable_free(&predictor->timetable);
    return timetable_build(&predictor->timetable, predictor->setup->schedule, shape, error);
}

static void load_stage(const Predictor *predictor, StageRanges ranges, int s,
                       Prediction *prediction)
{
    const Setup *setup = predictor->setup;
    const PrefixSums *sums = &predictor->sums;
    StagePrediction *stage = &prediction->stages[s];
    int first = ranges.plan->first[s], end = ranges.ends[s];
    stage->rank = predictor->timetable.rank_of[s];
    RankPrediction *rank = &prediction->ranks[stage->rank];
    stage->pricing = placement_pricing(setup, &rank->placement, s);
    if (stage->pricing.blocks == CHOSEN_BLOCKS)
        stage->pricing = pricing_with(stage->pricing, stage->chosen_blocks,
                                      prefix_sums_blocks(sums, first, end));
    stage->rest = prefix_sums_rest(sums, stage->pricing, first, end);
    stage->load = prefix_sums_load(sums, stage->pricing, first, end);
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        stage->collective_ms[group] =
            prefix_sums_collective_ms(sums, stage->pricing, group, first, end);
    stage->traffic = sums->cuts[end];
    stage->footprint =
        memory_footprint(setup, &stage->load, sums->cuts[first].bytes, stage->traffic.bytes);
    if (setup->schedule->order)
        stage->collective_ms[GROUP_SHARDS] =
            stage_add_sharding(setup, &rank->placement, &stage->load, stage->footprint.piped);
    stage->compute_ms = load_ms(&stage->load);
    rank->piped |= stage->footprint.piped;
    stage->footprint.remade_bytes += prefix_sums_recomputed_bytes(sums, stage->pricing, first, end);
    load_add(&rank->load, &stage->load);
    int next = s + 1 < prediction->stage_count ? predictor->timetable.rank_of[s + 1] : stage->rank;
    if (next == stage->rank)
        return;
    Link link = hardware_cut_link(&setup->hardware, s + 1, placement_gpus(&rank->placement),
                                  placement_gpus(&prediction->ranks[next].placement));
    stage->link = link;
    stage->transfer = stage_transfer(setup, link, stage->traffic);
}

static void load_stages(const Predictor *predictor, StageRanges ranges, Prediction *prediction)
{
    for (int r = 0; r < prediction->rank_count; r++) {
        Placement *placement = &prediction->ranks[r].placement;
        *placement = placement_at(predictor->setup, r, prediction->gpus, ranges.plan->replicas[r]);
        prediction->gpus += placement->gpus.count;
    }
    for (int s = 0; s < prediction->stage_count; s++)
        load_stage(predictor, ranges, s, prediction);
}

/* Settles one shared weight, whose users lie in these stages: a rank holds it once, and ranks that
 * all hold it must sum their gradients. */
static void share_weight(const Setup *setup, SharedWeight weight, const int *stages, int count,
                         Prediction *prediction)
{
    int *holders = NEW(int, count), holder_count = 0;
    for (int i = 0; i < count; i++) {
        int rank = prediction->stages[stages[i]].rank, known = 0;
        while (known < holder_count && holders[known] != rank)
            known++;
        if (known < holder_count)
            load_drop_copies(&prediction->ranks[rank].load, weight, 1);
        else
            holders[holder_count++] = rank;
    }
    for (int i = 0; holder_count > 1 && i < holder_count; i++) {
        RankPrediction *rank = &prediction->ranks[holders[i]];
        const Placement *peer = &prediction->ranks[holders[(i + 1) % holder_count]].placement;
        rank->tie_ms += stage_tie_ms(setup, weight, holder_count, &rank->placement, peer);
    }
    free(holders);
}

static void share_weights(const Predictor *predictor, const Plan *plan, Prediction *prediction)
{
    const PrefixSums *sums = &predictor->sums;
    int *stages = NEW(int, sums->reuse_count + 1), count = 0;
    for (int i = 0; i < sums->reuse_count; i++) {
        Reuse reuse = sums->reuses[i];
        if (!count)
            stages[count++] = plan_stage_at(plan, reuse.earlier);
        int stage = plan_stage_at(plan, reuse.later);
        if (stage != stages[count - 1])
            stages[count++] = stage;
        if (i + 1 < sums->reuse_count && sums->reuses[i + 1].tie == reuse.tie)
            continue;
        share_weight(predictor->setup, predictor->setup->ties[reuse.tie], stages, count,
                     prediction);
        count = 0;
    }
    free(stages);
}

/* Fills in each stage's micro-batches in flight, and the peak of each rank's footprints. */
static void find_peaks(const Predictor *predictor, Prediction *prediction, Footprint *peaks)
{
    int count = prediction->stage_count;
    double *bytes = NEW(double, count), *peak_bytes = NEW(double, prediction->rank_count);
    int *held = NEW(int, count);
    for (int s = 0; s < count; s++)
        bytes[s] = prediction->stages[s].footprint.activation_bytes;
    if (predictor->setup->schedule->order) {
        simulate_peaks(&predictor->timetable, bytes, peak_bytes, held);
    } else {
        for (int s = count - 1, to_end = 0; s >= 0; s--) {
            int replicas = prediction->ranks[s].placement.replicas;
            to_end += replicas;
            held[s] = stage_in_flight(replicas, to_end);
            peak_bytes[s] = held[s] * bytes[s];
        }
    }
    for (int s = 0; s < count; s++) {
        StagePrediction *stage = &prediction->stages[s];
        Footprint *peak = &peaks[stage->rank];
        stage->in_flight = held[s];
        peak->activation_bytes = peak_bytes[stage->rank];
        peak->input_bytes += held[s] * stage->footprint.input_bytes;
        peak->workspace_bytes = MAX(peak->workspace_bytes, stage->footprint.workspace_bytes);
        peak->remade_bytes = MAX(peak->remade_bytes, stage->footprint.remade_bytes);
        peak->piped |= stage->footprint.piped;
        peak->buffer_bytes += stage->footprint.buffer_bytes;
    }
    free(bytes);
    free(peak_bytes);
    free(held);
}

static void fill_memory(const Predictor *predictor, Prediction *prediction)
{
    Footprint *peaks = NEW(Footprint, prediction->rank_count);
    find_peaks(predictor, prediction, peaks);
    double fullest = -INFINITY;
    prediction->kv_tokens = NAN;
    for (int r = 0; r < prediction->rank_count; r++) {
        RankPrediction *rank = &prediction->ranks[r];
        rank->memory =
            memory_of_rank(predictor->setup, &rank->load, peaks[r], prediction->stages[r].in_flight,
                           rank->placement.replicas, rank->placement.capacity_bytes);
        prediction->kv_tokens = fmin(prediction->kv_tokens, rank->memory.kv_tokens);
        prediction->shortfall_bytes =
            fmax(prediction->shortfall_bytes, rank->memory.total - rank->memory.budget);
        if (memory_excess_bytes(&rank->memory) > fullest) {
            fullest = memory_excess_bytes(&rank->memory);
            prediction->fullest_rank = r;
        }
    }
    prediction->fits = fullest <= 0;
    prediction->tight = prediction->fits && prediction->shortfall_bytes > 0;
    free(peaks);
}

static void load_all(const Predictor *predictor, StageRanges ranges, const int *recomputed,
                     Prediction *prediction)
{
    for (int s = 0; recomputed && s < prediction->stage_count; s++) {
        prediction->stages[s] = (StagePrediction){.chosen_blocks = recomputed[s]};
        prediction->ranks[predictor->timetable.rank_of[s]] = (RankPrediction){0};
    }
    prediction->gpus = 0;
    prediction->shortfall_bytes = 0;
    load_stages(predictor, ranges, prediction);
    share_weights(predictor, ranges.plan, prediction);
    fill_memory(predictor, prediction);
}

bool predict_apart(Predictor *predictor, StageRanges ranges, const int *recomputed,
                   Prediction *prediction, Error *error)
{
    const Plan *plan = ranges.plan;
    const Setup *setup = predictor->setup;
    Shape shape;
    if (!check_plan(setup, plan, error) || !find_shape(setup, plan, &shape, error) ||
        !prepare(predictor, plan, shape, error))
        return false;
    Prediction fresh = {.stages = NEW(StagePrediction, plan->stage_count),
                        .ranks = NEW(RankPrediction, shape.ranks),
                        .stage_count = plan->stage_count,
                        .rank_count = shape.ranks,
                        .microbatches = shape.microbatches};
    if (setup->variants.chooses && !recomputed)
        auto_recompute_choose(predictor, ranges, load_all, &fresh);
    else
        load_all(predictor, ranges, recomputed, &fresh);
    fresh.serving = NO_SERVING;
    if (setup->traits & DECODES)
        serving_predict(setup, plan, &fresh);
    pace_find(predictor, &fresh);
    prediction_free(prediction);
    *prediction = fresh;
    return true;
}

bool predict(Predictor *predictor, const Plan *plan, Prediction *prediction, Error *error)
{
    return predict_apart(predictor, (StageRanges){plan, plan->first + 1}, NULL, prediction, error);
}
