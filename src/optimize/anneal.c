#include "optimize/anneal.h"

#include "optimize/moves.h"
#include "optimize/paths.h"
#include "optimize/relist.h"

#include <math.h>
#include <string.h>

enum { KEPT_PATHS = 24, LISTINGS = 6 };
/* The share by which a move may be worse, on average, at first and at last. A run that should stay
 * near its start begins warm. */
static const double HOT = 0.03, WARM = 0.004, COLD = 0.0001;
/* Paths stand for a prediction while they agree with it to within this share. */
static const double AGREEMENT = 0.003;

typedef struct {
    Slopes *slopes;
    double ms; /* with the cuts where they are */
} KeptPath;

typedef struct {
    Problem *problem;
    const CutPoints *model; /* its layers, and the items of a lead */
    Paths paths;
    Mover mover;
    Plan plan;
    Places places;
    CutPoint *points; /* by place */
    int *at, *tried;  /* by cut: its place */
    int *moved, moved_count;
    CutPoint *changes; /* of each cut that moved */
    Slopes *position, *room;
    KeptPath kept[KEPT_PATHS]; /* that have ruled out moves, the latest first */
    double cost, least_cost;
    bool trusts_paths;
    long work;
} Annealer;

static void place_cuts(Annealer *annealer, const int *at)
{
    for (int c = 1; c < annealer->plan.stage_count; c++) {
        annealer->plan.first[c] = annealer->places.positions[at[c]];
        memcpy(annealer->position[c].by, annealer->points[at[c]].at, sizeof(Slopes));
    }
}

/* The stages keep their layers, so all the paths keep their lengths. */
static void take_listing(Annealer *annealer)
{
    Problem *problem = annealer->problem;
    Plan *plan = &annealer->plan;
    Traffic *cuts = prefix_sums_cuts(&problem->setup, plan);
    places_free(&annealer->places);
    annealer->places = problem_places(problem, plan->order, plan->layer_count);
    CutPoint point = {.node = 0};
    for (int i = 0; i < annealer->places.count; i++) {
        while (point.most < annealer->places.positions[i])
            cut_point_add(&point, annealer->model, plan->order[point.most]);
        cut_point_set_traffic(&point, cuts[point.most]);
        annealer->points[i] = point;
    }
    for (int c = 0; c <= plan->stage_count; c++)
        annealer->at[c] = places_find(&annealer->places, plan->first[c]);
    free(cuts);
    annealer->work += 3L * plan->layer_count;
}

static void relist(Annealer *annealer)
{
    place_cuts(annealer, annealer->at);
    relist_plan(&annealer->plan, annealer->problem->setup.model,
                mover_draw(&annealer->mover, INT_MAX));
    take_listing(annealer);
}

static void note_changes(Annealer *annealer)
{
    annealer->moved_count = 0;
    for (int c = 1; c < annealer->plan.stage_count; c++) {
        if (annealer->tried[c] == annealer->at[c])
            continue;
        CutPoint *change = &annealer->changes[annealer->moved_count];
        memcpy(change->at, annealer->points[annealer->tried[c]].at, sizeof change->at);
        add_multiple(change->at, annealer->points[annealer->at[c]].at, -1, AXIS_COUNT);
        annealer->moved[annealer->moved_count++] = c;
    }
}

static double growth_ms(const Annealer *annealer, const KeptPath *path)
{
    double ms = 0;
    for (int i = 0; i < annealer->moved_count; i++)
        ms += slopes_at(&path->slopes[annealer->moved[i]], &annealer->changes[i]);
    return ms;
}

static void bring_forward(Annealer *annealer, int index)
{
    KeptPath path = annealer->kept[index];
    memmove(annealer->kept + 1, annealer->kept, index * sizeof path);
    annealer->kept[0] = path;
}

/* Which spares most bad moves their simulation. */
static bool is_ruled_out(Annealer *annealer, double allowed_ms)
{
    for (int i = 0; i < KEPT_PATHS; i++) {
        annealer->work += (annealer->moved_count + 7) / 8;
        if (annealer->kept[i].ms + growth_ms(annealer, &annealer->kept[i]) > allowed_ms) {
            bring_forward(annealer, i);
            return true;
        }
    }
    return false;
}

/* Of the tried cuts. It is kept if it rules them out. */
static double longest_path_ms(Annealer *annealer, double allowed_ms)
{
    KeptPath *last = &annealer->kept[KEPT_PATHS - 1];
    place_cuts(annealer, annealer->tried);
    double ms = paths_step_ms(&annealer->paths, annealer->position);
    annealer->work += annealer->paths.finder.timetable->actions.count / 5;
    if (ms > allowed_ms) {
        paths_longest(&annealer->paths, annealer->position, last->slopes);
        last->ms = ms - growth_ms(annealer, last);
        bring_forward(annealer, KEPT_PATHS - 1);
    }
    return ms;
}

/* Within its stages the plan gets the usual order, which decides what they recompute. */
static Score offer(Problem *problem, const Plan *plan)
{
    if (problem->is_chain)
        return problem_offer(problem, plan);
    int *stages = plan_stages(plan);
    Score score = problem_offer_stages(problem, stages, plan->replicas, plan->stage_count);
    free(stages);
    return score;
}

/* Of the plan, whose longest path is that long; INFINITY if it does not fit. */
static double predicted_cost(Annealer *annealer, double path_ms)
{
    Score score = offer(annealer->problem, &annealer->plan);
    double cost = score.shortfall_bytes == 0 ? score.cost : INFINITY;
    annealer->work +=
        6L * annealer->plan.stage_count + annealer->paths.finder.timetable->actions.count / 4;
    annealer->trusts_paths &= fabs(cost - path_ms) <= AGREEMENT * path_ms;
    return annealer->trusts_paths ? path_ms : cost;
}

static void take_cuts(Annealer *annealer)
{
    for (int i = 0; i < KEPT_PATHS; i++)
        annealer->kept[i].ms = -INFINITY;
    place_cuts(annealer, annealer->at);
    annealer->cost = predicted_cost(annealer, paths_step_ms(&annealer->paths, annealer->position));
    annealer->least_cost = fmin(annealer->least_cost, annealer->cost);
}

static void start_from_best(Annealer *annealer)
{
    plan_free(&annealer->plan);
    annealer->plan = plan_copy(&annealer->problem->best);
    annealer->least_cost = INFINITY;
    take_listing(annealer);
    take_cuts(annealer);
}

/* It is kept if it is within a random share of the last, which is `heat` on average. */
static void try_move(Annealer *annealer, double heat)
{
    enum { GRAIN = 1 << 20 };
    int count = annealer->plan.stage_count;
    annealer->work += 2 + count / 8;
    if (!mover_move(&annealer->mover, &annealer->places, annealer->points, annealer->at,
                    annealer->tried))
        return;
    note_changes(annealer);
    double luck = -log((1 + mover_draw(&annealer->mover, GRAIN)) / (double)GRAIN);
    double allowed = annealer->cost * (1 + heat * luck);
    if (!annealer->moved_count || is_ruled_out(annealer, allowed))
        return;
    bool trusted = annealer->trusts_paths;
    double cost = longest_path_ms(annealer, allowed);
    if (cost <= allowed && (!trusted || cost < annealer->least_cost * (1 - TOLERANCE)))
        cost = predicted_cost(annealer, cost);
    if (trusted && !annealer->trusts_paths) {
        start_from_best(annealer);
    } else if (cost <= allowed) {
        for (int i = 0; i < KEPT_PATHS; i++)
            annealer->kept[i].ms += growth_ms(annealer, &annealer->kept[i]);
        memcpy(annealer->at, annealer->tried, count * sizeof(int));
        annealer->cost = cost;
        annealer->least_cost = fmin(annealer->least_cost, cost);
    }
}

/* How far a place is from where a cut is wanted, in ms of work and of traffic. */
static double distance_ms(const Annealer *annealer, int cut, int place, const CutPoint *wanted)
{
    const CutPoint *point = &annealer->points[place];
    double ms = fabs(point->at[AXIS_WORK] - wanted->at[AXIS_WORK]) +
                annealer->paths.links[cut - 1].ms_per_byte *
                    fmax(0, point->at[AXIS_SENT] - wanted->at[AXIS_SENT]);
    for (uint64_t unlike = (point->heavy ^ wanted->heavy) & ~annealer->model->untold; unlike;
         unlike &= unlike - 1)
        ms += annealer->model->heavy[__builtin_ctzll(unlike)].ms;
    return ms;
}

/* Returns its distance. The later cuts must be at the end. */
static double find_nearest(const Annealer *annealer, int cut, const CutPoint *wanted, int *nearest)
{
    double least_ms = INFINITY;
    for (int place = annealer->at[cut]; place > annealer->at[cut - 1]; place--) {
        double ms = distance_ms(annealer, cut, place, wanted);
        if (ms <= least_ms) {
            least_ms = ms;
            *nearest = place;
        }
    }
    return least_ms;
}

/* Puts each cut in turn at the nearest place, in any of a few listings of what is left. */
static void follow(Annealer *annealer, const int *lead)
{
    Plan *plan = &annealer->plan;
    int count = plan->stage_count, listings = annealer->problem->is_chain ? 1 : LISTINGS;
    for (int c = 1; c < count; c++)
        annealer->at[c] = annealer->places.count - 1 - (count - c);
    for (int c = 1; c < count; c++) {
        double least_ms = INFINITY;
        int *order = NULL, position = 0, place = 0;
        for (int i = 0; i < listings; i++) {
            if (i)
                relist(annealer);
            double ms = find_nearest(annealer, c, &annealer->model->items[lead[c]], &place);
            if (ms >= least_ms)
                continue;
            least_ms = ms;
            position = annealer->places.positions[place];
            free(order);
            order = COPY(plan->order, plan->layer_count);
        }
        place_cuts(annealer, annealer->at);
        free(plan->order);
        plan->order = order;
        plan->first[c] = position;
        take_listing(annealer);
    }
    take_cuts(annealer);
}

static void cool(Annealer *annealer, double first_heat, double work)
{
    Problem *problem = annealer->problem;
    bool relists = !problem->is_chain && !problem->pin_count;
    long between = relists ? 30L * problem->base.layer_count : 1000, spent = 0;
    while ((double)annealer->work < work && !problem_spend(problem, annealer->work - spent)) {
        double heat = first_heat * pow(COLD / first_heat, (double)annealer->work / work);
        for (spent = annealer->work; annealer->work - spent < between;)
            try_move(annealer, heat);
        if (relists)
            relist(annealer);
    }
}

void pipeline_anneal(const Pipeline *pipeline, const CutPoints *points, const int *lead, int round,
                     double work)
{
    Problem *problem = pipeline->problem;
    int count = pipeline->stage_count;
    Annealer annealer = {.problem = problem,
                         .model = points,
                         .paths = paths_new(pipeline, points->whole),
                         .mover = {.stage_count = count,
                                   .ranks = pipeline->shape.ranks,
                                   .v_shaped = problem->setup.schedule->v_shaped,
                                   .seed = round},
                         .points = NEW(CutPoint, problem->base.layer_count + 1),
                         .at = NEW(int, count + 1),
                         .tried = NEW(int, count + 1),
                         .moved = NEW(int, count),
                         .changes = NEW(CutPoint, count),
                         .position = NEW(Slopes, count),
                         .room = NEW(Slopes, (size_t)KEPT_PATHS * count),
                         .trusts_paths = true};
    for (int i = 0; i < KEPT_PATHS; i++)
        annealer.kept[i].slopes = &annealer.room[(size_t)i * count];
    start_from_best(&annealer);
    if (lead)
        follow(&annealer, lead);
    cool(&annealer, lead || round % 2 ? WARM : HOT, work);
    free(annealer.points);
    free(annealer.at);
    free(annealer.tried);
    free(annealer.moved);
    free(annealer.changes);
    free(annealer.position);
    free(annealer.room);
    paths_free(&annealer.paths);
    places_free(&annealer.places);
    plan_free(&annealer.plan);
}
