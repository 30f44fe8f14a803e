#include "optimize/domains.h"

#include <math.h>

Domains domains_new(int point_count, int stage_count)
{
    Domains domains = {NEW(int, (size_t)point_count *stage_count), NEW(int, stage_count + 1),
                       stage_count};
    for (int s = 1; s < stage_count; s++) {
        for (int i = 0; i < point_count; i++)
            domains.items[domains.first[s] + i] = i;
        domains.first[s + 1] = domains.first[s] + point_count;
    }
    return domains;
}

Domains domains_part(const Domains *domains, int stage, int lowest, int highest)
{
    Domains part = {NEW(int, domains_size(domains)), NEW(int, domains->stage_count + 1),
                    domains->stage_count};
    for (int s = 1, kept = 0; s < domains->stage_count; part.first[++s] = kept)
        for (int i = domains->first[s]; i < domains->first[s + 1]; i++)
            if (s != stage || (lowest <= domains->items[i] && domains->items[i] <= highest))
                part.items[kept++] = domains->items[i];
    return part;
}

bool domains_has(const Domains *domains, int stage, int point)
{
    int low = domains->first[stage], high = domains->first[stage + 1] - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (domains->items[middle] < point)
            low = middle + 1;
        else
            high = middle;
    }
    return domains->items[low] == point;
}

void domains_free(Domains *domains)
{
    free(domains->items);
    free(domains->first);
}

Sieve sieve_new(const CutPoints *points, const Domains *largest)
{
    int size = domains_size(largest);
    return (Sieve){.points = points,
                   .own_ms = NEW(double, size),
                   .before_ms = NEW(double, size),
                   .after_ms = NEW(double, size)};
}

void sieve_free(Sieve *sieve)
{
    free(sieve->own_ms);
    free(sieve->before_ms);
    free(sieve->after_ms);
}

static void weigh_cut(Sieve *sieve, const Domains *domains, int stage, Slopes slopes)
{
    bool boxes = !sieve->points->lattice;
    for (int i = domains->first[stage]; i < domains->first[stage + 1]; i++) {
        const CutPoint *point = &sieve->points->items[domains->items[i]];
        double ms = 0;
        for (Axis axis = 0; axis < AXIS_COUNT; axis++)
            ms += slopes.by[axis] * point->at[axis];
        for (Axis axis = 0; boxes && axis < SUMMED_AXES; axis++)
            ms -= fabs(slopes.by[axis]) * point->radius[axis];
        sieve->own_ms[i] = ms;
    }
}

/* Two cuts may lie in one box, but not at one point. */
static int least_gap(const Sieve *sieve)
{
    return sieve->points->lattice != NULL;
}

/* The least of the earlier cuts and the constant, for each point of this one. */
static void sweep_down(Sieve *sieve, const Domains *domains, int stage, double constant_ms)
{
    const int *items = domains->items;
    int earlier = domains->first[stage - 1], end = domains->first[stage], gap = least_gap(sieve);
    double least_ms = stage == 1 ? constant_ms : INFINITY;
    for (int i = end; i < domains->first[stage + 1]; i++) {
        for (; earlier < end && items[earlier] + gap <= items[i]; earlier++)
            least_ms = MIN(least_ms, sieve->before_ms[earlier] + sieve->own_ms[earlier]);
        sieve->before_ms[i] = least_ms;
    }
}

/* Likewise of the later cuts. */
static void sweep_up(Sieve *sieve, const Domains *domains, int stage)
{
    const int *items = domains->items;
    bool last = stage + 1 == domains->stage_count;
    int end = domains->first[stage + 1], later = last ? 0 : domains->first[stage + 2] - 1,
        gap = least_gap(sieve);
    double least_ms = last ? 0 : INFINITY;
    for (int i = end - 1; i >= domains->first[stage]; i--) {
        for (; !last && later >= end && items[i] + gap <= items[later]; later--)
            least_ms = MIN(least_ms, sieve->after_ms[later] + sieve->own_ms[later]);
        sieve->after_ms[i] = least_ms;
    }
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
    for (int s = 1; s < count; s++) {
        weigh_cut(sieve, domains, s, path[s]);
        sweep_down(sieve, domains, s, path[0].by[0]);
    }
    double least_ms = INFINITY;
    for (int i = domains->first[count - 1]; i < domains->first[count]; i++)
        least_ms = MIN(least_ms, sieve->before_ms[i] + sieve->own_ms[i]);
    if (least_ms >= limit_ms)
        return least_ms;
    for (int s = count - 1; s > 0; s--)
        sweep_up(sieve, domains, s);
    bool emptied = false; /* by rounding */
    for (int s = 1; s < count; s++) {
        kept = keep_points(sieve, domains, s, kept, limit_ms);
        emptied |= kept == domains->first[s];
    }
    domains->first[count] = kept;
    return emptied ? limit_ms : least_ms;
}
