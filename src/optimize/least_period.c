#include "optimize/least_period.h"

#include "base/alloc.h"

#include <math.h>

double least_period_ms(const Problem *problem, int slots)
{
    int widest = problem->replicas.count ? 1 : slots - MAX(0, problem->ranks - 1);
    for (int i = 0; i < problem->replicas.count; i++)
        widest = MAX(widest, problem->replicas.items[i]);
    return fmax(problem->work_ms / MAX(1, slots), problem->dearest_ms / MAX(1, widest));
}

/* Of the layers that take at least that long, and have dense weights to train that no other has. */
static Load heavy_load(const Setup *setup, double least_ms)
{
    const Model *model = setup->model;
    bool *tied = NEW(bool, model->layer_count);
    for (const Tie *tie = model->ties; tie < model->ties + model->tie_count; tie++)
        for (int i = 0; i < tie->layer_count; i++)
            tied[tie->layers[i]] = true;
    Load sum = {0};
    for (int i = 0; i < model->layer_count; i++) {
        const Load *load = setup_least_load(setup, i);
        if (!tied[i] && load_ms(load) >= least_ms &&
            load->trained_parameters > load->expert_parameters)
            load_add(&sum, load);
    }
    free(tied);
    return sum;
}

/* Of plans in which each of the heavy layers has at least that many replicas. The latency of a ring
 * grows with its members, so no replica takes any of that off the period. */
static double bound_with(const Problem *problem, int replicas, const Load *heavy)
{
    const Setup *setup = &problem->setup;
    Placement placement = placement_at(setup, 0, 0, replicas);
    for (int expert = 0; expert < 2; expert++) {
        GroupShape sharers = mesh_sharers(setup->mesh, replicas, expert);
        placement.sharers[expert] =
            network_least_all_reduce(setup->hardware.clusters, sharers.gpus, sharers.stride);
    }
    double latency_ms =
        stage_period_ms(setup, &placement, &(Load){.trained_parameters = 1e-30}, 0, 1);
    double all_ms = stage_period_ms(setup, &placement, heavy, 0, 1);
    return latency_ms + (all_ms - latency_ms) * replicas / problem->slots;
}

double least_synced_period_ms(const Problem *problem)
{
    const Setup *setup = &problem->setup;
    double best_ms = problem_target(problem), bound_ms = 0;
    if (setup->hardware.cluster_count > 1 || setup->mesh.shard_group || isinf(best_ms))
        return 0;
    for (long replicas = 2L * mesh_replica_step(setup->mesh); replicas <= problem->slots;
         replicas *= 4) {
        Load heavy = heavy_load(setup, replicas * best_ms);
        if (!(heavy.trained_parameters > 0))
            break;
        bound_ms = fmax(bound_ms, bound_with(problem, (int)replicas, &heavy));
    }
    return fmin(bound_ms, best_ms);
}
