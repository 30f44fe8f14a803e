#include "optimize/anneal.h"

#include "optimize/lattice.h"
#include "optimize/places.h"
#include "optimize/relist.h"

#include <math.h>
#include <string.h>

/* The share by which a move may be worse, on average, at first and at last. */
static const double HOTTEST = 0.02, COLDEST = 0.0005;

typedef struct {
    Problem *problem;
    Plan plan;
    Places places;
    int *at, *tried; /* by cut: its place */
    double *rank_ms;
    double cost;
    uint64_t seed;
} Annealer;

static int draw(Annealer *annealer, int count)
{
    annealer->seed = scramble(annealer->seed);
    return (int)(annealer->seed % count);
}

/* Mostly a few places, and now and then as many as a stage has. */
static int draw_distance(Annealer *annealer)
{
    int usual = annealer->places.count / annealer->plan.stage_count + 1;
    int reach = 1 + draw(annealer, 1 + draw(annealer, 2 * usual));
    return (1 + draw(annealer, reach)) * (draw(annealer, 2) ? 1 : -1);
}

/* Moves some cuts in a row, and pushes those in their way. */
static void shift(int *at, int count, int first, int last, int by)
{
    for (int c = first; c <= last; c++)
        at[c] += by;
    for (int c = last + 1; c < count; c++)
        at[c] = MAX(at[c], at[c - 1] + 1);
    for (int c = first - 1; c > 0; c--)
        at[c] = MIN(at[c], at[c + 1] - 1);
}

/* Takes a cut out, and puts it in somewhere else. */
static void relocate(int *at, int count, int cut, int place)
{
    at[cut] = place;
    for (; cut + 1 < count && at[cut] > at[cut + 1]; cut++) {
        at[cut] = at[cut + 1];
        at[cut + 1] = place;
    }
    for (; cut > 1 && at[cut] < at[cut - 1]; cut--) {
        at[cut] = at[cut - 1];
        at[cut - 1] = place;
    }
}

/* A rank's load stays if one of its chunks gives what another takes. */
static void draw_move(Annealer *annealer)
{
    int count = annealer->plan.stage_count, *at = annealer->tried;
    int ranks = count / annealer->problem->setup.settings.chunks;
    int cut = 1 + draw(annealer, count - 1), other = 1 + draw(annealer, count - 1),
        by = draw_distance(annealer);
    int kind = draw(annealer, 10);
    memcpy(at, annealer->at, (count + 1) * sizeof *at);
    if (kind < 2) {
        relocate(at, count, cut, 1 + draw(annealer, annealer->places.count - 2));
        return;
    }
    int last = kind < 5 ? MAX(cut, other) : kind < 6 ? MIN(cut + 1, count - 1) : cut;
    shift(at, count, kind < 5 ? MIN(cut, other) : cut, last, by);
    bool v_shaped = annealer->problem->setup.schedule->v_shaped;
    int twin = v_shaped ? count - cut : (cut + ranks) % count;
    if (kind >= 8 && twin && twin != cut)
        shift(at, count, twin, twin, (v_shaped ? by : -by) + draw(annealer, 3) - 1);
}

static bool take_places(Annealer *annealer)
{
    const int *at = annealer->tried;
    int count = annealer->plan.stage_count;
    for (int c = 0; c < count; c++)
        if (at[c + 1] <= at[c] || at[c + 1] > annealer->places.reach[at[c]])
            return false;
    for (int c = 1; c < count; c++)
        annealer->plan.first[c] = annealer->places.positions[at[c]];
    return memcmp(at, annealer->at, count * sizeof *at) != 0;
}

/* Its busiest rank alone, which spares most bad moves their simulation. */
static double least_step_ms(const Annealer *annealer)
{
    const Predictor *predictor = &annealer->problem->predictor;
    const Load *before = predictor->sums.least_before;
    const int *first = annealer->plan.first;
    Shape shape = predictor->timetable.shape;
    double most_ms = 0;
    for (int r = 0; r < shape.ranks; r++)
        annealer->rank_ms[r] = before[first[r]].forward_ms;
    for (int s = 0; s < annealer->plan.stage_count; s++) {
        double *ms = &annealer->rank_ms[predictor->timetable.rank_of[s]];
        *ms += shape.microbatches * (load_ms(&before[first[s + 1]]) - load_ms(&before[first[s]]));
        most_ms = MAX(most_ms, *ms);
    }
    return most_ms;
}

/* It is kept if it is within a random share of the last, which is `heat` on average. Returns the
 * work done. */
static long try_move(Annealer *annealer, double heat)
{
    Problem *problem = annealer->problem;
    long work = annealer->plan.stage_count / 2;
    double allowed =
        annealer->cost * (1 - heat * log((1 + draw(annealer, 1 << 20)) / (double)(1 << 20)));
    draw_move(annealer);
    if (!take_places(annealer) || least_step_ms(annealer) > allowed)
        return work;
    Score score = problem_offer(problem, &annealer->plan);
    if (score.shortfall_bytes == 0 && score.cost <= allowed) {
        annealer->cost = score.cost;
        memcpy(annealer->at, annealer->tried, annealer->plan.stage_count * sizeof(int));
    }
    return 12 * work + problem->predictor.timetable.actions.count / 4;
}

void pipeline_anneal(Problem *problem, int round, double work)
{
    Annealer annealer = {.problem = problem, .plan = plan_copy(&problem->best), .seed = round};
    Plan *plan = &annealer.plan;
    int count = plan->stage_count;
    if (round && !problem->is_chain && !problem->pin_count)
        relist_plan(plan, problem->setup.model, round);
    annealer.places = problem_places(problem, plan->order, plan->layer_count);
    annealer.at = NEW(int, count + 1);
    annealer.tried = NEW(int, count + 1);
    annealer.rank_ms = NEW(double, count);
    for (int c = 0; c <= count; c++)
        annealer.at[c] = places_find(&annealer.places, plan->first[c]);
    annealer.cost = problem_score(problem, plan).cost;
    double hottest = round % 2 ? HOTTEST / 8 : HOTTEST;
    for (double done = 0; count > 1 && done < work && !problem_spend(problem, count / 2);)
        done += (double)try_move(&annealer, hottest * pow(COLDEST / hottest, done / work));
    free(annealer.at);
    free(annealer.tried);
    free(annealer.rank_ms);
    places_free(&annealer.places);
    plan_free(plan);
}
