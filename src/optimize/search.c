/* The search over settings. Each combination gets an estimate of its upper bound; they are then
 * optimized from the highest on, until no estimate beats the list of results. */
#include "optimize/search.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/blocks.h"

#include <math.h>

enum { LISTED = 10 };
static const double USUAL_LIMIT_S = 5, LIMIT_EACH_S = 0.05;

typedef struct {
    int values[SETTING_COUNT]; /* of the settings that are varied */
    int schedule, chunks;
    int ranks, replicas; /* 0 leaves them to the optimizer */
    double upper_bound;  /* trial_merit() that it will hardly beat */
    double fill;         /* likewise, the share of memory that it will at least take */
} Combination;

typedef struct {
    const Request *request;
    const Trial *now;
    Settings settings; /* borrowed, with the global batch given */
    const bool *held;
    Combination *combinations;
    int count;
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

static bool is_varied(const Searcher *searcher, SettingId id)
{
    return setting_table[id].searched_to && !searcher->held[id] &&
           trial_setting_limit(searcher->now, id);
}

static void choose(const Searcher *searcher, Settings *settings, SettingId id, int value)
{
    if (searcher->held[id])
        return;
    setting_give(settings, id, value);
    settings->origin[id] = ORIGIN_SEARCH;
}

static Settings settings_for(const Searcher *searcher, const Combination *c)
{
    Settings settings = searcher->settings;
    for (int id = 0; id < SETTING_COUNT; id++)
        if (is_varied(searcher, id))
            choose(searcher, &settings, id, c->values[id]);
    choose(searcher, &settings, SET_SCHEDULE, c->schedule);
    choose(searcher, &settings, SET_CHUNKS, c->chunks);
    return settings;
}

/* Micro-batches' worth of idle time for each rank after the first. */
static double bubble_per_rank(const Combination *c)
{
    bool fills_bubble = c->schedule >= SCHEDULE_INTERLEAVED_ZB && c->schedule <= SCHEDULE_DUALPIPEV;
    return (fills_bubble ? 0.3 : 0.9) / c->chunks;
}

static Load share_of(const Load *total, int ranks)
{
    return (Load){.forward_ms = total->forward_ms / ranks,
                  .backward_ms = total->backward_ms / ranks,
                  .parameter_bytes = total->parameter_bytes / ranks,
                  .expert_bytes = total->expert_bytes / ranks,
                  .copy_bytes = total->copy_bytes / ranks,
                  .trained_parameters = total->trained_parameters / ranks,
                  .expert_parameters = total->expert_parameters / ranks,
                  .saved_bytes = total->saved_bytes / ranks,
                  .kv_bytes = total->kv_bytes / ranks};
}

static void add_shape(Searcher *searcher, const Setup *setup, const Load *total, double block_ms,
                      Combination c)
{
    int microbatches = setup_microbatches(setup, c.ranks, c.replicas);
    int blocks = blocks_in_model(setup->model);
    int most_blocks = (blocks + c.ranks - 1) / c.ranks;
    /* Where the blocks divide evenly, some rank has the head or a block more. */
    double head_ms = load_ms(setup_least_load(setup, setup->model->layer_count - 1));
    double extra_ms = blocks % c.ranks ? 0 : fmin(head_ms, block_ms);
    double rank_ms = fmax(load_ms(total) / c.ranks, most_blocks * block_ms + extra_ms);
    Load share = share_of(total, c.ranks);
    Placement placement = placement_at(setup, 0, 0, c.replicas);
    bool piped = c.ranks * c.chunks > 1;
    rank_ms += stage_add_sharding(setup, &placement, &share, piped);
    double step_ms = microbatches * rank_ms +
                     bubble_per_rank(&c) * (c.ranks - 1) * load_ms(total) / c.ranks +
                     stage_sync_ms(setup, &placement, &share, piped);
    int held = setup->schedule->forward_only ? 1 : MAX(1, MIN(microbatches, c.ranks) / 2);
    Memory memory =
        memory_of_stage(setup, &share, 0, 0, held, c.replicas, placement.capacity_bytes);
    bool capacity = setup->settings.objective == OBJECTIVE_CAPACITY;
    c.upper_bound = capacity ? memory.kv_tokens : 1000.0 * setup->settings.global_batch / step_ms;
    bool alike = setup->variants.device_count == 1 && setup->hardware.rank_count == 1;
    c.fill = !alike ? 0 : memory.total / memory.budget;
    if (c.fill <= 1 || c.ranks == 1)
        APPEND(searcher->combinations, searcher->count, c);
}

static bool allows_replicas(const Setup *setup, Counts fixed, int replicas)
{
    return replicas % mesh_replica_step(setup->mesh) == 0 &&
           setup_microbatches(setup, 1, replicas) && (!fixed.count || replicas == fixed.items[0]);
}

/* A level of its own choosing must have copies to shard over; and few engines can gather weights
 * within a pipeline. */
static bool suits_zero(const Searcher *searcher, const Setup *setup, const Combination *c)
{
    int zero = setup->settings.zero;
    if (zero == searcher->now->settings.zero)
        return true;
    return group_members(mesh_copies(setup->mesh, c->replicas, false)) > 1 &&
           (zero < 3 || c->ranks == 1 || setup_engine(setup)->keeps_gathered);
}

/* The layers' costs under one combination of settings, whatever the schedule. */
typedef struct {
    Setup setup;
    Load total;
    double block_ms; /* of the quickest */
} Costs;

/* Each number of ranks, with as many replicas as the GPUs and the batch allow. */
static void add_shapes(Searcher *searcher, Costs *costs, Combination c)
{
    Setup *setup = &costs->setup;
    const Settings *settings = &setup->settings;
    const Schedule *schedule = &schedule_table[c.schedule];
    if (schedule->fixed_chunks && c.chunks != schedule->usual_chunks)
        return;
    setup->schedule = schedule;
    setup->settings.schedule = c.schedule;
    setup->settings.chunks = c.chunks;
    Counts fixed = counts_of(settings->straight ? "1" : settings->replicas);
    int slots = mesh_replicas_on(setup->mesh, settings->gpus);
    int held_ranks = per_stage_any(settings) ? searcher->now->ranks : settings->stages;
    for (c.ranks = 1, c.replicas = slots; c.ranks * c.chunks <= setup->model->layer_count;
         c.ranks++) {
        c.replicas = MIN(c.replicas, slots / c.ranks);
        while (c.replicas && !allows_replicas(setup, fixed, c.replicas))
            c.replicas--;
        if (!c.replicas)
            break;
        bool pointless = c.ranks == 1 && c.chunks > 1 && !searcher->held[SET_SCHEDULE];

        if (!pointless && suits_zero(searcher, setup, &c) && (!held_ranks || c.ranks == held_ranks))
            add_shape(searcher, setup, &costs->total, costs->block_ms, c);
    }
    free(fixed.items);
}

static bool find_costs(const Searcher *searcher, const Combination *c, Costs *costs)
{
    const Model *model = searcher->request->model;
    Settings settings = settings_for(searcher, c);
    *costs = (Costs){.block_ms = blocks_in_model(model) ? INFINITY : 0};
    if (mesh_gpus(mesh_of(&settings), 1) > settings.gpus ||
        !setup_build(&costs->setup, model, &settings, NULL))
        return false;
    for (int i = 0; i < model->layer_count; i++) {
        load_add(&costs->total, setup_least_load(&costs->setup, i));
        if (model->layers[i].role == ROLE_BLOCK)
            costs->block_ms = fmin(costs->block_ms, load_ms(setup_least_load(&costs->setup, i)));
    }
    return true;
}

static void add_schedules(Searcher *searcher, Combination c)
{
    static const int usual[][2] = {{SCHEDULE_1F1B, 1},        {SCHEDULE_INTERLEAVED, 2},
                                   {SCHEDULE_INTERLEAVED, 4}, {SCHEDULE_INTERLEAVED_ZB, 2},
                                   {SCHEDULE_ZBV, 2},         {SCHEDULE_DUALPIPEV, 2}};
    const Settings *settings = &searcher->now->settings;
    c.schedule = settings->schedule;
    c.chunks = settings->chunks;
    Costs costs;
    if (!find_costs(searcher, &c, &costs))
        return;
    if (schedule_table[c.schedule].order) {
        add_shapes(searcher, &costs, c);
    } else {
        c.upper_bound = INFINITY;
        APPEND(searcher->combinations, searcher->count, c);
    }
    for (int i = 0; i < COUNT_OF(usual); i++) {
        c.schedule = usual[i][0];
        c.chunks = searcher->held[SET_CHUNKS] ? settings->chunks : usual[i][1];
        bool tried = (c.schedule == settings->schedule && c.chunks == settings->chunks) ||
                     (i && usual[i - 1][0] == c.schedule && searcher->held[SET_CHUNKS]);
        if (!tried && settings->schedule != SCHEDULE_SERVE &&
            (!searcher->held[SET_SCHEDULE] || c.schedule == settings->schedule))
            add_shapes(searcher, &costs, c);
    }
    setup_free(&costs.setup);
}

/* ZeRO-2 costs nearly what 3 does, and saves less. Short pieces of a sequence do not hide their
 * ring. */
static bool is_worth_trying(const Trial *now, SettingId id, int value)
{
    enum { SHORTEST_CONTEXT = 2048 };
    switch (id) {
    case SET_RECOMPUTE:
        return value != RECOMPUTE_SELECTIVE || now->traits & HAS_ATTENTION;
    case SET_ZERO:
        return value != 2 && schedule_table[now->settings.schedule].order;
    case SET_CP:
        return value == 1 || now->settings.seq_len / value >= SHORTEST_CONTEXT;
    default:
        return true;
    }
}

/* A varied setting takes its value of now, and each of its choices or each power of two. */
static void list_combinations(Searcher *searcher, SettingId id, Combination c)
{
    while (id < SETTING_COUNT && !is_varied(searcher, id))
        id++;
    if (id == SETTING_COUNT) {
        add_schedules(searcher, c);
        return;
    }
    const Trial *now = searcher->now;
    int current = c.values[id] = (int)setting_number(&now->settings, id);
    list_combinations(searcher, id + 1, c);
    bool doubles = setting_table[id].least > 0;
    for (int value = doubles; value <= trial_setting_limit(now, id); value += doubles ? value : 1) {
        Settings settings = settings_with(&now->settings, id, value);
        c.values[id] = value;
        if (value != current && is_worth_trying(now, id, value) &&
            parts_check_mesh(now->model, &settings, NULL))
            list_combinations(searcher, id + 1, c);
    }
}

/* Those that may fit come first, by upper_bound, and then the others by how little they lack. */
static int compare_bounds(const void *a, const void *b)
{
    const Combination *left = a, *right = b;
    if (left->fill > 1 || right->fill > 1)
        return (left->fill > right->fill) - (left->fill < right->fill);
    return (left->upper_bound < right->upper_bound) - (left->upper_bound > right->upper_bound);
}

static int compare_merits(const void *a, const void *b)
{
    double left = trial_merit(a), right = trial_merit(b);
    return left != right ? (left < right) - (left > right)
                         : ((const Trial *)a)->gpus - ((const Trial *)b)->gpus;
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
        if (trial->settings.tp ==
                (is_varied(searcher, SET_TP) ? c->values[SET_TP] : searcher->settings.tp) &&
            trial->settings.schedule == c->schedule && (trial->ranks == c->ranks || !c->ranks))
            return trial;
    return searcher->best.count == LISTED ? &searcher->best.items[LISTED - 1] : NULL;
}

static bool try_combination(const Searcher *searcher, const Combination *c, Trial *trial)
{
    Settings settings = settings_for(searcher, c);
    Label replicas = label_of("%d", c->replicas);
    if (c->ranks) {
        setting_give(&settings, SET_STAGES, c->ranks);
        settings.replicas = replicas.text;
    }
    Request request = {.model = searcher->request->model,
                       .settings = &settings,
                       .start = searcher->request->start,
                       .time_limit_s = LIMIT_EACH_S,
                       .quick = true};
    if (!trial_optimize(trial, &request, NULL))
        return false;
    /* The shape is the result's, not a limit on later optimizing. */
    trial->settings.stages = searcher->settings.stages;
    trial->settings.origin[SET_STAGES] = searcher->settings.origin[SET_STAGES];
    text_replace(&trial->settings.replicas, searcher->settings.replicas);
    return true;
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
        qsort(searcher->best.items, searcher->best.count, sizeof(Trial), compare_merits);
    }
    trial_free(&trial);
}

/* The settings of now come first, so that however little time is left, the list has their best. */
static void weigh_current(Searcher *searcher)
{
    const double share = 0.25;
    Request request = {.model = searcher->request->model,
                       .settings = &searcher->settings,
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
    for (const Combination *c = searcher->combinations;
         c < searcher->combinations + searcher->count; c++) {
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

static void weigh_combinations(Searcher *searcher, double began_s)
{
    const Request *request = searcher->request;
    double limit_s =
        setting_given(&searcher->settings, SET_TIME_LIMIT) ? request->time_limit_s : USUAL_LIMIT_S;
    for (int i = 0; i < searcher->count; i++) {
        double share = (clock_seconds() - began_s) / limit_s;
        Label what = label_of("searching: %d of %d combinations", i, searcher->count);
        if (!progress_report(request->progress, what.text,
                             fmax(share, (double)i / searcher->count)) ||
            (share > 0.9 && i))
            return;
        weigh_combination(searcher, &searcher->combinations[i]);
    }
}

Trials trials_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT])
{
    double began_s = clock_seconds();
    Trials trials = {0};
    Searcher searcher = {.request = request, .now = now, .settings = now->settings, .held = held};
    if (!setting_given(&now->settings, SET_GLOBAL_BATCH)) {
        setting_give(&searcher.settings, SET_GLOBAL_BATCH, choose_batch(now));
        searcher.settings.origin[SET_GLOBAL_BATCH] = ORIGIN_OPTIMIZER;
    }
    list_combinations(&searcher, 0, (Combination){0});
    if (searcher.count)
        qsort(searcher.combinations, searcher.count, sizeof(Combination), compare_bounds);
    weigh_current(&searcher);
    find_unsplit(&searcher);
    weigh_combinations(&searcher, began_s);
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
    free(searcher.combinations);
    return trials;
}
