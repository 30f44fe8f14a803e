#include "optimize/refute.h"

#include <math.h>
#include <string.h>

static const double MOST_BYTES = 2e8;
/* A branch is relaxed again while that leaves less than this share of its points; and until the
 * longest path is known to within this share of what it lacks to the limit. */
static const double GAIN = 0.8, CLOSE = 0.1;

typedef struct {
    const Pipeline *pipeline;
    const CutPoints *points;
    Paths paths;
    Sieve sieve;
    int count; /* of stages */
    double limit_ms, work_left, bytes;
    double least_ms; /* of the last path that narrowed */
    Slopes *path, *position;
    int *ends, *replicas;
} Refuter;

typedef enum { REFUTED, OPEN, GAVE_UP } Verdict;

static double limit_ms(const Refuter *refuter)
{
    const Pipeline *pipeline = refuter->pipeline;
    return fmin(refuter->limit_ms,
                pipeline_target_ms(pipeline->problem, pipeline->shape.ranks, pipeline->replicas));
}

static bool spend(Refuter *refuter, long work)
{
    refuter->work_left -= (double)work;
    return problem_spend(refuter->pipeline->problem, work) || refuter->work_left < 0;
}

/* False if nothing is left. */
static bool narrow(Refuter *refuter, Domains *domains, const Slopes *path)
{
    spend(refuter, domains_size(domains) / 5 + refuter->count);
    refuter->least_ms = sieve_narrow(&refuter->sieve, domains, path, limit_ms(refuter));
    return refuter->least_ms < limit_ms(refuter);
}

static bool narrow_by_mean(Refuter *refuter, Branch *branch)
{
    relaxation_mean_path(&branch->relaxation, refuter->path);
    return narrow(refuter, &branch->domains, refuter->path);
}

static bool narrow_by_each(Refuter *refuter, Branch *branch)
{
    const Relaxation *relaxation = &branch->relaxation;
    for (int row = 0; row < relaxation->row_count; row++)
        if (relaxation_weight(relaxation, row) > 0 &&
            !narrow(refuter, &branch->domains, &relaxation->rows[row * refuter->count]))
            return false;
    return true;
}

/* Fills in the longest path at the position. */
static double find_path(Refuter *refuter)
{
    spend(refuter, refuter->paths.finder.timetable->actions.count / 5);
    return paths_longest(&refuter->paths, refuter->position, refuter->path);
}

/* Fills in a row against the stage that is most below no work at all, if there is one. */
static bool find_disorder(Refuter *refuter)
{
    const Slopes *position = refuter->position;
    double most_ms = 1e-6 * refuter->points->whole.at[AXIS_WORK];
    int worst = 0;
    for (int s = 1; s + 1 < refuter->count; s++)
        if (position[s].by[AXIS_WORK] - position[s + 1].by[AXIS_WORK] > most_ms) {
            most_ms = position[s].by[AXIS_WORK] - position[s + 1].by[AXIS_WORK];
            worst = s;
        }
    memset(refuter->path, 0, refuter->count * sizeof(Slopes));
    refuter->path[worst].by[AXIS_WORK] = 1;
    refuter->path[worst + 1].by[AXIS_WORK] = -1;
    return worst;
}

/* False if the relaxation knows enough of the step at its position. */
static bool add_row(Refuter *refuter, Relaxation *relaxation)
{
    relaxation_position(relaxation, refuter->position);
    if (find_disorder(refuter))
        return relaxation_add(relaxation, refuter->path, false);
    double known_ms = relaxation_ms(relaxation);
    return find_path(refuter) >
               known_ms + CLOSE * fabs(limit_ms(refuter) - known_ms) + TOLERANCE * known_ms &&
           relaxation_add(relaxation, refuter->path, true);
}

static Verdict relax(Refuter *refuter, Branch *branch)
{
    Relaxation *relaxation = &branch->relaxation;
    for (int step = 1; step < 20 * relaxation->size; step++) {
        if (spend(refuter,
                  domains_size(&branch->domains) / 6 + relaxation->size * relaxation->size / 40))
            return GAVE_UP;
        if (!relaxation_pivot(relaxation, &branch->domains) && !add_row(refuter, relaxation))
            break;
        if ((step % 8 == 0 || relaxation_ms(relaxation) >= limit_ms(refuter)) &&
            !narrow_by_mean(refuter, branch))
            return REFUTED;
    }
    return narrow_by_mean(refuter, branch) && narrow_by_each(refuter, branch) ? OPEN : REFUTED;
}

static double work_at(const Refuter *refuter, int point)
{
    return refuter->points->items[point].at[AXIS_WORK];
}

/* Takes the point of each cut that is nearest to the relaxation's, in order. */
static void round_position(Refuter *refuter, const Branch *branch)
{
    const Domains *domains = &branch->domains;
    relaxation_position(&branch->relaxation, refuter->position);
    for (int s = 1, before = -1; s < refuter->count; s++) {
        double wanted_ms = refuter->position[s].by[AXIS_WORK];
        int best = domains->items[domains->first[s + 1] - 1];
        for (int i = domains->first[s]; i < domains->first[s + 1]; i++)
            if (domains->items[i] > before &&
                fabs(work_at(refuter, domains->items[i]) - wanted_ms) <
                    fabs(work_at(refuter, best) - wanted_ms))
                best = domains->items[i];
        const CutPoint *point = &refuter->points->items[before = best];
        memcpy(refuter->position[s].by, point->at, sizeof point->at);
        refuter->ends[s - 1] = point->node;
    }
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

/* The points of a cut up to `last`, and those after it. */
typedef struct {
    int stage, last;
    double gap_ms;
} Fork;

static void consider_fork(Fork *fork, const Domains *domains, Fork other)
{
    int stage = other.stage;
    if (other.gap_ms > fork->gap_ms && domains->items[domains->first[stage]] <= other.last &&
        other.last < domains->items[domains->first[stage + 1] - 1])
        *fork = other;
}

/* Between points of a cut that the relaxation blends, or else in the middle of the largest domain.
 * Its stage is 0 if each cut has one point. */
static Fork choose_fork(Refuter *refuter, const Branch *branch)
{
    const Relaxation *relaxation = &branch->relaxation;
    const Domains *domains = &branch->domains;
    Fork fork = {.gap_ms = 0};
    relaxation_position(relaxation, refuter->position);
    for (int place = 1; place < relaxation->size; place++) {
        Column column = relaxation->basis[place];
        double mean_ms = refuter->position[column.stage].by[AXIS_WORK];
        double gap_ms = column.stage
                            ? relaxation->values[place] * (mean_ms - work_at(refuter, column.index))
                            : 0;
        if (gap_ms <= MAX(fork.gap_ms, TOLERANCE * mean_ms))
            continue;
        int last = column.index;
        while (last + 2 < refuter->points->count && work_at(refuter, last + 1) < mean_ms)
            last++;
        consider_fork(&fork, domains, (Fork){column.stage, last, gap_ms});
    }
    bool blends = fork.stage;
    for (int s = 1; !blends && s < refuter->count; s++) {
        int first = domains->first[s], last = domains->first[s + 1] - 1;
        consider_fork(&fork, domains, (Fork){s, domains->items[(first + last) / 2], last - first});
    }
    return fork;
}

static Verdict explore(Refuter *refuter, Branch *branch);

static Verdict explore_side(Refuter *refuter, const Branch *whole, Fork fork, bool upper)
{
    Branch part = {domains_part(&whole->domains, fork.stage, upper ? fork.last + 1 : 0,
                                upper ? INT_MAX : fork.last),
                   relaxation_copy(&whole->relaxation)};
    double bytes =
        (double)(relaxation_bytes(&part.relaxation) + domains_size(&part.domains) * sizeof(int));
    refuter->bytes += bytes;
    Verdict verdict = refuter->bytes > MOST_BYTES || spend(refuter, (long)bytes / 300)
                          ? GAVE_UP
                          : explore(refuter, &part);
    refuter->bytes -= bytes;
    branch_free(&part);
    return verdict;
}

static Verdict explore(Refuter *refuter, Branch *branch)
{
    for (int size = INT_MAX; domains_size(&branch->domains) < GAIN * size;) {
        size = domains_size(&branch->domains);
        Verdict verdict = relax(refuter, branch);
        if (verdict != OPEN)
            return verdict;
    }
    round_position(refuter, branch);
    bool beats = find_path(refuter) < limit_ms(refuter);
    if (beats && !refuter->points->lattice)
        return GAVE_UP;
    if (beats)
        offer_position(refuter);
    else if (!narrow(refuter, &branch->domains, refuter->path))
        return REFUTED;
    Fork fork = choose_fork(refuter, branch);
    if (!fork.stage) {
        round_position(refuter, branch);
        if (refuter->points->lattice && !beats)
            offer_position(refuter);
        return refuter->points->lattice ? REFUTED : GAVE_UP;
    }
    bool upper = 2 * refuter->position[fork.stage].by[AXIS_WORK] >
                 work_at(refuter, fork.last) + work_at(refuter, fork.last + 1);
    Verdict verdict = explore_side(refuter, branch, fork, upper);
    return verdict == REFUTED ? explore_side(refuter, branch, fork, !upper) : verdict;
}

/* The first path is the longest between equal stages. */
static void begin(Refuter *refuter, Branch *all)
{
    for (int s = 1; s < refuter->count; s++)
        for (Axis axis = 0; axis < SUMMED_AXES; axis++)
            refuter->position[s].by[axis] = refuter->points->whole.at[axis] * s / refuter->count;
    find_path(refuter);
    all->relaxation =
        relaxation_new(refuter->points, &all->domains, refuter->path, limit_ms(refuter));
}

/* What it learns of all the cuts holds for good, as the best plan only gets better. */
static double find_bound(Refuter *refuter, Branch *all, double wanted_ms)
{
    if (!all->relaxation.size)
        begin(refuter, all);
    Verdict verdict = relax(refuter, all);
    if (verdict == REFUTED || !narrow_by_mean(refuter, all))
        return INFINITY;
    double bound_ms = refuter->least_ms;
    refuter->limit_ms = wanted_ms;
    if (verdict == OPEN && bound_ms < wanted_ms &&
        explore_side(refuter, all, (Fork){0}, false) == REFUTED)
        return wanted_ms;
    return bound_ms;
}

double pipeline_refute(const Pipeline *pipeline, const CutPoints *points, Branch *all,
                       double wanted_ms, double work)
{
    int count = pipeline->stage_count;
    if (!all->domains.items)
        all->domains = domains_new(points->count, count);
    Refuter refuter = {.pipeline = pipeline,
                       .points = points,
                       .paths = paths_new(pipeline, points),
                       .sieve = sieve_new(points, &all->domains),
                       .count = count,
                       .limit_ms = INFINITY,
                       .work_left = work,
                       .path = NEW(Slopes, count),
                       .position = NEW(Slopes, count),
                       .ends = NEW(int, count),
                       .replicas = NEW(int, count)};
    for (int s = 0; s < count; s++)
        refuter.replicas[s] = pipeline->replicas;
    double bound_ms = find_bound(&refuter, all, wanted_ms);
    free(refuter.path);
    free(refuter.position);
    free(refuter.ends);
    free(refuter.replicas);
    sieve_free(&refuter.sieve);
    paths_free(&refuter.paths);
    return bound_ms;
}

void branch_free(Branch *branch)
{
    domains_free(&branch->domains);
    relaxation_free(&branch->relaxation);
    *branch = (Branch){0};
}
