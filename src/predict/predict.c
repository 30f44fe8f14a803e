#include "predict/predict.h"

#include "base/alloc.h"
#include "base/text.h"
#include "predict/pace.h"

#include <math.h>
#include <string.h>

void predictor_free(Predictor *predictor)
{
    prefix_sums_free(&predictor->sums);
    timetable_free(&predictor->timetable);
}

void prediction_free(Prediction *prediction)
{
    free(prediction->stages);
    free(prediction->ranks);
    *prediction = (Prediction){0};
}

long plan_gpus(const Settings *settings, const Plan *plan)
{
    long replicas = 0;
    for (int s = 0; s < plan->stage_count; s++)
        replicas += plan->replicas[s];
    return replicas / settings->chunks * settings->tp;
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
        if (plan->replicas[s] % settings->ep)
            return fail_usage(error, "ep %d needs replicas that are a multiple of it, not %d",
                              settings->ep, plan->replicas[s]);
    }
    long gpus = plan_gpus(settings, plan);
    int limit = settings->given[SET_GPUS] ? settings->gpus : setup->cluster.gpu_limit;
    if (gpus > (limit ? limit : MAX_GPUS))
        return fail_usage(error,
                          "the plan needs %ld GPUs but there are %d: raise gpus, or use "
                          "fewer stages or replicas%s",
                          gpus, limit ? limit : MAX_GPUS,
                          settings->tp > 1 ? ", or a lower tp" : "");
    return true;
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
    if (settings->given[SET_MICROBATCHES])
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

static void load_stages(const Predictor *predictor, const Plan *plan, Prediction *prediction)
{
    const Setup *setup = predictor->setup;
    const PrefixSums *sums = &predictor->sums;
    for (int r = 0; r < prediction->rank_count; r++) {
        prediction->ranks[r].placement = placement_at(setup, prediction->gpus, plan->replicas[r]);
        prediction->gpus += prediction->ranks[r].placement.gpus.count;
    }
    for (int s = 0; s < plan->stage_count; s++) {
        StagePrediction *stage = &prediction->stages[s];
        stage->rank = predictor->timetable.rank_of[s];
        RankPrediction *rank = &prediction->ranks[stage->rank];
        stage->load = prefix_sums_load(sums, plan->first[s], plan->first[s + 1]);
        stage->compute_ms = stage_compute_ms(&rank->placement, &stage->load);
        stage->send_bytes = sums->cut_bytes[plan->first[s + 1]];
        stage->footprint = memory_footprint(setup, &stage->load, sums->cut_bytes[plan->first[s]],
                                            stage->send_bytes);
        load_add(&rank->load, &stage->load);
        int next = s + 1 < plan->stage_count ? predictor->timetable.rank_of[s + 1] : stage->rank;
        if (next == stage->rank)
            continue;
        Link link = network_link(&setup->cluster, rank->placement.gpus,
                                 prediction->ranks[next].placement.gpus);
        stage->send_ms = stage_send_ms(setup, link, stage->send_bytes);
    }
}

/* Settles one shared weight, whose users lie in these stages: a rank holds it once, and ranks that
 * all hold it must sum their gradients. */
static void share_weight(const Setup *setup, double bytes, const int *stages, int count,
                         Prediction *prediction)
{
    int *holders = NEW(int, count), holder_count = 0;
    for (int i = 0; i < count; i++) {
        int rank = prediction->stages[stages[i]].rank, known = 0;
        while (known < holder_count && holders[known] != rank)
            known++;
        if (known < holder_count)
            load_drop_copy(&prediction->ranks[rank].load, bytes);
        else
            holders[holder_count++] = rank;
    }
    for (int i = 0; holder_count > 1 && i < holder_count; i++) {
        RankPrediction *rank = &prediction->ranks[holders[i]];
        GpuSpan peer = prediction->ranks[holders[(i + 1) % holder_count]].placement.gpus;
        double ring_bytes = 2.0 * (holder_count - 1) / holder_count * bytes;
        rank->tie_ms += setup->settings.time_factor *
                        link_ms(network_link(&setup->cluster, rank->placement.gpus, peer),
                                ring_bytes * memory_gradient_ratio(setup));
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
        share_weight(predictor->setup, predictor->setup->tie_bytes[reuse.tie], stages, count,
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
        if (rank->memory.total - rank->memory.capacity > fullest) {
            fullest = rank->memory.total - rank->memory.capacity;
            prediction->fullest_rank = r;
        }
    }
    prediction->fits = fullest <= 0;
    free(peaks);
}

bool predict(Predictor *predictor, const Plan *plan, Prediction *prediction, Error *error)
{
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
    load_stages(predictor, plan, &fresh);
    share_weights(predictor, plan, &fresh);
    fill_memory(predictor, &fresh);
    pace_find(predictor, &fresh);
    prediction_free(prediction);
    *prediction = fresh;
    return true;
}

double prediction_cost_ms(const Prediction *prediction)
{
    return isnan(prediction->step_ms) ? prediction->period_ms : prediction->step_ms;
}

Label prediction_rank_name(const Prediction *prediction, int rank)
{
    return label_of("%s %d", prediction->rank_count < prediction->stage_count ? "rank" : "stage",
                    rank);
}

Label prediction_limit(const Prediction *prediction)
{
    if (prediction->limit == LIMIT_BUBBLE)
        return label_of("pipeline bubble");
    if (prediction->limit == LIMIT_LINK)
        return label_of("cut %d transfer", prediction->limit_at + 1);
    return label_of("%s %s", prediction_rank_name(prediction, prediction->limit_at).text,
                    prediction->limit == LIMIT_SYNC ? "sync" : "compute");
}
