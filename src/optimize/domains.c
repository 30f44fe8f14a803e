#include "optimize/domains.h"

#include <math.h>
#include <string.h>

Domains domains_new(int point_count, int stage_count)
{
    Domains domains = {.items = NEW(int, (size_t)point_count *stage_count),
                       .first = NEW(int, stage_count + 1),
                       .windows = NEW(Window, stage_count),
                       .stage_count = stage_count};
    for (int s = 1; s < stage_count; s++) {
        for (int i = 0; i < point_count; i++)
            domains.items[domains.first[s] + i] = i;
        domains.first[s + 1] = domains.first[s] + point_count;
        domains.windows[s] = (Window){-INFINITY, INFINITY};
    }
    return domains;
}

Domains domains_of(const Counts *lists, int stage_count)
{
    int longest = 0;
    for (int s = 1; s < stage_count; s++)
        longest = MAX(longest, lists[s].count);
    Domains domains = domains_new(longest, stage_count);
    for (int s = 1; s < stage_count; s++) {
        for (int i = 0; i < lists[s].count; i++)
            domains.items[domains.first[s] + i] = lists[s].items[i];
        domains.first[s + 1] = domains.first[s] + lists[s].count;
    }
    return domains;
}

static bool is_upper(const CutPoints *points, Fork fork, int point)
{
    return fork.kind == FORK_HEAVY ? (points->items[point].heavy & fork.heavy) != 0
                                   : point > fork.last;
}

bool domains_can_fork(const Domains *domains, const CutPoints *points, Fork fork)
{
    Window window = domains->windows[fork.stage];
    if (fork.kind == FORK_WORK)
        return window.least_ms < fork.gap.least_ms && fork.gap.most_ms < window.most_ms;
    int first = domains->first[fork.stage];
    bool upper = is_upper(points, fork, domains->items[first]);
    for (int i = domains->first[fork.stage + 1] - 1; i > first; i--)
        if (is_upper(points, fork, domains->items[i]) != upper)
            return true;
    return false;
}

Domains domains_copy(const Domains *domains)
{
    Domains copy = *domains;
    copy.items = COPY(copy.items, domains_size(domains));
    copy.first = COPY(copy.first, copy.stage_count + 1);
    copy.windows = COPY(copy.windows, copy.stage_count);
    return copy;
}

void domains_sift(Domains *domains, int stage, const bool *flags, bool wanted)
{
    int *items = domains->items, first = domains->first[stage], end = domains->first[stage + 1];
    int kept = first;
    for (int i = first; i < end; i++)
        if (flags[i - first] == wanted)
            items[kept++] = items[i];
    memmove(items + kept, items + end, (domains_size(domains) - end) * sizeof *items);
    for (int s = stage + 1; s <= domains->stage_count; s++)
        domains->first[s] -= end - kept;
}

bool domains_keep(Domains *domains, const CutPoints *points, Fork fork)
{
    if (fork.kind == FORK_WORK) {
        if (fork.upper)
            domains->windows[fork.stage].least_ms = fork.gap.most_ms;
        else
            domains->windows[fork.stage].most_ms = fork.gap.least_ms;
        return true;
    }
    int first = domains->first[fork.stage], count = domains->first[fork.stage + 1] - first;
    bool *upper = NEW(bool, count);
    for (int i = 0; i < count; i++)
        upper[i] = is_upper(points, fork, domains->items[first + i]);
    domains_sift(domains, fork.stage, upper, fork.upper);
    free(upper);
    return domains->first[fork.stage + 1] > first;
}

/* What a cut may hold, given the next; or what it must, given the one before. */
typedef struct {
    uint64_t heavy;
    int layers;
} Holding;

static bool leaves_room(const CutPoint *point, Holding allowed)
{
    return !(point->heavy & ~allowed.heavy) && point->fewest <= allowed.layers;
}

static Holding *list_allowed(const Domains *domains, const CutPoints *points)
{
    Holding *allowed = NEW(Holding, domains->stage_count);
    allowed[domains->stage_count - 1] = (Holding){UINT64_MAX, points->whole.most - 1};
    for (int s = domains->stage_count - 1; s > 1; s--)
        for (int i = domains->first[s]; i < domains->first[s + 1]; i++) {
            const CutPoint *point = &points->items[domains->items[i]];
            if (!leaves_room(point, allowed[s]))
                continue;
            allowed[s - 1].heavy |= point->heavy;
            allowed[s - 1].layers =
                MAX(allowed[s - 1].layers, MIN(point->most, allowed[s].layers) - 1);
        }
    return allowed;
}

bool domains_nest(Domains *domains, const CutPoints *points)
{
    int count = domains->stage_count, kept = 0;
    Holding *allowed = list_allowed(domains, points), needed = {.layers = 1};
    bool filled = true;
    for (int s = 1; s < count; s++) {
        Holding next = {UINT64_MAX, INT_MAX};
        int first = domains->first[s];
        domains->first[s] = kept;
        for (int i = first; i < domains->first[s + 1]; i++) {
            const CutPoint *point = &points->items[domains->items[i]];
            if (!leaves_room(point, allowed[s]) || needed.heavy & ~point->heavy ||
                point->most < needed.layers)
                continue;
            next.heavy &= point->heavy;
            next.layers = MIN(next.layers, MAX(point->fewest, needed.layers) + 1);
            domains->items[kept++] = domains->items[i];
        }
        needed = next;
        filled &= kept > domains->first[s];
    }
    domains->first[count] = kept;
    free(allowed);
    return filled;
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
    free(domains->windows);
}
