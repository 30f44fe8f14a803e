/* The search over settings. Each combination gets an estimate of its upper bound; they are then
 * optimized from the highest on, until no estimate beats the list of results. */
#include "optimize/search.h"

#include "base/alloc.h"
#include "base/text.h"
#include "optimize/space.h"

#include <math.h>

static const double USUAL_LIMIT_S = 5;

typedef struct {
    const Request *request;
    Space space;
    Trials best;
    Trial unsplit;
} Searcher;

/* A batch that nobody chose is rounded up, so that many degrees divide it. */
static int choose_batch(const Trial *now)
{
    const Settings *settings = &now->settings;
    long batch = (long)now->microbatches * settings->microbatch_size * now->plan.replicas[0];
    if (setting_given(settings, SET_MICROBATCHES))
        return (int)MIN(batch, 1 << 30);
    long rounded = (long)settings->gpus * settings->microbatch_size;
    while (rounded < batch)
        rounded *= 2;
    return (int)MIN(rounded, 1 << 30);
}

/* The search leaves the headroom free. */
static double roomy_merit(const Trial *trial)
{
    return trial->tight ? 0 : trial_merit(trial);
}

/* The list has one place for each layout, so that near copies of the best do not fill it. */
static Trial *rival_of(const Searcher *searcher, const Combination *c)
{
    for (Trial *trial = searcher->best.items; trial < searcher->best.items + searcher->best.count;
         trial++)
        if (trial->settings.tp == (space_varies(&searcher->space, SET_TP)
                                       ? c->values[SET_TP]
                                       : searcher->space.settings.tp) &&
            trial->settings.schedule == c->schedule && (trial->ranks == c->ranks || !c->ranks))
            return trial;
    return searcher->best.count == SEARCH_LISTED ? &searcher->best.items[SEARCH_LISTED - 1] : NULL;
}

static bool try_combination(const Searcher *searcher, const Combination *c, Trial *trial)
{
    Settings settings = space_settings(&searcher->space, c);
    return trial_optimize_shape(trial, searcher->request, &settings, c->ranks, c->replicas);
}

static void weigh_combination(Searcher *searcher, const Combination *c)
{
    Trial *rival = rival_of(searcher, c), trial;
    double to_beat = rival ? trial_merit(rival) : 0;
    if (c->fill > 1 || c->upper_bound <= to_beat || !try_combination(searcher, c, &trial))
        return;
    if (roomy_merit(&trial) > to_beat) {
        if (rival) {
            trial_free(rival);
            *rival = searcher->best.items[--searcher->best.count];
        }
        trials_add(&searcher->best, &trial, "%s", "");
        trials_sort(&searcher->best);
    }
    trial_free(&trial);
}

/* The settings of now come first, so that however little time is left, the list has their best. */
static void weigh_current(Searcher *searcher)
{
    const double share = 0.25;
    Request request = {.model = searcher->request->model,
                       .settings = &searcher->space.settings,
                       .start = searcher->request->start,
                       .time_limit_s = share * searcher->request->time_limit_s};
    Trial trial;
    if (trial_optimize(&trial, &request, NULL) && roomy_merit(&trial) > 0)
        trials_add(&searcher->best, &trial, "%s", "");
    trial_free(&trial);
}

/* The best without a pipeline or, if none fits, the one that lacks least. */
static void find_unsplit(Searcher *searcher)
{
    Trial *best = &searcher->unsplit, trial;
    for (const Combination *c = searcher->space.combinations;
         c < searcher->space.combinations + searcher->space.count; c++) {
        if (c->ranks != 1 || c->upper_bound <= roomy_merit(best) || (c->fill > 1 && best->model) ||
            !try_combination(searcher, c, &trial))
            continue;
        if (!best->model || roomy_merit(&trial) > roomy_merit(best) ||
            (roomy_merit(best) == 0 && trial.peak_bytes < best->peak_bytes)) {
            Trial worse = *best;
            *best = trial;
            trial = worse;
        }
        trial_free(&trial);
    }
}

bool search_goes_on(const Request *request, double began_s, int done, int count)
{
    double limit_s =
        setting_given(request->settings, SET_TIME_LIMIT) ? request->time_limit_s : USUAL_LIMIT_S;
    double share = (clock_seconds() - began_s) / limit_s;
    Label what = label_of("searching: %d of %d combinations", done, count);
    return progress_report(request->progress, what.text, fmax(share, (double)done / count)) &&
           (share <= 0.9 || !done);
}

Trials trials_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT])
{
    double began_s = clock_seconds();
    Trials trials = {0};
    Searcher searcher = {.request = request,
                         .space = {.now = now, .settings = now->settings, .held = held}};
    if (!setting_given(&now->settings, SET_GLOBAL_BATCH)) {
        setting_give(&searcher.space.settings, SET_GLOBAL_BATCH, choose_batch(now));
        searcher.space.settings.origin[SET_GLOBAL_BATCH] = ORIGIN_OPTIMIZER;
    }
    space_list(&searcher.space);
    weigh_current(&searcher);
    find_unsplit(&searcher);
    for (int i = 0;
         i < searcher.space.count && search_goes_on(request, began_s, i, searcher.space.count); i++)
        weigh_combination(&searcher, &searcher.space.combinations[i]);
    bool listed = false;
    for (int i = 0; i < searcher.best.count; i++) {
        Trial *trial = &searcher.best.items[i];
        bool unsplit = trial->ranks == 1 && !listed;
        listed |= unsplit;
        trials_add(&trials, trial, "%s", unsplit ? "no pipeline" : "");
    }
    if (searcher.unsplit.model && !listed)
        trials_add(&trials, &searcher.unsplit, "no pipeline");
    trial_free(&searcher.unsplit);
    trials_free(&searcher.best);
    free(searcher.space.combinations);
    return trials;
}
