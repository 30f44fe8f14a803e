/* The search over settings. The usual combinations are optimized quickly, the likeliest first, to
 * fill the list. Then every combination that a bound does not rule out is optimized in full, as far
 * as it can still beat the best. */
#include "optimize/search.h"

#include "base/alloc.h"
#include "base/text.h"
#include "optimize/shortlist.h"
#include "optimize/space.h"

#include <math.h>

/* Unless a limit is given, filling the list may take longer than the usual one. */
static const double LIST_LIMIT_S = 5;
/* Shares of a limit: when the usual combinations must be listed and tried, what one plan may take,
 * and when all must end. */
static const double LISTED_SHARE = 0.5, FILLED_SHARE = 0.75, PLAN_SHARE = 0.15, END_SHARE = 0.9;

/* Of the best merit. */
static const double WORTH_LISTING = 0.5;

typedef struct {
    const Request *request;
    Space space;
    Trials found; /* by merit */
    Trial unsplit;
    double current_merit; /* of the best with the settings of now */
    double began_s, limit_s;
    bool stopped;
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

static double list_limit_s(const Request *request)
{
    return setting_given(request->settings, SET_TIME_LIMIT) ? request->time_limit_s : LIST_LIMIT_S;
}

static double seconds_left(const Searcher *searcher, double share)
{
    return searcher->began_s + share * searcher->limit_s - clock_seconds();
}

static double best_merit(const Searcher *searcher)
{
    return searcher->found.count ? trial_merit(searcher->found.items) : 0;
}

static bool goes_on(Searcher *searcher, double share)
{
    const Request *request = searcher->request;
    const Trial *best = searcher->found.items;
    Label what =
        !searcher->found.count
            ? label_of("searching: nothing fits yet")
            : label_of("searching: %.4g samples/s with tp %d, %d rank%s, %s", best->samples_per_s,
                       best->settings.tp, best->ranks, text_plural(best->ranks),
                       setting_choice(SET_SCHEDULE, best->settings.schedule));
    searcher->stopped = searcher->stopped ||
                        !progress_report(request->progress, what.text,
                                         (clock_seconds() - searcher->began_s) / searcher->limit_s);
    return !searcher->stopped && seconds_left(searcher, share) > 0;
}

/* Frees the trial. */
static void keep(Searcher *searcher, Trial *trial)
{
    if (roomy_merit(trial) > 0) {
        Trials *found = &searcher->found;
        trials_add(found, trial, "%s", "");
        Trial added = found->items[found->count - 1];
        int place = found->count - 1;
        for (; place && trial_merit(&found->items[place - 1]) < trial_merit(&added); place--)
            found->items[place] = found->items[place - 1];
        found->items[place] = added;
    }
    trial_free(trial);
}

static double cutoff_ms(const Settings *settings, int ranks, double merit)
{
    bool timed = settings->objective != OBJECTIVE_CAPACITY && ranks;
    return !timed ? 0 : merit > 0 ? 1000.0 * settings->global_batch / merit : 1e300;
}

/* Under a cutoff, it may fail where the plan would be of no use. */
static bool try_quickly(const Searcher *searcher, const Combination *c, double cutoff, Trial *trial)
{
    const double share = 0.004;
    Settings settings = space_settings(&searcher->space, c);
    Request request = {.model = searcher->request->model,
                       .settings = &settings,
                       .start = searcher->request->start,
                       .time_limit_s = share * searcher->request->time_limit_s,
                       .quick = true,
                       .cutoff_ms = cutoff};
    return trial_optimize_in_shape(trial, &request, c->ranks, c->replicas);
}

static Request full_request(const Searcher *searcher, const Settings *settings, double limit_s)
{
    return (Request){.model = searcher->request->model,
                     .settings = settings,
                     .start = searcher->request->start,
                     .time_limit_s = fmax(0, fmin(limit_s, seconds_left(searcher, END_SHARE)))};
}

static void weigh_current(Searcher *searcher)
{
    Request request = full_request(searcher, &searcher->space.settings,
                                   PLAN_SHARE * searcher->request->time_limit_s);
    Trial trial;
    trial_optimize(&trial, &request, NULL);
    searcher->current_merit = roomy_merit(&trial);
    keep(searcher, &trial);
}

/* The best without a pipeline or, if none fits, the one that lacks least. */
static void find_unsplit(Searcher *searcher)
{
    Trial *best = &searcher->unsplit, trial;
    for (const Combination *c = searcher->space.combinations;
         c < searcher->space.combinations + searcher->space.count; c++) {
        if (c->ranks != 1 || c->prospect.merit <= roomy_merit(best) ||
            (best->model && (c->prospect.fill > 1 || !goes_on(searcher, FILLED_SHARE))) ||
            !try_quickly(searcher, c, 0, &trial))
            continue;
        if (!best->model || roomy_merit(&trial) > roomy_merit(best) ||
            (roomy_merit(best) == 0 && trial.peak_bytes < best->peak_bytes)) {
            Trial worse = *best;
            *best = trial;
            trial = worse;
        }
        keep(searcher, &trial);
    }
}

static void fill_list(Searcher *searcher)
{
    Space *space = &searcher->space;
    space->deadline_s = searcher->began_s + LISTED_SHARE * searcher->limit_s;
    space_list(space);
    find_unsplit(searcher);
    for (const Combination *c = space->combinations;
         c < space->combinations + space->count && c->prospect.fill <= 1; c++) {
        Trial trial;
        double needed = fmax(WORTH_LISTING * best_merit(searcher),
                             shortlist_threshold(&searcher->found, c->schedule, c->ranks,
                                                 space_settings(space, c).tp));
        if (c->prospect.merit <= needed)
            continue;
        if (!goes_on(searcher, FILLED_SHARE))
            return;
        if (try_quickly(searcher, c, cutoff_ms(&space->settings, c->ranks, needed), &trial))
            keep(searcher, &trial);
    }
}

/* False if it may have missed a plan that beats the best. */
static bool settle(Searcher *searcher, const Settings *settings, int ranks, int replicas,
                   double limit_s)
{
    Request request = full_request(searcher, settings, limit_s);
    double merit = best_merit(searcher);
    request.cutoff_ms = cutoff_ms(settings, ranks, merit);
    Trial trial;
    trial_optimize_in_shape(&trial, &request, ranks, replicas);
    bool settled = !trial.outcome.timed_out;
    if (roomy_merit(&trial) > merit)
        keep(searcher, &trial);
    trial_free(&trial);
    return settled;
}

/* Its cuts get more time; and if it recomputes, it may need less of that. */
static void improve_best(Searcher *searcher)
{
    const Trial *best = searcher->found.items;
    if (!searcher->found.count || !schedule_table[best->settings.schedule].order)
        return;
    Settings settings = settings_copy(&best->settings);
    int ranks = best->ranks, replicas = best->plan.replicas[0];
    if (settings.recompute == RECOMPUTE_FULL && !searcher->space.held[SET_RECOMPUTE] &&
        !searcher->space.held[SET_RECOMPUTE_LAYERS])
        settings.recompute = RECOMPUTE_AUTO;
    settle(searcher, &settings, ranks, replicas, PLAN_SHARE * searcher->request->time_limit_s);
    settings_free(&settings);
}

/* Each open combination gets a little time, and then those that are left get more. False if any is
 * left at the end. */
static bool settle_all(Searcher *searcher)
{
    Space *space = &searcher->space;
    space->whole = true;
    space->least_merit = best_merit(searcher);
    space->deadline_s = clock_seconds() + seconds_left(searcher, END_SHARE) / 2;
    space_list(space);
    for (int round = 0; space->count; round++) {
        int open = 0;
        for (int i = 0; i < space->count; i++) {
            Combination c = space->combinations[i];
            Settings settings = space_settings(space, &c);
            if (c.prospect.most_merit <= best_merit(searcher))
                continue;
            if (!goes_on(searcher, END_SHARE))
                return false;
            if (!settle(searcher, &settings, c.ranks, c.replicas, 0.01 * pow(4, round)))
                space->combinations[open++] = c;
        }
        space->count = open;
    }
    return !space->cut_short;
}

static Trials show(Searcher *searcher, bool complete)
{
    Trial *unsplit = &searcher->unsplit;
    if (roomy_merit(unsplit) > 0)
        keep(searcher, unsplit);
    Trials shown = shortlist_take(&searcher->found, searcher->current_merit);
    for (int i = 0; !unsplit->model && i < searcher->found.count; i++)
        if (searcher->found.items[i].ranks == 1) {
            *unsplit = searcher->found.items[i];
            searcher->found.items[i] = (Trial){0};
        }
    int first = 0;
    while (first < shown.count && shown.items[first].ranks > 1)
        first++;
    if (first < shown.count)
        text_replace(&shown.items[first].name, "no pipeline");
    else if (unsplit->model)
        trials_add(&shown, unsplit, "no pipeline");
    for (int i = 0; i < shown.count; i++) {
        Outcome *outcome = &shown.items[i].outcome;
        outcome->timed_out = !complete;
        outcome->seconds = clock_seconds() - searcher->began_s;
    }
    return shown;
}

Trials trials_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT])
{
    Searcher searcher = {.request = request,
                         .space = space_new(now, &now->settings, held),
                         .began_s = clock_seconds(),
                         .limit_s = list_limit_s(request)};
    if (!setting_given(&now->settings, SET_GLOBAL_BATCH)) {
        setting_give(&searcher.space.settings, SET_GLOBAL_BATCH, choose_batch(now));
        searcher.space.settings.origin[SET_GLOBAL_BATCH] = ORIGIN_OPTIMIZER;
    }
    /* The settings of now come first, so that however little time is left, the list has their best.
     */
    weigh_current(&searcher);
    fill_list(&searcher);
    if (goes_on(&searcher, END_SHARE))
        improve_best(&searcher);
    searcher.limit_s = request->time_limit_s;
    Trials shown = show(&searcher, goes_on(&searcher, END_SHARE) && settle_all(&searcher));
    trial_free(&searcher.unsplit);
    trials_free(&searcher.found);
    free(searcher.space.combinations);
    return shown;
}

bool search_goes_on(const Request *request, double began_s, int done, int count)
{
    double share = (clock_seconds() - began_s) / list_limit_s(request);
    Label what = label_of("searching: %d of %d combinations", done, count);
    return progress_report(request->progress, what.text, fmax(share, (double)done / count)) &&
           (share <= END_SHARE || !done);
}
