#include "optimize/refute.h"

#include "optimize/fork.h"
#include "optimize/sieve.h"

#include <math.h>
#include <string.h>

/* A branch is relaxed again while that leaves less than the first share of its points. Its paths
 * are tried one by one if their mean leaves less than the second. */
static const double GAIN = 0.8, EACH = 0.95;
/* Shares of what a branch's bound lacks to the best plan: it is put back once it has gained the
 * first; its longest path need only be known to within the second, and its mean the third. */
static const double STRIDE = 0.15, CLOSE = 0.1, ROUGH = 2e-4;

typedef struct {
    const Pipeline *pipeline;
    const CutPoints *points;
    Paths paths;
    Sieve sieve;
    int count; /* of stages */
    double work_left;
    double goal_ms; /* for the branch at hand */
    Slopes *path, *position;
    int *rounded, *ends, *replicas;
} Refuter;

typedef enum { REFUTED, OPEN, PAUSED, STUCK } Verdict;

static double limit_ms(const Refuter *refuter)
{
    const Pipeline *pipeline = refuter->pipeline;
    return pipeline_target_ms(pipeline->problem, pipeline->shape.ranks, pipeline->replicas);
}

static bool spend(Refuter *refuter, long work)
{
    refuter->work_left -= (double)work;
    return problem_spend(refuter->pipeline->problem, work) || refuter->work_left < 0;
}

/* Returns the least that the path can be. */
static double narrow(Refuter *refuter, Branch *branch, const Slopes *path)
{
    spend(refuter, domains_size(&branch->domains) / 5 + refuter->count);
    double least_ms = sieve_narrow(&refuter->sieve, &branch->domains, path, limit_ms(refuter));
    branch->bound_ms = fmax(branch->bound_ms, least_ms);
    return least_ms;
}

static bool is_refuted(const Refuter *refuter, const Branch *branch)
{
    return branch->bound_ms >= limit_ms(refuter);
}

static void narrow_by_mean(Refuter *refuter, Branch *branch)
{
    relaxation_mean_path(&branch->relaxation, (double *)refuter->path);
    double least_ms = narrow(refuter, branch, refuter->path);
    branch->loss_ms = fmax(0, relaxation_ms(&branch->relaxation) - least_ms);
}

static void narrow_by_each(Refuter *refuter, Branch *branch)
{
    const Relaxation *relaxation = &branch->relaxation;
    for (int row = 0; row < relaxation->row_count && !is_refuted(refuter, branch); row++)
        if (relaxation_weight(relaxation, row) > 0)
            narrow(refuter, branch, (const Slopes *)relaxation_row(relaxation, row));
}

/* Fills in the longest path at the position. */
static double find_path(Refuter *refuter)
{
    spend(refuter, refuter->paths.finder.timetable->actions.count / 5);
    return paths_longest(&refuter->paths, refuter->position, refuter->path);
}

/* Fills in a row against the stage that is furthest outside its window, if there is one. */
static bool find_outlier(Refuter *refuter, const Domains *domains)
{
    const Slopes *position = refuter->position;
    double most_ms = 1e-6 * refuter->points->whole.at[AXIS_WORK], sign = 0, edge_ms = 0;
    int worst = 0;
    for (int s = 1; s + 1 < refuter->count; s++) {
        double work_ms = position[s + 1].by[AXIS_WORK] - position[s].by[AXIS_WORK];
        double nearest_ms =
            CLAMP(work_ms, MAX(0, domains->windows[s].least_ms), domains->windows[s].most_ms);
        if (fabs(work_ms - nearest_ms) <= most_ms)
            continue;
        most_ms = fabs(work_ms - nearest_ms);
        sign = work_ms > nearest_ms ? 1 : -1;
        edge_ms = nearest_ms;
        worst = s;
    }
    memset(refuter->path, 0, refuter->count * sizeof(Slopes));
    refuter->path[worst].by[AXIS_WORK] = -sign;
    refuter->path[worst + 1].by[AXIS_WORK] = sign;
    refuter->path[0].by[0] = -sign * edge_ms;
    return worst;
}

/* False if the relaxation knows enough of the step at its position. */
static bool add_row(Refuter *refuter, Branch *branch)
{
    Relaxation *relaxation = &branch->relaxation;
    relaxation_position(relaxation, (double *)refuter->position);
    if (find_outlier(refuter, &branch->domains))
        return relaxation_add(relaxation, (double *)refuter->path, false);
    double known_ms = relaxation_ms(relaxation);
    return find_path(refuter) >
               known_ms + CLOSE * fabs(limit_ms(refuter) - known_ms) + TOLERANCE * known_ms &&
           relaxation_add(relaxation, (double *)refuter->path, true);
}

static Verdict verdict_on(const Refuter *refuter, const Branch *branch)
{
    return is_refuted(refuter, branch)            ? REFUTED
           : branch->bound_ms >= refuter->goal_ms ? PAUSED
                                                  : OPEN;
}

static Verdict relax(Refuter *refuter, Branch *branch)
{
    Relaxation *relaxation = &branch->relaxation;
    int size = domains_size(&branch->domains);
    bool tired = false;
    for (int step = 1; step < 20 * relaxation->size && !tired; step++) {
        if (!relaxation_pivot(relaxation, &branch->domains,
                              ROUGH * (limit_ms(refuter) - branch->bound_ms)) &&
            !add_row(refuter, branch))
            break;
        tired = spend(refuter, relaxation_pivot_work(relaxation, &branch->domains));
        if (relaxation_ms(relaxation) - branch->loss_ms < refuter->goal_ms && step % 64)
            continue;
        narrow_by_mean(refuter, branch);
        if (verdict_on(refuter, branch) != OPEN)
            return verdict_on(refuter, branch);
    }
    narrow_by_mean(refuter, branch);
    if (domains_size(&branch->domains) < EACH * size)
        narrow_by_each(refuter, branch);
    return tired && !is_refuted(refuter, branch) ? PAUSED : verdict_on(refuter, branch);
}

/* Takes the point of each cut that is nearest to the relaxation's, in order where it can. False if
 * a cut lacks a heavy layer of the one before. */
static bool round_position(Refuter *refuter, const Branch *branch)
{
    const Domains *domains = &branch->domains;
    const CutPoint *items = refuter->points->items;
    bool nested = true;
    uint64_t heavy = 0;
    relaxation_position(&branch->relaxation, (double *)refuter->position);
    for (int s = 1, before = -1; s < refuter->count; s++) {
        double wanted_ms = refuter->position[s].by[AXIS_WORK], least_ms = INFINITY;
        int best = domains->items[domains->first[s + 1] - 1];
        for (int i = domains->first[s]; i < domains->first[s + 1]; i++) {
            int point = domains->items[i];
            double off_ms = fabs(items[point].at[AXIS_WORK] - wanted_ms);
            if (point > before && !(heavy & ~items[point].heavy) && off_ms < least_ms) {
                best = point;
                least_ms = off_ms;
            }
        }
        nested &= !(heavy & ~items[best].heavy);
        heavy = items[best].heavy;
        before = best;
        memcpy(refuter->position[s].by, items[best].at, sizeof items->at);
        refuter->ends[s - 1] = items[best].node;
        refuter->rounded[s] = best;
    }
    return nested;
}

/* Points in order of work need not hold each other, and are then no plan. */
static void offer_position(Refuter *refuter)
{
    const Lattice *lattice = refuter->points->lattice;
    refuter->ends[refuter->count - 1] = lattice->node_count - 1;
    for (int s = 1; s + 1 < refuter->count; s++)
        if (refuter->ends[s - 1] == refuter->ends[s] ||
            !lattice_within(lattice, refuter->ends[s - 1], refuter->ends[s]))
            return;
    lattice_offer(lattice, refuter->pipeline->problem, refuter->ends, refuter->replicas,
                  refuter->count);
    spend(refuter, lattice->count + refuter->paths.finder.timetable->actions.count / 2);
}

static Verdict tighten(Refuter *refuter, Branch *branch)
{
    Verdict verdict = OPEN;
    for (int size = INT_MAX; verdict == OPEN && domains_size(&branch->domains) < GAIN * size;) {
        if (!domains_nest(&branch->domains, refuter->points))
            return REFUTED;
        size = domains_size(&branch->domains);
        verdict = relax(refuter, branch);
    }
    return verdict;
}

static void note_lead(const Refuter *refuter, Refutation *refutation, double step_ms)
{
    if (refutation->lead && step_ms >= refutation->lead_ms)
        return;
    free(refutation->lead);
    refutation->lead = COPY(refuter->rounded, refuter->count);
    refutation->lead_ms = step_ms;
}

/* At boxes whose step is about the relaxation's, its one path may lose less to their sizes than the
 * mean does. */
static Verdict examine_boxes(Refuter *refuter, Branch *branch, double step_ms, bool forks)
{
    double before_ms = branch->bound_ms;
    if (forks &&
        step_ms > relaxation_ms(&branch->relaxation) + CLOSE * (limit_ms(refuter) - before_ms))
        return OPEN;
    narrow(refuter, branch, refuter->path);
    if (is_refuted(refuter, branch))
        return REFUTED;
    return branch->bound_ms > before_ms ? PAUSED : forks ? OPEN : STUCK;
}

/* If the branch stays open, *fork says how to part it. */
static Verdict examine(Refuter *refuter, Refutation *refutation, Branch *branch, Fork *fork)
{
    refuter->goal_ms =
        nextafter(branch->bound_ms + STRIDE * (limit_ms(refuter) - branch->bound_ms), INFINITY);
    Verdict verdict = tighten(refuter, branch);
    if (verdict != OPEN)
        return verdict;
    *fork = fork_choose(refuter->points, &branch->relaxation, &branch->domains);
    if (round_position(refuter, branch)) {
        double step_ms = find_path(refuter);
        note_lead(refuter, refutation, step_ms);
        if (!refuter->points->lattice)
            return examine_boxes(refuter, branch, step_ms, fork->kind != FORK_NONE);
        if (step_ms < limit_ms(refuter))
            offer_position(refuter);
    }
    return fork->kind == FORK_NONE ? REFUTED : OPEN;
}

/* The first path is the longest between equal stages. */
static Branch all_plans(Refuter *refuter, double known_ms)
{
    for (int s = 1; s < refuter->count; s++)
        for (Axis axis = 0; axis < SUMMED_AXES; axis++)
            refuter->position[s].by[axis] = refuter->points->whole.at[axis] * s / refuter->count;
    find_path(refuter);
    Branch all = {.bound_ms = known_ms,
                  .domains = domains_new(refuter->points->count, refuter->count)};
    Coordinates points = {refuter->points->items->at, sizeof(CutPoint) / sizeof(double),
                          AXIS_COUNT};
    all.relaxation = relaxation_new(points, &all.domains, 2 * refuter->count,
                                    (double *)refuter->path, limit_ms(refuter));
    return all;
}

/* The lowest bound first, so that no work goes to those that the end result leaves behind. */
static double explore(Refuter *refuter, Refutation *refutation)
{
    OpenBranches *open = &refutation->open;
    while (open->count && !is_refuted(refuter, open->heap)) {
        if (refutation->stuck ||
            spend(refuter, (long)relaxation_bytes(&open->root.relaxation) / 300))
            return open->heap->bound_ms;
        Branch branch;
        Fork fork = {FORK_NONE};
        Verdict verdict =
            branches_take(open, &branch) ? examine(refuter, refutation, &branch, &fork) : REFUTED;
        if (verdict == REFUTED)
            branch_free(&branch);
        else if (verdict == OPEN)
            branches_split(open, branch, fork);
        else
            branches_add(open, branch);
        refutation->stuck = verdict == STUCK || branches_are_full(open);
    }
    return INFINITY;
}

double pipeline_refute(const Pipeline *pipeline, const CutPoints *points, Refutation *refutation,
                       double known_ms, double work)
{
    int count = pipeline->stage_count;
    if (!points->count)
        return INFINITY;
    Refuter refuter = {.pipeline = pipeline,
                       .points = points,
                       .paths = paths_new(pipeline, points->whole),
                       .sieve = sieve_new(points, count),
                       .count = count,
                       .work_left = work,
                       .path = NEW(Slopes, count),
                       .position = NEW(Slopes, count),
                       .rounded = NEW(int, count),
                       .ends = NEW(int, count),
                       .replicas = NEW(int, count)};
    for (int s = 0; s < count; s++)
        refuter.replicas[s] = pipeline->replicas;
    refutation->open.points = points;
    if (!refutation->begun)
        branches_add(&refutation->open, all_plans(&refuter, known_ms));
    refutation->begun = true;
    double bound_ms = fmax(known_ms, explore(&refuter, refutation));
    free(refuter.path);
    free(refuter.position);
    free(refuter.rounded);
    free(refuter.ends);
    free(refuter.replicas);
    sieve_free(&refuter.sieve);
    paths_free(&refuter.paths);
    return bound_ms;
}

void refutation_free(Refutation *refutation)
{
    branches_free(&refutation->open);
    free(refutation->lead);
    *refutation = (Refutation){0};
}
