#include "optimize/baselines.h"

#include "base/alloc.h"

/* The whole model as one stage, with the same global batch if the replicas can share it. */
static void add_unsplit(Trials *trials, const Trial *now, int gpus, const char *name)
{
    Settings settings = settings_with_gpus(&now->settings, gpus);
    long batch = (long)now->microbatches * now->plan.replicas[0];
    if (gpus == 1)
        settings.tp = settings.ep = 1;
    int replicas = gpus / settings.tp / settings.ep * settings.ep;
    if (settings.chunks > 1) {
        setting_give(&settings, SET_SCHEDULE, SCHEDULE_1F1B);
        setting_give(&settings, SET_CHUNKS, 1);
    }
    settings.straight = settings.given[SET_STRAIGHT] = settings.given[SET_GLOBAL_BATCH] = false;
    setting_give(&settings, SET_MICROBATCHES, (int)MAX(1, batch / MAX(1, replicas)));
    Plan plan = plan_new(now->plan.layer_count);
    plan_set_replicas(&plan, replicas);
    Trial trial;
    if (replicas && trial_predict(&trial, now->model, &settings, &plan, NULL))
        trials_add(trials, &trial, "%s", name);
    plan_free(&plan);
}

void trials_add_baselines(Trials *trials, const Request *request, const Trial *now)
{
    Trial best;
    if (trial_optimize(&best, request, NULL))
        trials_add(trials, &best, best.outcome.proven ? "optimum" : "best found");
    if (now->settings.gpus > 1)
        add_unsplit(trials, now, now->settings.gpus, "data parallel");
    add_unsplit(trials, now, 1, "one GPU");
}
