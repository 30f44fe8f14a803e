/* The search over settings. The likeliest combinations are optimized first, to fill the list. Then
 * each that no bound rules out gets a little work, and the best of them more. The optimizer's time
 * is counted in work, and runs go in batches that know only the results of earlier batches; so a
 * search that ends in time gives the same list on any machine, with any number of threads. */
#include "optimize/search.h"

#include "base/text.h"
#include "optimize/candidates.h"
#include "optimize/current.h"
#include "optimize/shortlist.h"

#include <math.h>

/* Shares of the time limit: by when the meshes must be priced, the likely combinations listed, the
 * open ones listed and tried, and all must end. */
static const double PRICED_SHARE = 0.3, LIKELY_SHARE = 0.55, OPEN_SHARE = 0.7, TRIED_SHARE = 0.8,
                    END_SHARE = 0.9;
/* And in work: for improving the leaders, for all that are still open, and for the winner, which
 * needs less if it has blocks. */
static const double LEADERS_SHARE = 0.025, DEEPENING_SHARE = 0.05, WINNER_SHARE = 0.4,
                    BLOCKS_SHARE = 0.1;

enum { AT_ONCE = 8, LEADERS = 2 };

typedef struct {
    Combination c;
    double merit;   /* of its best plan so far, or 0 */
    double tried_s; /* the most work that a run was allowed */
    bool done;      /* more work would add nothing */
} Entrant;

typedef struct {
    Entrant *items;
    int count;
} Entrants;

/* One run of the optimizer. */
typedef struct {
    Entrant *entrant;
    double needed; /* the merit below which a plan is of no use */
    double limit_s;
    bool quick;
    Trial trial;
} Attempt;

typedef struct {
    const Request *request;
    Space space;
    Current current;
    Trials found;  /* by merit */
    Trial lacking; /* without a pipeline, if none of those fits */
    Attempt runs[AT_ONCE];
    int run_count;
    double spent_s; /* of work */
    Progress progress;
    double runs_share; /* by when the runs at hand must end */
    double began_s, until_share, watched_merit;
    bool cancelled, timed_out;
} Searcher;

/* A batch that nobody chose is rounded up, so that many degrees divide it. */
static int choose_batch(const Trial *now)
{
    const Settings *settings = &now->settings;
    if (setting_given(settings, SET_GLOBAL_BATCH))
        return settings->global_batch;
    if (setting_given(settings, SET_MICROBATCHES))
        return (int)MIN(trial_batch(now), 1 << 30);
    long rounded = (long)settings->gpus * settings->microbatch_size;
    while (rounded < trial_batch(now))
        rounded *= 2;
    return (int)MIN(rounded, 1 << 30);
}

/* The search leaves the headroom free. */
static double roomy_merit(const Trial *trial)
{
    return trial->tight ? 0 : trial_merit(trial);
}

static double best_merit(const Searcher *searcher)
{
    return searcher->found.count ? trial_merit(searcher->found.items) : 0;
}

static double chosen_merit(const Searcher *searcher)
{
    return searcher->found.count ? trial_merit(shortlist_first(&searcher->found)) : 0;
}

static bool report(void *context, const char *task, double task_done)
{
    Searcher *searcher = context;
    const Request *request = searcher->request;
    const Trial *best = searcher->found.items;
    Label what =
        !searcher->found.count
            ? label_of("searching: nothing fits yet")
            : label_of("searching: %.4g samples/s with tp %d, %d rank%s, %s", best->samples_per_s,
                       best->settings.tp, best->ranks, text_plural(best->ranks),
                       setting_choice(SET_SCHEDULE, best->settings.schedule));
    if (request->watch && best_merit(searcher) > searcher->watched_merit && !searcher->cancelled) {
        searcher->watched_merit = best_merit(searcher);
        request->watch(request->watch_context, &best->plan, &best->settings);
    }
    double done = (clock_seconds() - searcher->began_s) / request->time_limit_s;
    searcher->cancelled =
        searcher->cancelled || !progress_report(request->progress, what.text, done);
    return !searcher->cancelled && done < searcher->until_share;
}

/* For work that must end by this share of the time limit. It leaves a CPU to the current settings.
 */
static Crew allow(Searcher *searcher, double share)
{
    searcher->until_share = share;
    return (Crew){.threads = MAX(1, workers_available() - current_is_running(&searcher->current)),
                  .progress = &searcher->progress};
}

static bool goes_on(Searcher *searcher)
{
    searcher->until_share = searcher->runs_share;
    bool in_time = report(searcher, "", NAN);
    searcher->timed_out |= !in_time;
    return in_time;
}

/* Takes over the trial. */
static void keep(Searcher *searcher, Trial *trial)
{
    trials_add(&searcher->found, trial, "%s", "");
    trials_promote_last(&searcher->found, 0);
}

/* A step times its merit; 0 where the merit does not follow from a step. */
static double step_merit_ms(const Searcher *searcher, const Combination *c)
{
    const Settings *settings = &searcher->space.settings;
    return c->ranks && settings->objective != OBJECTIVE_CAPACITY ? 1000.0 * settings->global_batch
                                                                 : 0;
}

static void do_run(void *context, int index, const Progress *progress)
{
    Searcher *searcher = context;
    Attempt *run = &searcher->runs[index];
    const Combination *c = &run->entrant->c;
    Settings settings = space_settings(&searcher->space, c);
    double product = step_merit_ms(searcher, c);
    Plan start = space_start(&searcher->space, c);
    Request request = {.model = searcher->request->model,
                       .settings = &settings,
                       .start = &start,
                       .time_limit_s = run->limit_s,
                       .counts_work = true,
                       .quick = run->quick,
                       .cutoff_ms = !product || (run->quick && c->ranks == 1)
                                        ? 0
                                        : fmin(product / run->needed, 1e300),
                       .progress = progress};
    trial_optimize_in_shape(&run->trial, &request, c->ranks, c->replicas);
    plan_free(&start);
    if (run->trial.model && !run->trial.recomputes && settings.recompute == RECOMPUTE_AUTO &&
        !searcher->space.held[SET_RECOMPUTE])
        run->trial.settings.recompute = RECOMPUTE_NONE;
}

static void take_run(Searcher *searcher, Attempt *run)
{
    Entrant *entrant = run->entrant;
    Prospect *prospect = &entrant->c.prospect;
    Outcome outcome = run->trial.outcome;
    double product = step_merit_ms(searcher, &entrant->c), merit = roomy_merit(&run->trial);
    searcher->spent_s += outcome.seconds;
    entrant->tried_s = run->quick ? 0 : run->limit_s;
    entrant->done = outcome.proven || (!run->quick && !outcome.timed_out);
    if (outcome.proven || (entrant->done && product))
        prospect->most_merit = fmin(prospect->most_merit, fmax(merit, run->needed));
    else if (product && outcome.lower_bound_ms > 0)
        prospect->most_merit =
            fmin(prospect->most_merit, fmax(product / outcome.lower_bound_ms, run->needed));
    if (merit > entrant->merit)
        keep(searcher, &run->trial);
    if (merit == 0 && run->trial.ranks == 1 && !searcher->lacking.model) {
        searcher->lacking = run->trial;
        run->trial = (Trial){0};
    }
    entrant->merit =
        fmax(entrant->merit, product && outcome.ran ? product / outcome.cost_ms : merit);
    trial_free(&run->trial);
}

/* Does the runs that were asked for. Of one that was stopped, only the plan counts. */
static void flush(Searcher *searcher)
{
    Crew crew = allow(searcher, searcher->runs_share);
    bool whole = workers_wait(workers_start(crew.threads, searcher->run_count, do_run, searcher),
                              crew.progress);
    searcher->timed_out |= !whole;
    for (Attempt *run = searcher->runs; run < searcher->runs + searcher->run_count; run++) {
        if (!whole)
            run->trial.outcome = (Outcome){.timed_out = true};
        take_run(searcher, run);
    }
    searcher->run_count = 0;
}

/* False once the time is up. */
static bool ask(Searcher *searcher, Attempt run)
{
    searcher->runs[searcher->run_count++] = run;
    if (searcher->run_count < AT_ONCE)
        return true;
    flush(searcher);
    return goes_on(searcher);
}

/* Alike blocks need no more than their dealt cuts, at first. */
static double first_limit_s(const Searcher *searcher, const Combination *c)
{
    const double least_s = 1e-3, layer_s = 20e-6, asynchronous_s = 0.02;
    if (c->ranks && searcher->space.setup.has_blocks)
        return 1e-9;
    return (c->ranks ? least_s : asynchronous_s) + layer_s * searcher->request->model->layer_count;
}

/* Takes over the combinations, with what is known of those that were tried before. */
static Entrants entrants_of(Combinations list, const Entrants *tried)
{
    Entrants entrants = {NEW(Entrant, list.count), list.count};
    for (int i = 0; i < list.count; i++) {
        Entrant *own = &entrants.items[i];
        own->c = list.items[i];
        for (int k = 0; k < tried->count; k++) {
            const Entrant *before = &tried->items[k];
            if (!combinations_equal(&before->c, &own->c))
                continue;
            *own = *before;
            own->c.prospect.most_merit =
                fmin(before->c.prospect.most_merit, list.items[i].prospect.most_merit);
        }
    }
    free(list.items);
    return entrants;
}

static void fill_list(Searcher *searcher, Entrants *likely)
{
    for (Entrant *own = likely->items; own < likely->items + likely->count; own++)
        if (!ask(searcher, (Attempt){.entrant = own,
                                     .limit_s = first_limit_s(searcher, &own->c),
                                     .quick = true}))
            break;
    flush(searcher);
}

static bool is_open(const Searcher *searcher, const Entrant *entrant)
{
    return !entrant->done && entrant->c.prospect.most_merit > best_merit(searcher);
}

/* One that might be preferred need only come near the best. */
static void try_each(Searcher *searcher, Entrants *open)
{
    for (Entrant *own = open->items; own < open->items + open->count; own++) {
        Settings settings = space_settings(&searcher->space, &own->c);
        double needed = shortlist_needed(&searcher->found, &settings, own->c.ranks);
        if (own->c.prospect.most_merit > needed && !own->done && !own->tried_s &&
            !ask(searcher, (Attempt){.entrant = own,
                                     .needed = needed,
                                     .limit_s = first_limit_s(searcher, &own->c)}))
            break;
    }
    flush(searcher);
}

static int compare_entrants(const void *a, const void *b)
{
    const Entrant *left = a, *right = b;
    if (left->merit != right->merit)
        return left->merit < right->merit ? 1 : -1;
    return (left->c.prospect.merit < right->c.prospect.merit) -
           (left->c.prospect.merit > right->c.prospect.merit);
}

/* Gives the best of the open ones `limit_s` each, until that much work is spent in all. */
static void deepen(Searcher *searcher, Entrants *open, double limit_s, double all_s)
{
    double until_s = searcher->spent_s + all_s;
    if (open->count)
        qsort(open->items, open->count, sizeof(Entrant), compare_entrants);
    for (Entrant *own = open->items; own < open->items + open->count; own++) {
        if (searcher->spent_s + (searcher->run_count + 0.5) * limit_s > until_s)
            flush(searcher);
        if (searcher->spent_s + 0.5 * limit_s > until_s || !goes_on(searcher))
            break;
        if (is_open(searcher, own) &&
            limit_s > fmax(own->tried_s, first_limit_s(searcher, &own->c)))
            ask(searcher,
                (Attempt){.entrant = own, .needed = best_merit(searcher), .limit_s = limit_s});
    }
    flush(searcher);
}

/* Ever fewer get ever more. */
static void deepen_in_rounds(Searcher *searcher, Entrants *open)
{
    enum { ROUNDS = 2, GROWTH = 4 };
    double round_s = DEEPENING_SHARE * searcher->request->time_limit_s / ROUNDS;
    for (int round = ROUNDS - 1; round >= 0; round--)
        deepen(searcher, open, round_s / LEADERS / pow(GROWTH, round), round_s);
}

static Entrant *best_of(const Entrants *entrants, Entrant *best)
{
    for (Entrant *own = entrants->items; own < entrants->items + entrants->count; own++)
        best = !best || own->merit > best->merit ? own : best;
    return best;
}

/* It has time of its own, as it may have been found last. */
static void finish_winner(Searcher *searcher, Entrant *winner)
{
    double share = searcher->space.setup.has_blocks ? BLOCKS_SHARE : WINNER_SHARE;
    searcher->runs_share = END_SHARE;
    if (!winner || winner->merit == 0 || !is_open(searcher, winner) || !goes_on(searcher))
        return;
    ask(searcher, (Attempt){.entrant = winner,
                            .needed = best_merit(searcher),
                            .limit_s = share * searcher->request->time_limit_s});
    flush(searcher);
}

/* Returns the most merit that any plan of the space can have, or NAN. */
static double search_space(Searcher *searcher)
{
    const Space *space = &searcher->space;
    Crew pricing = allow(searcher, PRICED_SHARE);
    Combinations meshes = candidates_meshes(space, &pricing);
    Crew crew = allow(searcher, LIKELY_SHARE);
    Entrants likely = entrants_of(candidates_likely(space, &meshes, &crew), &(Entrants){0});
    searcher->timed_out |= pricing.stopped || crew.stopped;
    fill_list(searcher, &likely);
    current_weigh(&searcher->current, chosen_merit(searcher), &searcher->progress);
    double leaders_s = LEADERS_SHARE * searcher->request->time_limit_s;
    deepen(searcher, &likely, leaders_s / LEADERS, leaders_s);

    crew = allow(searcher, OPEN_SHARE);
    Entrants open =
        entrants_of(candidates_open(space, &meshes, NEARLY * best_merit(searcher), &crew), &likely);
    searcher->timed_out |= crew.stopped;
    try_each(searcher, &open);
    deepen_in_rounds(searcher, &open);
    finish_winner(searcher, best_of(&likely, best_of(&open, NULL)));
    double most = crew.stopped && meshes.count ? meshes.items->prospect.most_merit : 0;
    for (int i = 0; i < open.count; i++)
        most = fmax(most, open.items[i].c.prospect.most_merit);
    free(meshes.items);
    free(likely.items);
    free(open.items);
    return pricing.stopped ? NAN : fmax(most, best_merit(searcher));
}

/* A plan is told how far it is from the best that any settings might give. */
static Outcome outcome_of(const Searcher *searcher, const Trial *trial, double most_merit)
{
    const Settings *settings = &trial->settings;
    double samples = isnan(trial->step_ms) ? settings->microbatch_size : (double)trial_batch(trial);
    bool timed = settings->objective != OBJECTIVE_CAPACITY && roomy_merit(trial) > 0;
    return (Outcome){.ran = true,
                     .proven =
                         !searcher->timed_out && roomy_merit(trial) >= most_merit * (1 - 1e-9),
                     .timed_out = searcher->timed_out,
                     .lower_bound_ms = timed ? 1000 * samples / most_merit : NAN,
                     .seconds = clock_seconds() - searcher->began_s};
}

static void add_unsplit(Searcher *searcher, Trials *shown, double most_merit)
{
    Trial *unsplit = &searcher->lacking;
    for (int i = 0; i < shown->count; i++)
        if (shown->items[i].ranks == 1 && roomy_merit(&shown->items[i]) > 0) {
            text_replace(&shown->items[i].name, "no pipeline");
            return;
        }
    for (int i = searcher->found.count - 1; i >= 0; i--)
        if (searcher->found.items[i].ranks == 1)
            unsplit = &searcher->found.items[i];
    if (!unsplit->model)
        return;
    unsplit->outcome = unsplit->fits ? outcome_of(searcher, unsplit, most_merit) : (Outcome){0};
    trials_add(shown, unsplit, "no pipeline");
}

Trials trials_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT])
{
    Searcher searcher = {.request = request,
                         .progress = {report, &searcher},
                         .began_s = clock_seconds(),
                         .runs_share = TRIED_SHARE,
                         .until_share = PRICED_SHARE};
    current_start(&searcher.current, request, now, &searcher.progress);
    space_open(&searcher.space, now, held, choose_batch(now));
    double most_merit = search_space(&searcher);

    searcher.until_share =
        1 + request_grace_s(&searcher.current.request) / fmax(request->time_limit_s, 1e-9);
    current_weigh(&searcher.current, chosen_merit(&searcher), &searcher.progress);
    Trial current = current_finish(&searcher.current, &searcher.progress);
    double least_merit =
        may_be_tight(&now->settings) ? trial_merit(&current) : roomy_merit(&current);
    searcher.timed_out |= current.outcome.timed_out;
    if (least_merit > chosen_merit(&searcher) && !current.tight)
        keep(&searcher, &current);
    if (least_merit > most_merit && !current.tight) /* with a batch or an order of its own */
        most_merit = NAN;

    Trials shown = shortlist_take(&searcher.found, fmax(least_merit, searcher.current.most_merit));
    for (int i = 0; i < shown.count; i++)
        shown.items[i].outcome = outcome_of(&searcher, &shown.items[i], most_merit);
    if (!shown.count && current.model) {
        current.outcome.timed_out = searcher.timed_out;
        current.outcome.proven &= !searcher.timed_out && most_merit == 0;
        trials_add(&shown, &current, "as it is set");
    } else if (current.tight && least_merit > trial_merit(shown.items)) {
        current.outcome = (Outcome){.ran = true,
                                    .timed_out = searcher.timed_out,
                                    .headroom_price = least_merit / trial_merit(shown.items),
                                    .lower_bound_ms = NAN};
        trials_add(&shown, &current, "as set, tight");
        trials_promote_last(&shown, 0);
    }
    add_unsplit(&searcher, &shown, most_merit);
    shown.cut_short = searcher.timed_out;
    trial_free(&current);
    trial_free(&searcher.lacking);
    trials_free(&searcher.found);
    space_close(&searcher.space);
    return shown;
}

bool search_goes_on(const Request *request, double began_s, int done, int count)
{
    double share = (clock_seconds() - began_s) / request->time_limit_s;
    Label what = label_of("searching: %d of %d combinations", done, count);
    return progress_report(request->progress, what.text, fmax(share, (double)done / count)) &&
           (share <= END_SHARE || !done);
}
