#include "optimize/optimize.h"

#include "base/text.h"
#include "optimize/asynchronous.h"
#include "optimize/gpu_order.h"
#include "optimize/problem.h"
#include "optimize/serving.h"
#include "optimize/synchronous.h"

#include <math.h>

static bool explain_failure(const Problem *problem, Error *error)
{
    if (problem->request->needs_pipeline &&
        problem->slots < 2 * mesh_replica_step(problem->setup.mesh))
        return fail_usage(error, "%d GPU%s cannot hold a pipeline: raise gpus",
                          problem->setup.settings.gpus, text_plural(problem->setup.settings.gpus));
    if (problem->pin_count || problem->has_forbidden)
        return fail_usage(error, "no plan on %d GPU%s keeps to the pinned and forbidden cuts",
                          problem->setup.settings.gpus, text_plural(problem->setup.settings.gpus));
    return fail_usage(error, "no plan can run with these settings%s%s",
                      *problem->refusal.message ? ": " : "", problem->refusal.message);
}

static bool solve(const Request *request, Answer *answer, Score *score, Error *error)
{
    Problem problem;
    if (!problem_begin(&problem, request, error))
        return false;
    bool capacity = is_for_capacity(&problem);
    problem.lower_bound_ms = capacity ? -INFINITY : 0;
    problem_allow(&problem, SEARCH_SHARE);
    if (!problem.ranks ||
        request->start->stage_count == problem.ranks * problem.setup.settings.chunks)
        problem_offer(&problem, request->start);
    if (problem.setup.traits & DECODES && !capacity)
        solve_serving(&problem);
    else if (problem.setup.schedule->order)
        solve_synchronous(&problem);
    else
        solve_asynchronous(&problem);

    bool ok = problem.best.stage_count || explain_failure(&problem, error);
    if (ok) {
        bool proven = problem_proven(&problem), fits = problem.score.shortfall_bytes == 0;
        double bound_ms =
            proven ? problem.score.cost : fmin(problem.lower_bound_ms, problem_target(&problem));
        *answer = (Answer){plan_copy(&problem.best),
                           problem_settings(&problem, &problem.best),
                           {.ran = true,
                            .proven = proven,
                            .kept_shape = request->keeps_shape,
                            .piped = request->needs_pipeline,
                            .timed_out = problem.ran_late && !proven,
                            .lower_bound_ms = capacity || !fits ? NAN : bound_ms,
                            .cost_ms = problem_target(&problem),
                            .seconds = request->counts_work ? problem_now_s(&problem)
                                                            : clock_seconds() - problem.began_s}};
    }
    *score = problem.score;
    problem_free(&problem);
    return ok;
}

static void join_outcomes(Outcome *all, Outcome more)
{
    all->proven &= more.proven;
    all->cost_ms = fmin(all->cost_ms, more.cost_ms);
    all->timed_out |= more.timed_out;
    all->lower_bound_ms = fmin(all->lower_bound_ms, more.lower_bound_ms);
}

/* Each order gets an equal share of the time that is left. Of equal ones, the earlier stays. */
static bool solve_orders(const Request *request, const GpuOrders *orders, Answer *answer,
                         Score *best, Error *error)
{
    double began_s = clock_seconds();
    Request own = *request;
    ProgressPart part;
    own.time_limit_s /= orders->count;
    own.repeatable = false;
    own.progress = progress_part(&part, request->progress, NULL, 0, 1.0 / orders->count);
    Score score;
    if (!solve(&own, answer, best, error))
        return false;
    Outcome outcome = answer->outcome;
    int done = 1;
    for (; done < orders->count; done++) {
        double share = (clock_seconds() - began_s) / request->time_limit_s;
        if (!(share < 1) || !progress_report(request->progress, "ordering the GPUs", share))
            break;
        Answer other;
        own =
            (Request){.model = request->model,
                      .settings = &orders->items[done],
                      .start = request->start,
                      .time_limit_s = (1 - share) * request->time_limit_s / (orders->count - done),
                      .needs_pipeline = request->needs_pipeline};
        own.progress = progress_part(&part, request->progress, "ordering the GPUs", share,
                                     share + own.time_limit_s / request->time_limit_s);
        if (!solve(&own, &other, &score, NULL))
            continue;
        join_outcomes(&outcome, other.outcome);
        score.spread = best->spread;
        if (score_better(score, *best)) {
            answer_free(answer);
            *answer = other;
            *best = score;
            if (request->watch)
                request->watch(request->watch_context, &answer->plan, &answer->settings);
        } else {
            answer_free(&other);
        }
    }
    outcome.timed_out |= done < orders->count;
    outcome.proven &= orders->complete && done == orders->count;
    if (!orders->complete || done < orders->count)
        outcome.lower_bound_ms = NAN;
    outcome.seconds = clock_seconds() - began_s;
    answer->outcome = outcome;
    return true;
}

/* `best` is the score of the answer. */
static void keep_start_if_faster(const Request *request, Answer *answer, Score best)
{
    Problem problem;
    if (!problem_begin(&problem, request, NULL))
        return;
    double cost = problem_offer(&problem, request->start).cost;
    if (problem.best.stage_count && cost > 0 && cost < best.cost * (1 - TOLERANCE)) {
        Outcome outcome = answer->outcome;
        outcome.headroom_price = best.cost / cost;
        outcome.proven = false;
        outcome.lower_bound_ms = NAN;
        outcome.cost_ms = INFINITY;
        answer_free(answer);
        *answer = (Answer){plan_copy(request->start), problem_settings(&problem, request->start),
                           outcome};
    }
    problem_free(&problem);
}

bool optimize(const Request *request, Answer *answer, Error *error)
{
    Score score;
    GpuOrders orders = request->orders_gpus ? gpu_orders_list(request->settings) : (GpuOrders){0};
    bool ok = orders.count > 1 ? solve_orders(request, &orders, answer, &score, error)
                               : solve(request, answer, &score, error);
    gpu_orders_free(&orders);
    if (ok && request->keeps_tight)
        keep_start_if_faster(request, answer, score);
    return ok;
}

void answer_free(Answer *answer)
{
    plan_free(&answer->plan);
    settings_free(&answer->settings);
}
