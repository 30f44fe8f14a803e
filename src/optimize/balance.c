/* Evens out the stages of the best asynchronous plan, at no cost in period. */
#include "optimize/chain.h"

#include <math.h>

typedef struct {
    const Problem *problem;
    const Tally *tally;
    const Prediction *prediction; /* gives the seats */
} Balance;

static double send_ms(const Balance *balance, int stage, int position)
{
    const Setup *setup = &balance->problem->setup;
    const RankPrediction *ranks = balance->prediction->ranks;
    if (stage < 0 || stage + 1 == balance->prediction->stage_count)
        return 0;
    Link link = network_link(&setup->cluster, ranks[stage].seat.gpus, ranks[stage + 1].seat.gpus);
    return stage_send_ms(setup, link, balance->tally->cut_bytes[position]);
}

static double period_of_stage(const void *context, int stage, int first, int end)
{
    const Balance *balance = context;
    const Setup *setup = &balance->problem->setup;
    const Seat *seat = &balance->prediction->ranks[stage].seat;
    const double *cut_bytes = balance->tally->cut_bytes;
    Load load = tally_load(balance->tally, first, end);
    Memory memory = memory_of_stage(setup, &load, cut_bytes[first], cut_bytes[end],
                                    balance->prediction->stages[stage].in_flight, seat->replicas,
                                    seat->capacity_bytes);
    if (memory.total > memory.capacity)
        return INFINITY;
    double out_ms = send_ms(balance, stage, end),
           links_ms = out_ms + send_ms(balance, stage - 1, first);
    int next_replicas = out_ms > 0 ? balance->prediction->ranks[stage + 1].seat.replicas : 1;
    return fmax(stage_period_ms(setup, seat, &load, links_ms, 1),
                boundary_period_ms(out_ms, seat->replicas, next_replicas));
}

void balance_asynchronous(Problem *problem)
{
    Plan plan = plan_copy(&problem->best);
    double limit_ms = problem_score(problem, &plan).cost * (1 + TOLERANCE / 4);
    Places places = problem_places(problem, plan.order, plan.layer_count);
    Balance balance = {problem, &problem->predictor.tally, &problem->prediction};
    Cutter cutter = {problem,         balance.tally, &places,
                     period_of_stage, &balance,      limit_ms / problem->fastest};
    chain_balance(&cutter, limit_ms, &plan);
    problem_offer(problem, &plan);
    places_free(&places);
    plan_free(&plan);
}
