#include "optimize/current.h"

#include "optimize/candidates.h"
#include "optimize/problem.h"

#include <math.h>

static void run_optimizer(void *context, int index, const Progress *progress)
{
    Current *current = context;
    Request request = current->request;
    request.progress = progress;
    trial_optimize(&current->trial, &request, NULL);
}

static void go_on_if(Current *current, bool may_win)
{
    if (may_win && !current->workers)
        current->workers = workers_start(1, 1, run_optimizer, current);
    if (may_win || !current->workers)
        return;
    workers_stop(current->workers);
    current->workers = NULL;
    trial_free(&current->trial);
}

/* The bounds hold for one batch, and for one order of the GPUs. */
static void open_space(Current *current, const Trial *now)
{
    Problem problem;
    if (!problem_begin(&problem, &current->request, NULL))
        return;
    const Settings *settings = &problem.setup.settings;
    bool has_batch = setting_given(settings, SET_GLOBAL_BATCH);
    for (int id = 0; id < SETTING_COUNT; id++)
        current->held[id] = true;
    current->loose = *now;
    if (may_be_tight(&now->settings))
        setting_give(&current->loose.settings, SET_HEADROOM, 0);
    if ((has_batch || !problem.setup.schedule->order) && !settings->lists[SET_GPU])
        space_open(&current->space, &current->loose, current->held,
                   has_batch ? settings->global_batch : 1);
    problem_free(&problem);
}

void current_start(Current *current, const Request *request, const Trial *now,
                   const Progress *progress)
{
    *current = (Current){.request = {.model = request->model,
                                     .settings = request->settings,
                                     .start = request->start,
                                     .time_limit_s = request->time_limit_s,
                                     .repeatable = true,
                                     .orders_gpus = true,
                                     .keeps_tight = now->tight && may_be_tight(&now->settings)},
                         .began_s = clock_seconds()};
    go_on_if(current, now->fits);
    open_space(current, now);
    go_on_if(current, now->fits || !current->space.now ||
                          candidates_any_open(&current->space, 0, true, progress));
}

void current_weigh(Current *current, double merit, const Progress *progress)
{
    if (!current->space.now || (current->most_merit > 0 && merit >= current->most_merit))
        return;
    if (merit > 0 && !candidates_any_open(&current->space, merit, false, progress))
        current->most_merit = merit;
    if (!current->workers)
        current->request.time_limit_s =
            fmax(0, current->request.time_limit_s - (clock_seconds() - current->began_s));
    go_on_if(current, current->most_merit == 0);
}

bool current_is_running(const Current *current)
{
    return current->workers && !workers_are_done(current->workers);
}

Trial current_finish(Current *current, const Progress *progress)
{
    if (current->workers && !workers_wait(current->workers, progress))
        current->trial.outcome.timed_out = true;
    if (current->space.now)
        space_close(&current->space);
    return current->trial;
}
