#include "optimize/shortlist.h"

#include <math.h>

static bool has_layout(const Trial *trial, int schedule, int ranks, int tp)
{
    return trial->settings.schedule == schedule && trial->settings.tp == tp &&
           (!ranks || round(log2(trial->ranks)) == round(log2(ranks)));
}

static bool same_layout(const Trial *a, const Trial *b)
{
    return has_layout(a, b->settings.schedule, b->ranks, b->settings.tp);
}

double shortlist_threshold(const Trials *found, int schedule, int ranks, int tp)
{
    const Trial *leaders[SEARCH_LISTED];
    int count = 0;
    for (const Trial *trial = found->items; trial < found->items + found->count; trial++) {
        int known = 0;
        while (known < count && !same_layout(trial, leaders[known]))
            known++;
        if (known == count)
            leaders[count++] = trial;
        if (count == SEARCH_LISTED || has_layout(trial, schedule, ranks, tp))
            return trial_merit(trial);
    }
    return 0;
}

/* How many things there are to set up and to go wrong. */
static int complexity(const Trial *trial)
{
    const Settings *settings = &trial->settings;
    return (settings->tp > 1) + (settings->cp > 1) + (settings->ep > 1) + (trial->ranks > 1) +
           (settings->chunks > 1) + (settings->schedule >= SCHEDULE_INTERLEAVED_ZB) +
           (settings->zero > 1) + (settings->recompute != RECOMPUTE_NONE);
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

static Trial *choose_next(Trials *found, const Trials *shown, double least_merit)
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

/* Among those with at least half the best's merit. */
static void add_roomiest(Trials *found, Trials *shown)
{
    Trial *roomiest = NULL;
    double least = INFINITY;
    for (int i = 0; i < shown->count; i++)
        least = fmin(least, 0.9 * fill(&shown->items[i]));
    for (Trial *trial = found->items; trial < found->items + found->count; trial++)
        if (trial->model && fill(trial) < least &&
            2 * trial_merit(trial) >= trial_merit(shown->items)) {
            least = fill(trial);
            roomiest = trial;
        }
    if (roomiest)
        trials_add(shown, roomiest, "most room");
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
