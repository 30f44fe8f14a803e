#include "optimize/sieve.h"

#include <math.h>

Sieve sieve_new(const CutPoints *points, int stage_count)
{
    size_t size = (size_t)points->count * stage_count;
    return (Sieve){.points = points,
                   .own_ms = NEW(double, size),
                   .before_ms = NEW(double, size),
                   .after_ms = NEW(double, size),
                   .queue = NEW(int, points->count)};
}

void sieve_free(Sieve *sieve)
{
    free(sieve->own_ms);
    free(sieve->before_ms);
    free(sieve->after_ms);
    free(sieve->queue);
}

static void weigh_cut(Sieve *sieve, const Domains *domains, int stage, Slopes slopes)
{
    bool boxes = !sieve->points->lattice;
    double sizes[SUMMED_AXES];
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        sizes[axis] = fabs(slopes.by[axis]);
    for (int i = domains->first[stage]; i < domains->first[stage + 1]; i++) {
        const CutPoint *point = &sieve->points->items[domains->items[i]];
        sieve->own_ms[i] =
            slopes_at(&slopes, point) - (boxes ? dot(sizes, point->radius, SUMMED_AXES) : 0);
    }
}

/* The items of one cut, taken up or down. */
typedef struct {
    int next, end, step;
} ItemWalk;

static ItemWalk walk_of(const Domains *domains, int stage, int step)
{
    int first = domains->first[stage], end = domains->first[stage + 1];
    return step > 0 ? (ItemWalk){first, end, 1} : (ItemWalk){end - 1, first - 1, -1};
}

static double work_of(const Sieve *sieve, const Domains *domains, int item)
{
    return sieve->points->items[domains->items[item]].at[AXIS_WORK];
}

/* For each point of a cut, the least of the path on one side of it: up to the first stage if `step`
 * is 1, and to the last if it is -1. The queue has the neighbour's points that may yet be least. */
static void sweep(Sieve *sieve, const Domains *domains, int stage, int step, double *side_ms)
{
    const double *own_ms = sieve->own_ms;
    Window window = domains->windows[step > 0 ? stage - 1 : stage];
    ItemWalk other = walk_of(domains, stage - step, step);
    int gap =
        sieve->points->lattice != NULL; /* two cuts may lie in one box, but not at one point */
    int *queue = sieve->queue, head = 0, tail = 0;
    for (ItemWalk own = walk_of(domains, stage, step); own.next != own.end; own.next += step) {
        double work_ms = work_of(sieve, domains, own.next);
        for (int i = other.next;
             i != other.end && step * (domains->items[own.next] - domains->items[i]) >= gap &&
             step * (work_ms - work_of(sieve, domains, i)) >= window.least_ms;
             i = other.next += step) {
            while (tail > head &&
                   side_ms[queue[tail - 1]] + own_ms[queue[tail - 1]] >= side_ms[i] + own_ms[i])
                tail--;
            queue[tail++] = i;
        }
        while (head < tail &&
               step * (work_ms - work_of(sieve, domains, queue[head])) > window.most_ms)
            head++;
        side_ms[own.next] = head < tail ? side_ms[queue[head]] + own_ms[queue[head]] : INFINITY;
    }
}

static void fill(const Domains *domains, int stage, double *side_ms, double ms)
{
    for (int i = domains->first[stage]; i < domains->first[stage + 1]; i++)
        side_ms[i] = ms;
}

/* Keeps a cut's points that can beat the limit, from `kept` on. Returns where the next cut's go. */
static int keep_points(const Sieve *sieve, Domains *domains, int stage, int kept, double limit_ms)
{
    int first = domains->first[stage];
    domains->first[stage] = kept;
    for (int i = first; i < domains->first[stage + 1]; i++)
        if (sieve->before_ms[i] + sieve->own_ms[i] + sieve->after_ms[i] < limit_ms)
            domains->items[kept++] = domains->items[i];
    return kept;
}

double sieve_narrow(Sieve *sieve, Domains *domains, const Slopes *path, double limit_ms)
{
    int count = domains->stage_count, kept = 0;
    for (int s = 1; s < count; s++)
        weigh_cut(sieve, domains, s, path[s]);
    fill(domains, 1, sieve->before_ms, path[0].by[0]);
    for (int s = 2; s < count; s++)
        sweep(sieve, domains, s, 1, sieve->before_ms);
    double least_ms = INFINITY;
    for (int i = domains->first[count - 1]; i < domains->first[count]; i++)
        least_ms = MIN(least_ms, sieve->before_ms[i] + sieve->own_ms[i]);
    if (least_ms >= limit_ms)
        return least_ms;
    fill(domains, count - 1, sieve->after_ms, 0);
    for (int s = count - 2; s > 0; s--)
        sweep(sieve, domains, s, -1, sieve->after_ms);
    bool emptied = false; /* by rounding */
    for (int s = 1; s < count; s++) {
        kept = keep_points(sieve, domains, s, kept, limit_ms);
        emptied |= kept == domains->first[s];
    }
    domains->first[count] = kept;
    return emptied ? limit_ms : least_ms;
}
