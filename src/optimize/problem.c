#include "optimize/problem.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/target.h"

#include <math.h>

static const Score UNUSABLE = {INFINITY, INFINITY};

static int start_ranks(const Problem *problem)
{
    return MAX(1, problem->request->start->stage_count / problem->setup.settings.chunks);
}

/* Plans are compared at the batch of the starting one. */
static void hold_batch(Problem *problem)
{
    Settings *settings = &problem->setup.settings;
    int replicas = problem->request->start->replicas[0];
    if (setting_given(settings, SET_GLOBAL_BATCH))
        return;
    int microbatches = setup_microbatches(&problem->setup, start_ranks(problem), replicas);
    if (problem->replicas.count)
        replicas = problem->replicas.items[0];
    long samples = (long)microbatches * settings->microbatch_size * replicas;
    if (problem->setup.schedule->order && samples <= setting_table[SET_GLOBAL_BATCH].most)
        setting_give(settings, SET_GLOBAL_BATCH, (int)samples);
    else if (settings->schedule != SCHEDULE_PIPEDREAM)
        setting_give(settings, SET_MICROBATCHES, microbatches);
}

Settings problem_settings(const Problem *problem, const Plan *plan)
{
    const Setup *held = &problem->setup;
    Settings settings = settings_copy(problem->request->settings);
    Setup loose = *held;
    loose.settings.origin[SET_GLOBAL_BATCH] = settings.origin[SET_GLOBAL_BATCH];
    loose.settings.origin[SET_MICROBATCHES] = settings.origin[SET_MICROBATCHES];
    int ranks = plan->stage_count / held->settings.chunks, replicas = plan->replicas[0];
    if (setup_microbatches(&loose, ranks, replicas) == setup_microbatches(held, ranks, replicas))
        return settings;
    SettingId id =
        setting_given(&held->settings, SET_GLOBAL_BATCH) ? SET_GLOBAL_BATCH : SET_MICROBATCHES;
    setting_give(&settings, id, setting_number(&held->settings, id));
    settings.origin[id] = ORIGIN_OPTIMIZER;
    return settings;
}

static void take_marks(Problem *problem)
{
    const Plan *start = problem->request->start;
    problem->base = plan_copy(start);
    problem->segments = NEW(int, start->layer_count);
    for (int i = 0; i < start->layer_count; i++) {
        problem->pin_count += start->pinned[i];
        problem->segments[start->order[i]] = problem->pin_count;
        problem->has_forbidden |= start->forbidden[i];
    }
    /* As near to the model's order as the pins allow, so that the start does not sway the result.
     */
    for (int i = 0; i < start->layer_count; i++)
        problem->base.order[i] = i;
    plan_set_stages(&problem->base, problem->segments, problem->pin_count + 1);
}

static void take_limits(Problem *problem)
{
    const Request *request = problem->request;
    const Settings *settings = &problem->setup.settings;
    problem->slots = mesh_replicas_on(problem->setup.mesh, settings->gpus);
    problem->ranks = settings->stages ? settings->stages : per_stage_ranks(settings);
    if (request->keeps_shape) {
        const Plan *start = request->start;
        int count = plan_is_uniform(start) ? 1 : start->stage_count;
        problem->replicas = (Counts){COPY(start->replicas, count), count};
        problem->slots = mesh_replicas_on(problem->setup.mesh, (int)plan_gpus(settings, start));
    } else {
        problem->replicas = counts_of(settings->straight ? "1" : settings->replicas);
    }
    if (request->keeps_shape || problem->replicas.count > 1 ||
        (!problem->ranks && per_stage_any(settings)))
        problem->ranks = start_ranks(problem);
    problem->uniform = hardware_is_uniform(
        &problem->setup.hardware, (int)mesh_gpus(problem->setup.mesh, MAX(1, problem->slots)));
    problem->is_chain =
        target_needs_model_order(settings->target) || model_has_one_order(problem->setup.model);
}

static void measure_work(Problem *problem)
{
    for (int i = 0; i < problem->base.layer_count; i++) {
        double ms = load_ms(setup_least_load(&problem->setup, i));
        problem->work_ms += ms;
        problem->dearest_ms = fmax(problem->dearest_ms, ms);
    }
}

bool problem_begin(Problem *problem, const Request *request, Error *error)
{
    *problem = (Problem){request, .predictor = {&problem->setup}, .score = UNUSABLE};
    problem->began_s = problem->watched_s = request->counts_work ? 0 : clock_seconds();
    Settings budgeted = *request->settings;
    setting_give(&budgeted, SET_GPUS, budgeted.gpus);
    if (!setup_build(&problem->setup, request->model, &budgeted, error))
        return false;
    take_limits(problem);
    take_marks(problem);
    measure_work(problem);
    hold_batch(problem);
    return true;
}

void problem_free(Problem *problem)
{
    predictor_free(&problem->predictor);
    prediction_free(&problem->prediction);
    setup_free(&problem->setup);
    plan_free(&problem->base);
    plan_free(&problem->best);
    free(problem->segments);
    free(problem->replicas.items);
}

static void report(Problem *problem, double now_s)
{
    const Request *request = problem->request;
    if (request->watch && problem->unwatched && now_s - problem->watched_s > 0.1) {
        Settings settings = problem_settings(problem, &problem->best);
        request->watch(request->watch_context, &problem->best, &settings);
        settings_free(&settings);
        problem->watched_s = now_s;
        problem->unwatched = false;
    }
    double best = problem_target(problem);
    Label what = isinf(best) ? label_of("optimizing: nothing fits yet")
                 : best < 0  ? label_of("optimizing")
                             : label_of("optimizing: %s, bound %s", format_duration(best).text,
                                        format_duration(problem->lower_bound_ms).text);
    problem->cancelled |= !progress_report(request->progress, what.text,
                                           (now_s - problem->began_s) / request->time_limit_s);
    problem->reported_s = now_s;
}

double problem_now_s(const Problem *problem)
{
    const double unit_s = 50e-9, quick_unit_s = 25e-9;
    const Request *request = problem->request;
    double work = problem->earlier_work + (double)problem->work;
    if (request->counts_work)
        return unit_s * work;
    return fmax(clock_seconds() - request_grace_s(request),
                problem->began_s + request->repeatable * quick_unit_s * work);
}

bool problem_spend(Problem *problem, long work)
{
    enum { BETWEEN_LOOKS = 4000, MOST_OVERTIME = 2000000, LAYER_OVERTIME = 1000 };
    if ((problem->work += work) >= BETWEEN_LOOKS) {
        double now_s = problem_now_s(problem);
        problem->earlier_work += (double)problem->work;
        problem->work = 0;
        problem->late = now_s > problem->deadline_s;
        problem->ran_late |= problem->late;
        if (problem->request->progress && now_s - problem->reported_s > 0.002 &&
            !problem->cancelled)
            report(problem, now_s);
    }
    if (!problem->late && !problem->cancelled)
        return false;
    /* However short the time, there should be an answer; but perhaps every plan is refused. */
    problem->overtime += (double)work;
    return problem->best.stage_count ||
           problem->overtime > MOST_OVERTIME + (double)LAYER_OVERTIME * problem->base.layer_count;
}

bool problem_spend_prediction(Problem *problem, const Plan *plan)
{
    return problem_spend(problem, 20 + 10L * plan->stage_count + plan->layer_count / 50 +
                                      problem->predictor.timetable.actions.count / 4);
}

void problem_allow(Problem *problem, double share)
{
    problem->deadline_s = problem->began_s + share * problem->request->time_limit_s;
    problem->late = problem_now_s(problem) > problem->deadline_s;
    problem->ran_late |= problem->late;
}

static int compare(double a, double b)
{
    return a == b || fabs(a - b) <= TOLERANCE / 2 * fmin(fabs(a), fabs(b)) ? 0 : a < b ? -1 : 1;
}

bool score_better(Score a, Score b)
{
    int order[] = {compare(a.shortfall_bytes, b.shortfall_bytes), compare(a.cost, b.cost),
                   a.gpus - b.gpus, compare(a.spread, b.spread)};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (order[i])
            return order[i] < 0;
    return false;
}

Score problem_score(Problem *problem, const Plan *plan)
{
    Prediction *prediction = &problem->prediction;
    if (!predict(&problem->predictor, plan, prediction, &problem->refusal))
        return UNUSABLE;
    problem_spend_prediction(problem, plan);
    bool capacity = is_for_capacity(problem);
    Score score = {prediction->shortfall_bytes,
                   capacity ? -fmax(0, prediction->kv_tokens) : prediction_cost_ms(prediction),
                   prediction->gpus};
    for (int r = 0; r < prediction->rank_count; r++)
        score.spread += pow(prediction->ranks[r].compute_share_ms, 2);
    return score;
}

static bool keeps_marks(const Problem *problem, const Plan *plan)
{
    int *stages = plan_stages(plan);
    bool ok = true;
    for (int i = 0; ok && i < plan->layer_count; i++) {
        int layer = plan->order[i], before = plan->order[MAX(0, i - 1)];
        int partner = plan->forbidden[layer] ? plan_partner(problem->setup.model, layer) : -1;
        int crossed = problem->segments[layer] - problem->segments[before];
        ok = (partner < 0 || stages[partner] == stages[layer]) &&
             (!crossed || (crossed > 0 && stages[before] != stages[layer]));
    }
    free(stages);
    return ok;
}

static bool within_limits(Problem *problem, const Plan *plan)
{
    const Settings *settings = &problem->setup.settings;
    Counts replicas = problem->replicas;
    if ((problem->ranks && problem->prediction.rank_count != problem->ranks) ||
        (problem->request->needs_pipeline && problem->prediction.rank_count == 1))
        return false;
    for (int s = 0; replicas.count && s < plan->stage_count; s++)
        if (plan->replicas[s] != replicas.items[s % replicas.count])
            return false;
    return (!(problem->pin_count || problem->has_forbidden) || keeps_marks(problem, plan)) &&
           target_check(settings->target, problem->setup.model, settings, plan,
                        problem->prediction.microbatches, &problem->refusal);
}

Score problem_offer(Problem *problem, const Plan *plan)
{
    Score score = problem_score(problem, plan);
    if (score_better(score, problem->score) && within_limits(problem, plan)) {
        plan_free(&problem->best);
        problem->best = plan_copy(plan);
        problem->score = score;
        problem->unwatched = true;
    }
    return score;
}

Score problem_offer_stages(Problem *problem, const int *stage_of_layer, const int *replicas,
                           int stage_count)
{
    Plan plan = plan_copy(&problem->base);
    plan_set_stages(&plan, stage_of_layer, stage_count);
    for (int s = 0; s < stage_count; s++)
        plan.replicas[s] = replicas[s];
    Score score = problem_offer(problem, &plan);
    problem_spend(problem, plan.layer_count);
    plan_free(&plan);
    return score;
}

double problem_target(const Problem *problem)
{
    return problem->score.shortfall_bytes == 0 ? problem->score.cost : INFINITY;
}

bool problem_proven(const Problem *problem)
{
    double best = problem_target(problem);
    return isinf(best) ? problem->none_fits
                       : problem->lower_bound_ms >= best - 2 * TOLERANCE * fabs(best);
}
