#include "optimize/shortlist.h"

#include <math.h>

LayoutKey layout_of(const Settings *settings, int ranks)
{
    return (LayoutKey){settings->schedule, settings->tp, (int)round(log2(ranks))};
}

bool layouts_equal(LayoutKey a, LayoutKey b)
{
    return a.schedule == b.schedule && a.tp == b.tp && a.doublings == b.doublings;
}

static bool same_layout(const Trial *a, const Trial *b)
{
    return layouts_equal(layout_of(&a->settings, a->ranks), layout_of(&b->settings, b->ranks));
}

/* How many things there are to set up and to go wrong. */
static int complexity_of(const Settings *settings, int ranks)
{
    return (settings->tp > 1) + (settings->cp > 1) + (settings->ep > 1) + (ranks > 1) +
           (settings->chunks > 1) + schedule_table[settings->schedule].defers_weights +
           (settings->zero > 1) + (settings->recompute != RECOMPUTE_NONE);
}

static int complexity(const Trial *trial)
{
    return complexity_of(&trial->settings, trial->ranks);
}

static double fill(const Trial *trial)
{
    return trial->peak_bytes / trial->capacity_bytes;
}

/* Far fewer stages are simpler too; a few are not worth any memory. */
static bool is_preferred(const Trial *a, const Trial *b)
{
    int stages = a->plan.stage_count, others = b->plan.stage_count;
    if (complexity(a) != complexity(b))
        return complexity(a) < complexity(b);
    if (2 * MIN(stages, others) <= MAX(stages, others))
        return stages < others;
    return fill(a) < NEARLY * fill(b);
}

static bool is_open(const Trial *trial, const Trials *shown)
{
    for (int i = 0; trial->model && i < shown->count; i++)
        if (same_layout(trial, &shown->items[i]))
            return false;
    return trial->model;
}

static Trial *choose_next(const Trials *found, const Trials *shown, double least_merit)
{
    Trial *choice = NULL;
    for (Trial *trial = found->items; trial < found->items + found->count; trial++) {
        if (!is_open(trial, shown))
            continue;
        if (!choice)
            least_merit = fmax(least_merit, NEARLY * trial_merit(trial));
        if (!choice || (trial_merit(trial) >= least_merit && is_preferred(trial, choice)))
            choice = trial;
    }
    return choice;
}

const Trial *shortlist_first(const Trials *found)
{
    return choose_next(found, &(Trials){0}, 0);
}

/* Auto may come to recompute nothing. */
double shortlist_needed(const Trials *found, const Settings *settings, int ranks)
{
    if (!found->count)
        return 0;
    int least = complexity_of(settings, ranks) - (settings->recompute == RECOMPUTE_AUTO);
    return (least <= complexity(shortlist_first(found)) ? NEARLY : 1) * trial_merit(found->items);
}

/* Among those with at least half the best's merit. */
static void add_roomiest(Trials *found, Trials *shown)
{
    Trial *roomiest = NULL;
    double least = INFINITY;
    for (int i = 0; i < shown->count; i++)
        least = fmin(least, 0.9 * fill(&shown->items[i]));
    for (Trial *trial = found->items; trial < found->items + found->count; trial++)
        if (trial->model && fill(trial) < least &&
            trial_merit(trial) >= WORTH_LISTING * trial_merit(shown->items)) {
            least = fill(trial);
            roomiest = trial;
        }
    if (!roomiest)
        return;
    trials_add(shown, roomiest, "most room");
    trials_promote_last(shown, 1);
}

Trials shortlist_take(Trials *found, double least_merit)
{
    Trials shown = {0};
    while (shown.count < SEARCH_LISTED) {
        Trial *next = choose_next(found, &shown, shown.count ? 0 : least_merit);
        if (!next)
            break;
        trials_add(&shown, next, "%s", "");
    }
    if (shown.count)
        add_roomiest(found, &shown);
    return shown;
}
