#include "optimize/baselines.h"

#include "base/alloc.h"

/* The whole model as one stage, with the same global batch if the replicas can share it. */
static void add_unsplit(Trials *trials, const Trial *now, int gpus, const char *name)
{
    Settings alike = settings_copy(&now->settings);
    per_stage_drop(&alike);
    Settings settings = settings_with_gpus(&alike, gpus);
    long batch = (long)now->microbatches * now->plan.replicas[0];
    for (int id = 0; gpus == 1 && id < SETTING_COUNT; id++)
        if (setting_table[id].is_degree)
            setting_forget(&settings, id);
    Mesh mesh = mesh_of(&settings);
    int replicas = mesh_replicas_on(mesh, gpus) / mesh_replica_step(mesh) * mesh_replica_step(mesh);
    if (settings.chunks > 1) {
        setting_give(&settings, SET_SCHEDULE, SCHEDULE_1F1B);
        setting_give(&settings, SET_CHUNKS, 1);
    }
    setting_forget(&settings, SET_STRAIGHT);
    setting_forget(&settings, SET_GLOBAL_BATCH);
    setting_give(&settings, SET_MICROBATCHES, (int)MAX(1, batch / MAX(1, replicas)));
    Plan plan = plan_new(now->plan.layer_count);
    plan_set_replicas(&plan, replicas);
    Trial trial;
    if (replicas && trial_predict(&trial, now->model, &settings, &plan, NULL))
        trials_add(trials, &trial, "%s", name);
    plan_free(&plan);
    settings_free(&alike);
}

bool trial_best_pipeline(Trial *trial, const Request *request)
{
    Request piped = *request;
    piped.needs_pipeline = true;
    piped.watch = NULL;
    return trial_optimize(trial, &piped, NULL);
}

void trials_add_baselines(Trials *trials, const Request *request, const Trial *now)
{
    Trial best;
    bool found = trial_optimize(&best, request, NULL), unsplit = best.ranks == 1;
    if (found)
        trials_add(trials, &best, best.outcome.proven ? "optimum" : "best found");
    if (unsplit && trial_best_pipeline(&best, request))
        trials_add(trials, &best, "best pipeline");
    if (now->settings.gpus > 1)
        add_unsplit(trials, now, now->settings.gpus, "data parallel");
    add_unsplit(trials, now, 1, "one GPU");
}
