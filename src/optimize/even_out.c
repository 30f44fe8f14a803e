#include "optimize/even_out.h"

#include "optimize/chain.h"

#include <math.h>

typedef struct {
    const Problem *problem;
    const PrefixSums *sums;
    const Prediction *prediction; /* gives the placements */
} Balance;

static double send_ms(const Balance *balance, int stage, int position)
{
    const Setup *setup = &balance->problem->setup;
    const RankPrediction *ranks = balance->prediction->ranks;
    if (stage < 0 || stage + 1 == balance->prediction->stage_count)
        return 0;
    Link link =
        network_link(&setup->cluster, ranks[stage].placement.gpus, ranks[stage + 1].placement.gpus);
    return stage_send_ms(setup, link, balance->sums->cut_bytes[position]);
}

static double period_of_stage(const void *context, int stage, int first, int end)
{
    const Balance *balance = context;
    const Setup *setup = &balance->problem->setup;
    const Placement *placement = &balance->prediction->ranks[stage].placement;
    const double *cut_bytes = balance->sums->cut_bytes;
    Load load = prefix_sums_load(balance->sums, first, end);
    Memory memory = memory_of_stage(setup, &load, cut_bytes[first], cut_bytes[end],
                                    balance->prediction->stages[stage].in_flight,
                                    placement->replicas, placement->capacity_bytes);
    if (memory.total > memory.capacity)
        return INFINITY;
    double out_ms = send_ms(balance, stage, end),
           links_ms = out_ms + send_ms(balance, stage - 1, first);
    int next_replicas = out_ms > 0 ? balance->prediction->ranks[stage + 1].placement.replicas : 1;
    return fmax(stage_period_ms(setup, placement, &load, links_ms, 1),
                boundary_period_ms(out_ms, placement->replicas, next_replicas));
}

void even_out_stages(Problem *problem)
{
    Plan plan = plan_copy(&problem->best);
    double limit_ms = problem_score(problem, &plan).cost * (1 + TOLERANCE / 4);
    Places places = problem_places(problem, plan.order, plan.layer_count);
    Balance balance = {problem, &problem->predictor.sums, &problem->prediction};
    Cutter cutter = {problem,         balance.sums, &places,
                     period_of_stage, &balance,     limit_ms / problem->fastest};
    chain_balance(&cutter, limit_ms, &plan);
    problem_offer(problem, &plan);
    places_free(&places);
    plan_free(&plan);
}
