#include "optimize/asynchronous.h"

#include "base/alloc.h"
#include "framework/target.h"
#include "optimize/even_out.h"
#include "optimize/lattice_graph.h"
#include "optimize/least_period.h"
#include "optimize/pack.h"
#include "optimize/relist.h"
#include "optimize/slabs.h"

#include <math.h>

enum { MOST_COUNTS = 32768, USUAL_FINENESS = 8 }; /* see list_choices() */
enum {
    FEW_CHOICES = 32,
    COARSE_CUTS = 400,
    MOST_FULL_SLOTS = 128,
    MOST_STALLS = 6,
    LARGE_LATTICE = 20000
};
enum { NEARBY_RATIO = 30 };                        /* times fewer nodes than a large lattice has */
static const double NEARLY = 1e-3, ROUGHLY = 2e-2; /* slacks */

typedef struct {
    Problem *problem;
    Counts choices;
    double slack_bytes; /* INFINITY until memory is seen to matter */
    double floor_ms;    /* no plan is faster */
    Reach reach;
} Bisection;

/* What one bisection looks for, and what it knows. */
typedef struct {
    double slack;  /* the share by which it may miss the best; 0 if it is exact */
    bool is_first; /* the best plan so far is likely to be poor */
    double low_ms; /* nothing beats this */
    Slabs slabs;
} Aim;

static void search_nearby(Bisection *search, int most_nodes);

static bool tries_every_count(const Problem *problem)
{
    return problem->replicas.count || problem->slots <= MOST_COUNTS;
}

/* Counts of replicas, each more than the last by about itself over `fineness`. */
static Counts list_choices(const Problem *problem, int fineness)
{
    Counts choices = {0};
    int step = mesh_replica_step(problem->setup.mesh), most = problem->slots / step;
    if (problem->replicas.count) {
        APPEND(choices.items, choices.count, problem->replicas.items[0]);
        return choices;
    }
    for (int n = 1, gap = 1; n < most; n += gap) {
        APPEND(choices.items, choices.count, n * step);
        gap *= n / gap >= fineness ? 2 : 1;
    }
    APPEND(choices.items, choices.count, MAX(1, most) * step);
    return choices;
}

static PackResult pack_bounded(Problem *problem, Packing packing, const Slabs *slabs, Score *score)
{
    double *most_before_ms = slabs_most_before_ms(slabs, problem, &packing);
    packing.most_before_ms = most_before_ms;
    PackResult result = pack(problem, &packing, score);
    free(most_before_ms);
    return result;
}

/* Memory is left out for as long as the plans that are found fit anyway. */
static PackResult try_period(Bisection *search, Packing packing, const Slabs *slabs,
                             double period_ms, Score *score)
{
    packing.period_ms = period_ms;
    packing.slack_bytes = search->slack_bytes;
    PackResult result = pack_bounded(search->problem, packing, slabs, score);
    if (result != PACK_FOUND || score->shortfall_bytes == 0 || !isinf(search->slack_bytes))
        return result;
    packing.slack_bytes = search->slack_bytes = 0;
    return pack_bounded(search->problem, packing, slabs, score);
}

static double between(double low_ms, double high_ms, bool near_low)
{
    double middle_ms = low_ms + (high_ms - low_ms) / (near_low ? 16 : 2);
    return low_ms > 0 ? fmin(middle_ms, sqrt(low_ms * high_ms)) : middle_ms;
}

/* Returns a period that nothing in this packing beats. A probe just below the best plan ends the
 * search at once if that is the best. The first other try is near the floor, as the best plan
 * mostly is. */
static double bisect(Bisection *search, Packing packing, Aim aim)
{
    /* Small lattices near the best plan save most of the sweeps over a large one. */
    bool large = packing.lattice->complete && packing.lattice->node_count > LARGE_LATTICE &&
                 !search->problem->is_chain;
    double high = problem_target(search->problem);
    for (int round = aim.is_first; aim.low_ms < high * (1 - fmax(aim.slack, 1.5 * TOLERANCE));
         round++) {
        bool due = large ? round % 3 != 2 : round % 3 == 0;
        bool probe = isinf(high) || round == 0 ||
                     (aim.slack == 0 && (due || aim.low_ms > high * (1 - 1e-6)));
        double period_ms = probe ? high * (1 - TOLERANCE) : between(aim.low_ms, high, round == 1);
        Score score;
        PackResult result = try_period(search, packing, &aim.slabs, period_ms, &score);
        if (result == PACK_GAVE_UP || (result == PACK_FOUND && isinf(score.cost)))
            break;
        if (result == PACK_FOUND && large)
            search_nearby(search, packing.lattice->node_count / NEARBY_RATIO);
        if (result == PACK_NONE)
            aim.low_ms = period_ms;
        else
            high = fmin(fmin(score.cost, period_ms), problem_target(search->problem));
    }
    return aim.low_ms;
}

/* Finds a plan that is nearly the best of one order's, for the exact search to start from. */
static void approach(Bisection *search, const Lattice *lattice, Counts choices, double slack)
{
    Packing packing = {.lattice = lattice,
                       .mode = PACK_FEWEST,
                       .slots = search->problem->slots,
                       .choices = choices};
    Aim aim = {.slack = slack,
               .is_first = true,
               .low_ms = search->floor_ms,
               .slabs = slabs_of(lattice, packing.slots, choices)};
    bisect(search, packing, aim);
    free(aim.slabs.items);
}

/* Among plans as fast as the best, looks for one with fewer GPUs. */
static void save_gpus(Bisection *search, const Lattice *lattice)
{
    Problem *problem = search->problem;
    int fewer = mesh_replicas_on(problem->setup.mesh, problem->score.gpus) - 1;
    bool full = !problem->uniform && fewer < MOST_FULL_SLOTS;
    Packing packing = {.lattice = lattice,
                       .mode = full ? PACK_FULL : PACK_FEWEST,
                       .slots = full ? 1 : fewer,
                       .choices = search->choices};
    if (least_period_ms(problem, fewer) > problem_target(problem) * (1 + TOLERANCE))
        return;
    Slabs slabs = slabs_of(lattice, fewer, search->choices);
    Score score;
    while (packing.slots >= 1 && packing.slots <= fewer && isfinite(problem_target(problem)) &&
           try_period(search, packing, &slabs, problem_target(problem) * (1 + TOLERANCE / 4),
                      &score) == PACK_NONE)
        packing.slots++;
    free(slabs.items);
}

/* Returns a period that no plan on this lattice beats. */
static double search_lattice(Bisection *search, const Lattice *lattice)
{
    Problem *problem = search->problem;
    Packing packing = {.lattice = lattice,
                       .mode = PACK_FEWEST,
                       .slots = problem->slots,
                       .choices = search->choices};
    Aim aim = {.slack = problem->uniform ? 0 : NEARLY,
               .low_ms = search->floor_ms,
               .slabs = slabs_of(lattice, problem->slots, search->choices)};
    double bound_ms = bisect(search, packing, aim);
    aim.slack = 0;
    if (!problem->uniform) {
        bool provable = problem->slots <= MOST_FULL_SLOTS;
        bound_ms = provable ? INFINITY : search->floor_ms;
        for (packing.mode = PACK_FULL; provable && packing.slots > 0; packing.slots--)
            bound_ms = fmin(bound_ms, bisect(search, packing, aim));
    }
    free(aim.slabs.items);
    if (lattice->complete && tries_every_count(problem))
        problem->lower_bound_ms = fmax(problem->lower_bound_ms, bound_ms);
    return bound_ms;
}

/* Tries the cuts near the best plan's order, and near other orders, ever more widely. */
static void search_nearby(Bisection *search, int most_nodes)
{
    Problem *problem = search->problem;
    int window = 6, own_window = 0; /* the last around the best plan's own order, */
    double own_ms = 0;              /* and that plan's period */
    for (int round = 0, stalls = 0; stalls < MOST_STALLS && !problem_proven(problem); round++) {
        double before_ms = problem_target(problem);
        if (!problem->best.stage_count || problem_spend(problem, 0))
            return;
        if (round % 2 == 0 && window == own_window && before_ms == own_ms) {
            stalls++; /* it would be the same lattice */
            continue;
        }
        if (round % 2 == 0) {
            own_window = window;
            own_ms = before_ms;
        }
        int *order = round % 2 ? relist_order(&problem->best, problem->setup.model, round)
                               : COPY(problem->best.order, problem->best.layer_count);
        Lattice lattice;
        bool listed = lattice_of_graph(&lattice, problem, order, window, search->reach);
        lattice.complete = false; /* it is one more try, not a proof */
        if (listed)
            search_lattice(search, &lattice);
        bool gained = problem_target(problem) < before_ms * (1 - 1e-5);
        window = !listed                                     ? window * 2 / 3
                 : gained || lattice.node_count > most_nodes ? window
                                                             : window + 2;
        stalls = gained ? 0 : stalls + 1;
        lattice_free(&lattice);
        free(order);
    }
}

/* When nothing fits: the plan that lacks least. */
static void find_least_shortfall(Bisection *search, const Lattice *lattice)
{
    Problem *problem = search->problem;
    Packing packing = {.lattice = lattice,
                       .mode = PACK_FEWEST,
                       .slots = problem->slots,
                       .choices = search->choices,
                       .period_ms = INFINITY};
    double low = 0, high = problem->score.shortfall_bytes;
    for (PackResult result = PACK_NONE;
         result != PACK_GAVE_UP && isfinite(high) && low < high * 0.999 && high > 1;) {
        Score score;
        packing.slack_bytes = (low + high) / 2;
        result = pack(problem, &packing, &score);
        if (result == PACK_FOUND)
            high = fmin(score.shortfall_bytes, packing.slack_bytes);
        else
            low = packing.slack_bytes;
    }
}

/* Over some of the listed order's cuts, with ever more counts of replicas. */
static void search_coarsely(Bisection *search)
{
    Problem *problem = search->problem;
    Lattice coarse;
    lattice_of_order(&coarse, problem, problem->base.order, COARSE_CUTS);
    for (int fineness = 2; fineness <= USUAL_FINENESS; fineness *= 2) {
        Counts few = list_choices(problem, fineness);
        approach(search, &coarse, few, NEARLY);
        free(few.items);
        search->floor_ms = fmax(search->floor_ms, least_synced_period_ms(problem));
    }
    problem->lower_bound_ms = fmax(problem->lower_bound_ms, search->floor_ms);
    lattice_free(&coarse);
}

/* Sweeps are slow where both a stage's number and its GPUs matter, so a few cuts give a first plan.
 */
static void sketch_plan(Bisection *search)
{
    enum { FEW_CUTS = 24, CUTS_PER_RANK = 3 };
    Problem *problem = search->problem;
    int cuts = MAX(FEW_CUTS, CUTS_PER_RANK * problem->ranks);
    if (problem->uniform || !problem->ranks || problem->base.layer_count < 2 * cuts)
        return;
    Lattice few;
    lattice_of_order(&few, problem, problem->base.order, cuts);
    approach(search, &few, search->choices, ROUGHLY);
    lattice_free(&few);
}

static void search_cuts(Bisection *search)
{
    Problem *problem = search->problem;
    Lattice listed, all = {0};
    if (search->choices.count <= FEW_CHOICES)
        sketch_plan(search);
    if (problem->base.layer_count > 2 * COARSE_CUTS || search->choices.count > FEW_CHOICES)
        search_coarsely(search);
    lattice_of_order(&listed, problem, problem->base.order, MAX_LAYERS + 1);
    bool goes_further = !problem->is_chain && !problem->request->quick;
    if (goes_further)
        approach(search, &listed, search->choices, ROUGHLY);
    else
        search_lattice(search, &listed);
    if (goes_further && !problem_spend(problem, 0)) {
        bool listable = lattice_of_all(&all, problem, search->reach);
        if (!listable || all.node_count > LARGE_LATTICE)
            search_nearby(search, listable ? all.node_count / NEARBY_RATIO : LARGE_LATTICE);
        if (listable)
            search_lattice(search, &all);
    }
    problem->none_fits = isinf(problem->lower_bound_ms);
    problem_allow(problem, FINISH_SHARE);
    if (isinf(problem_target(problem)))
        find_least_shortfall(search, &listed);
    else
        save_gpus(search, all.node_count ? &all : &listed);
    lattice_free(&listed);
    lattice_free(&all);
}

/* For a framework that takes one replica count: each count is a problem of its own. */
static void search_each_count(Bisection *search)
{
    Problem *problem = search->problem;
    Counts all = search->choices;
    double least_ms = INFINITY;
    for (int c = 0; c < all.count; c++) {
        search->choices = problem->replicas = (Counts){&all.items[c], 1};
        problem->lower_bound_ms = search->floor_ms;
        problem_allow(problem, SEARCH_SHARE);
        if (!problem_spend(problem, 0))
            search_cuts(search);
        least_ms = fmin(least_ms, problem->lower_bound_ms);
    }
    problem->replicas = (Counts){0};
    problem->lower_bound_ms = least_ms;
    problem->none_fits = isinf(least_ms);
    search->choices = all;
}

void solve_asynchronous(Problem *problem)
{
    Bisection search = {
        .problem = problem,
        .choices = list_choices(problem, tries_every_count(problem) ? MOST_COUNTS : USUAL_FINENESS),
        .slack_bytes = INFINITY,
        .floor_ms = least_period_ms(problem, problem->slots),
        .reach = {.lean = problem->uniform && !problem->ranks, .share = 1}};
    problem->lower_bound_ms = search.floor_ms;
    Plan plain = plan_copy(&problem->base);
    plan_set_even(&plain, problem->setup.model, 1);
    plan_set_replicas(&plain, search.choices.items[search.choices.count - 1]);
    problem_offer(problem, &plain);
    plan_free(&plain);

    if (target_needs_model_order(problem->setup.settings.target) && !problem->replicas.count)
        search_each_count(&search);
    else
        search_cuts(&search);
    if (isfinite(problem_target(problem)))
        even_out_stages(problem);
    free(search.choices.items);
}
