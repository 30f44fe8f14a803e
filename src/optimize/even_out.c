#include "optimize/even_out.h"

#include "optimize/chain.h"

#include <math.h>

typedef struct {
    const Problem *problem;
    const PrefixSums *sums;
    const Prediction *prediction; /* gives the placements */
} Balance;

static Transfer transfer_after(const Balance *balance, int stage, int position)
{
    const Setup *setup = &balance->problem->setup;
    const RankPrediction *ranks = balance->prediction->ranks;
    if (stage < 0 || stage + 1 == balance->prediction->stage_count)
        return (Transfer){0};
    Link link =
        hardware_cut_link(&setup->hardware, stage + 1, placement_gpus(&ranks[stage].placement),
                          placement_gpus(&ranks[stage + 1].placement));
    return stage_transfer(setup, link, balance->sums->cuts[position]);
}

static double period_of_stage(const void *context, int stage, int first, int end)
{
    const Balance *balance = context;
    const Setup *setup = &balance->problem->setup;
    const Placement *placement = &balance->prediction->ranks[stage].placement;
    const Traffic *cuts = balance->sums->cuts;
    Load load =
        prefix_sums_load(balance->sums, placement_pricing(setup, placement, stage), first, end);
    Memory memory = memory_of_stage(setup, &load, cuts[first].bytes, cuts[end].bytes,
                                    balance->prediction->stages[stage].in_flight,
                                    placement->replicas, placement->capacity_bytes);
    if (memory.total > memory.budget)
        return INFINITY;
    Transfer out = transfer_after(balance, stage, end);
    double links_ms = transfer_ms(out) + transfer_ms(transfer_after(balance, stage - 1, first));
    int next_replicas =
        out.send_ms > 0 ? balance->prediction->ranks[stage + 1].placement.replicas : 1;
    return fmax(stage_period_ms(setup, placement, &load, links_ms, 1),
                boundary_period_ms(out, placement->replicas, next_replicas));
}

void even_out_stages(Problem *problem)
{
    Plan plan = plan_copy(&problem->best);
    double limit_ms = problem_score(problem, &plan).cost * (1 + TOLERANCE / 4);
    Places places = problem_places(problem, plan.order, plan.layer_count);
    Balance balance = {problem, &problem->predictor.sums, &problem->prediction};
    Cutter cutter = {.problem = problem,
                     .sums = balance.sums,
                     .places = &places,
                     .score = period_of_stage,
                     .context = &balance,
                     .most_ms = limit_ms};
    chain_balance(&cutter, limit_ms, &plan);
    problem_offer(problem, &plan);
    places_free(&places);
    plan_free(&plan);
}
