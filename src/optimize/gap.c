#include "optimize/gap.h"

#include "optimize/anneal.h"
#include "optimize/boxes.h"
#include "optimize/branch.h"
#include "optimize/lattice_graph.h"

#include <math.h>

/* More cuts than this start in boxes. */
enum { MOST_POINTS = 4000 };
/* Branch and bound can use far fewer of a graph's cuts than a sweep can. */
static const double LISTED_SHARE = 0.05;
/* Of annealing's usual work, beside an allotment, which finds good plans by itself. */
static const double ALLOTTED_SHARE = 0.2;

/* Stage by stage, which knows all of memory, and of unlike GPUs. */
static void exhaust_contenders(Contenders *all, const Lattice *lattice, double work)
{
    Problem *problem = all->problem;
    for (int i = 0; i < all->count && work > 0 && !problem_spend(problem, 1); i++) {
        Contender *contender = &all->items[i];
        Pipeline pipeline;
        if (!contender_may_win(all->problem, contender) || contender->allotment.applies ||
            !pipeline_build(&pipeline, problem, contender->ranks, contender->replicas))
            continue;
        if (pipeline.simulated && pipeline_exhaust(&pipeline, lattice, &work) &&
            (lattice->complete || pipeline.stage_count == 1))
            contender->bound = fmax(contender->bound, problem_target(problem));
        contenders_gather_bound(all);
        pipeline_free(&pipeline);
    }
}

/* The portions are listed anew once there is a plan to beat, as they are then far fewer. */
static void allot_any_fit(Contenders *all)
{
    const double turn = 1e4;
    Problem *problem = all->problem;
    for (Contender *own = all->items; own < all->items + all->count; own++) {
        Pipeline pipeline;
        if (isfinite(problem_target(problem)) || problem_spend(problem, 1) ||
            !contender_may_win(problem, own) ||
            !pipeline_build(&pipeline, problem, own->ranks, own->replicas))
            continue;
        bool applies = pipeline.simulated && pipeline.shape.chunks > 1 &&
                       allotment_begin(&own->allotment, &pipeline);
        while (applies && isinf(problem_target(problem)) && contender_may_win(problem, own) &&
               !problem_spend(problem, 1))
            own->bound = allotment_go_on(&own->allotment, &pipeline, own->bound, turn);
        allotment_free(&own->allotment);
        pipeline_free(&pipeline);
    }
    contenders_gather_bound(all);
}

/* In the listed order first, then among the cuts near the best plan's, and then among all. */
void gap_find_any_fit(Contenders *all)
{
    static const int windows[] = {1, 6, 12, 0};
    const double work = 1e6;
    const Reach reach = {.share = 1};
    Problem *problem = all->problem;
    allot_any_fit(all);
    for (int w = problem->is_chain ? COUNT_OF(windows) - 1 : 0;
         w < COUNT_OF(windows) && isinf(problem_target(problem)) && contenders_are_open(all); w++) {
        const Plan *around = problem->best.stage_count ? &problem->best : &problem->base;
        Lattice lattice;
        if (windows[w] ? !lattice_of_graph(&lattice, problem, around->order, windows[w], reach)
                       : !lattice_of_all(&lattice, problem, reach))
            return;
        for (int round = 0; round < (windows[w] ? 2 : INT_MAX) && isinf(problem_target(problem)) &&
                            contenders_are_open(all);
             round++)
            exhaust_contenders(all, &lattice, work * pow(4, round));
        lattice_free(&lattice);
    }
}

static void raise_bound(Contenders *all, Contender *contender, const CutPoints *points, double work)
{
    Problem *problem = all->problem;
    Pipeline pipeline;
    if (!pipeline_build(&pipeline, problem, contender->ranks, contender->replicas)) {
        contender->bound = INFINITY;
        return;
    }
    if (pipeline.stage_count == 1) {
        int *stages = NEW(int, problem->base.layer_count);
        problem_offer_stages(problem, stages, &contender->replicas, 1);
        free(stages);
        contender->bound = INFINITY;
    } else if (pipeline.simulated && pipeline.stage_count <= MOST_REFUTED_STAGES) {
        contender->bound =
            allotment_begin(&contender->allotment, &pipeline)
                ? allotment_go_on(&contender->allotment, &pipeline, contender->bound, work)
                : pipeline_refute(&pipeline, points, &contender->refutation, contender->bound,
                                  work);
    }
    pipeline_free(&pipeline);
    if (contender_may_win(all->problem, contender))
        return;
    allotment_free(&contender->allotment);
    refutation_free(&contender->refutation);
}

/* In a few turns, each for the lowest. One that settles a contender is not counted. */
static void raise_bounds(Contenders *all, const CutPoints *points, double work)
{
    enum { TURNS = 4 };
    for (int turn = 0; turn < TURNS && !problem_spend(all->problem, all->count);) {
        Contender *lowest = NULL;
        for (Contender *own = all->items; own < all->items + all->count; own++)
            if (contender_may_win(all->problem, own) &&
                (!lowest || contenders_compare_bounds(own, lowest) < 0))
                lowest = own;
        if (!lowest)
            break;
        raise_bound(all, lowest, points, work / TURNS);
        turn += contender_may_win(all->problem, lowest);
    }
    contenders_gather_bound(all);
}

static bool boxes_are_spent(const Contenders *all)
{
    for (const Contender *own = all->items; own < all->items + all->count; own++)
        if (contender_may_win(all->problem, own) && own->refutation.stuck)
            return true;
    return false;
}

/* Gives each cut its own point. The bounds stay. */
static void open_boxes(Contenders *all, CutPoints *points, const Lattice *lattice)
{
    for (int i = 0; i < all->count; i++)
        refutation_free(&all->items[i].refutation);
    cut_points_list(points, lattice);
}

/* That of the best plan, if it may yet have a better one. */
static Contender *open_leader(const Contenders *all)
{
    const Problem *problem = all->problem;
    for (Contender *own = all->items; own < all->items + all->count; own++)
        if (own->ranks * problem->setup.settings.chunks == problem->best.stage_count &&
            own->replicas == problem->best.replicas[0] && contender_may_win(problem, own))
            return own;
    return NULL;
}

/* Hands over where the bounds have led, if a better plan may lie there. */
static int *take_lead(const Problem *problem, Refutation *refutation)
{
    int *lead = refutation->lead;
    if (refutation->lead_ms >= problem_target(problem) || problem->pin_count ||
        problem->has_forbidden)
        return NULL;
    refutation->lead = NULL;
    return lead;
}

static void improve_best(Contenders *all, const CutPoints *points, int round, double work)
{
    Problem *problem = all->problem;
    Contender *leader = open_leader(all);
    Pipeline pipeline;
    if (!leader || problem->best.stage_count == 1 ||
        !pipeline_build(&pipeline, problem, leader->ranks, leader->replicas))
        return;
    int *lead = round % 2 ? NULL : take_lead(problem, &leader->refutation);
    if (pipeline.simulated)
        pipeline_anneal(&pipeline, points, lead, round,
                        leader->allotment.applies ? ALLOTTED_SHARE * work : work);
    free(lead);
    pipeline_free(&pipeline);
}

/* `lattice` is NULL if the cuts could not be listed. */
static CutPoints first_points(Problem *problem, const Lattice *lattice)
{
    CutPoints points = cut_points_new(problem);
    bool few = lattice && lattice->node_count <= MOST_POINTS;
    if (few || (lattice && problem->is_chain))
        cut_points_list(&points, lattice);
    if (!few && points.lattice)
        boxes_of_chain(&points);
    else if (!few)
        boxes_of_graph(&points, problem);
    return points;
}

/* Better plans and higher bounds by turns, with more work for each in every round. */
void gap_close(Contenders *all)
{
    const double first_work = 2e5, growth = 1.3;
    Problem *problem = all->problem;
    Lattice lattice;
    bool listed = lattice_of_all(&lattice, problem, (Reach){.share = LISTED_SHARE});
    CutPoints points = first_points(problem, listed ? &lattice : NULL);
    for (int round = 0; contenders_are_open(all); round++) {
        double work = first_work * pow(growth, round);
        improve_best(all, &points, round, work);
        raise_bounds(all, &points, 2 * work);
        if (listed)
            exhaust_contenders(all, &lattice, work / 4);
        if (listed && !points.lattice && boxes_are_spent(all))
            open_boxes(all, &points, &lattice);
    }
    cut_points_free(&points);
    if (listed)
        lattice_free(&lattice);
}
