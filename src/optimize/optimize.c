#include "optimize/problem.h"

#include "base/text.h"
#include "optimize/asynchronous.h"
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

bool optimize(const Request *request, Answer *answer, Error *error)
{
    Problem problem;
    if (!problem_begin(&problem, request, error))
        return false;
    bool capacity = problem.setup.settings.objective == OBJECTIVE_CAPACITY;
    problem.lower_bound_ms = capacity ? -INFINITY : 0;
    problem_allow(&problem, SEARCH_SHARE);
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
                            .seconds = clock_seconds() - problem.began_s}};
    }
    problem_free(&problem);
    return ok;
}

void answer_free(Answer *answer)
{
    plan_free(&answer->plan);
    settings_free(&answer->settings);
}
