#include "optimize/space.h"

#include "base/alloc.h"
#include "framework/target.h"

#include <math.h>

enum { MOST_COMBINATIONS = 500000 };

Space space_new(const Trial *now, const Settings *settings, const bool *held)
{
    Space space = {.now = now, .settings = *settings, .held = held};
    for (int id = 0; id < SETTING_COUNT && space.varied_count < MOST_VARIED; id++)
        if (setting_table[id].searched_to && !held[id] && trial_setting_limit(now, id))
            space.varied[space.varied_count++] = id;
    return space;
}

static void choose(const Space *space, Settings *settings, SettingId id, int value)
{
    if (space->held[id])
        return;
    setting_give(settings, id, value);
    settings->origin[id] = ORIGIN_SEARCH;
}

Settings space_settings(const Space *space, const Combination *c)
{
    Settings settings = space->settings;
    for (int i = 0; i < space->varied_count; i++)
        choose(space, &settings, space->varied[i], c->values[i]);
    choose(space, &settings, SET_SCHEDULE, c->schedule);
    choose(space, &settings, SET_CHUNKS, c->chunks);
    return settings;
}

/* One combination of the settings that decide the layers' costs. */
typedef struct {
    Space *space;
    Setup setup;
    Whole whole;
    Counts replicas; /* that the GPUs and the batch allow, most first */
} Lister;

static Counts list_replicas(const Setup *setup)
{
    const Settings *settings = &setup->settings;
    Counts fixed = counts_of(settings->straight ? "1" : settings->replicas), allowed = {0};
    int step = mesh_replica_step(setup->mesh),
        most = MIN(mesh_replicas_on(setup->mesh, settings->gpus), settings->global_batch);
    for (int replicas = most / step * step; replicas; replicas -= step)
        if ((!fixed.count || replicas == fixed.items[0]) &&
            settings->global_batch % replicas == 0 && setup_microbatches(setup, 1, replicas))
            APPEND(allowed.items, allowed.count, replicas);
    free(fixed.items);
    return allowed;
}

/* A level of its own choosing must have copies to shard over; and few engines can gather weights
 * within a pipeline. */
static bool suits_zero(const Lister *lister, const Combination *c)
{
    const Setup *setup = &lister->setup;
    int zero = setup->settings.zero;
    if (zero == lister->space->now->settings.zero)
        return true;
    return group_members(mesh_copies(setup->mesh, c->replicas, false)) > 1 &&
           (zero < 3 || c->ranks == 1 || setup_engine(setup)->keeps_gathered);
}

/* A single rank is listed even if it cannot fit, to show what it lacks. */
static void add_shape(Lister *lister, Combination c)
{
    Space *space = lister->space;
    const Setup *setup = &lister->setup;
    if (!suits_zero(lister, &c) ||
        !target_check_schedule(setup->settings.target, &setup->settings, c.ranks,
                               setup_microbatches(setup, c.ranks, c.replicas), NULL))
        return;
    c.prospect = prospect_of(&lister->whole, setup, c.ranks, c.replicas);
    if (space->whole ? c.prospect.least_fill <= 1 && c.prospect.most_merit > space->least_merit
                     : c.prospect.fill <= 1 || c.ranks == 1)
        APPEND(space->combinations, space->count, c);
}

static void add_replicas(Lister *lister, Combination c)
{
    const Setup *setup = &lister->setup;
    int slots = mesh_replicas_on(setup->mesh, setup->settings.gpus);
    for (int i = 0; i < lister->replicas.count; i++) {
        c.replicas = lister->replicas.items[i];
        if (c.replicas > slots / c.ranks)
            continue;
        if (whole_most_merit(&lister->whole, setup, c.ranks * c.replicas) <=
            lister->space->least_merit)
            return;
        add_shape(lister, c);
        if (!lister->space->whole)
            return;
    }
}

/* A single rank gains nothing by chunks. */
static void add_ranks(Lister *lister, Combination c)
{
    Setup *setup = &lister->setup;
    const Space *space = lister->space;
    const Settings *settings = &setup->settings;
    setup->schedule = &schedule_table[c.schedule];
    setup->settings.schedule = c.schedule;
    setup->settings.chunks = c.chunks;
    int held = per_stage_any(settings) ? space->now->ranks : settings->stages;
    int most =
        MIN(setup->model->layer_count / c.chunks, mesh_replicas_on(setup->mesh, settings->gpus));
    bool chosen = c.chunks > 1 && !space->held[SET_SCHEDULE] && !space->held[SET_CHUNKS];
    for (c.ranks = MAX(held, 1 + chosen); c.ranks <= (held ? MIN(held, most) : most); c.ranks++)
        add_replicas(lister, c);
}

static bool may_choose(const Space *space, int schedule, int chunks)
{
    const Settings *now = &space->now->settings;
    const Schedule *record = &schedule_table[schedule];
    if (schedule == now->schedule && chunks == now->chunks)
        return record->order;
    bool usual = schedule != SCHEDULE_GPIPE && chunks <= 8 && !(chunks & (chunks - 1));
    return record->order && !record->forward_only && now->schedule != SCHEDULE_SERVE &&
           (record->fixed_chunks ? chunks == record->usual_chunks : chunks > 1) &&
           (!space->held[SET_SCHEDULE] || schedule == now->schedule) &&
           (space->held[SET_CHUNKS] ? chunks == now->chunks : usual || space->whole);
}

static void add_schedules(Lister *lister, Combination c)
{
    Space *space = lister->space;
    int most_chunks = MIN(lister->setup.model->layer_count, (int)setting_table[SET_CHUNKS].most);
    if (!schedule_table[c.schedule].order) {
        c.prospect = (Prospect){.most_merit = INFINITY, .merit = INFINITY};
        APPEND(space->combinations, space->count, c);
    }
    for (c.schedule = 0; c.schedule < SCHEDULE_COUNT; c.schedule++)
        for (c.chunks = 1; c.chunks <= most_chunks; c.chunks++) {
            if (!may_choose(space, c.schedule, c.chunks))
                continue;
            space->cut_short |=
                space->count > MOST_COMBINATIONS || clock_seconds() > space->deadline_s;
            if (!space->cut_short)
                add_ranks(lister, c);
        }
}

static void add_priced(Space *space, Combination c)
{
    c.schedule = space->now->settings.schedule;
    c.chunks = space->now->settings.chunks;
    Settings settings = space_settings(space, &c);
    Lister lister = {space};
    int slots = mesh_replicas_on(mesh_of(&settings), settings.gpus);
    space->cut_short |= clock_seconds() > space->deadline_s;
    if (!slots || space->cut_short ||
        !setup_build(&lister.setup, space->now->model, &settings, NULL))
        return;
    lister.whole = whole_of(&lister.setup);
    if (whole_most_merit(&lister.whole, &lister.setup, slots) > space->least_merit) {
        const Schedule *own = lister.setup.schedule;
        lister.setup.schedule = own->order ? own : &schedule_table[SCHEDULE_1F1B];
        lister.replicas = list_replicas(&lister.setup);
        add_schedules(&lister, c);
    }
    free(lister.replicas.items);
    setup_free(&lister.setup);
}

/* ZeRO-2 costs nearly what 3 does, and saves less. Short pieces of a sequence do not hide their
 * ring, and a large micro-batch gains nothing more. */
static bool is_worth_trying(const Space *space, SettingId id, int value)
{
    enum { SHORTEST_CONTEXT = 2048, USUAL_TP = 16, MOST_TOKENS = 32768 };
    const Trial *now = space->now;
    switch (id) {
    case SET_RECOMPUTE:
        return value != RECOMPUTE_SELECTIVE || now->traits & HAS_ATTENTION;
    case SET_ZERO:
        return (value != 2 || space->whole) && schedule_table[now->settings.schedule].order;
    case SET_CP:
        return space->whole || value == 1 ||
               now->settings.seq_len >= (long)value * SHORTEST_CONTEXT;
    case SET_TP:
        return space->whole || value <= MAX(now->settings.gpus_per_node, USUAL_TP);
    case SET_MICROBATCH_SIZE:
        return space->whole || !(now->traits & COUNTS_TOKENS) ||
               (long)value * now->settings.seq_len <= MOST_TOKENS;
    default:
        return true;
    }
}

/* A varied setting takes its value of now, and each of its choices or each power of two. */
static void list_combinations(Space *space, int place, Combination c)
{
    if (place == space->varied_count) {
        add_priced(space, c);
        return;
    }
    const Trial *now = space->now;
    SettingId id = space->varied[place];
    int current = c.values[place] = (int)setting_number(&now->settings, id);
    list_combinations(space, place + 1, c);
    bool doubles = setting_table[id].least > 0;
    for (int value = doubles; value <= trial_setting_limit(now, id) && !space->cut_short;
         value += doubles ? value : 1) {
        Settings settings = settings_with(&now->settings, id, value);
        c.values[place] = value;
        if (value != current && is_worth_trying(space, id, value) &&
            parts_check_mesh(now->model, &settings, NULL))
            list_combinations(space, place + 1, c);
    }
}

static int compare_prospects(const void *a, const void *b)
{
    Prospect left = ((const Combination *)a)->prospect, right = ((const Combination *)b)->prospect;
    if (left.fill > 1 || right.fill > 1)
        return (left.fill > right.fill) - (left.fill < right.fill);
    return (left.merit < right.merit) - (left.merit > right.merit);
}

void space_list(Space *space)
{
    space->count = 0;
    space->cut_short = false;
    list_combinations(space, 0, (Combination){0});
    if (space->count)
        qsort(space->combinations, space->count, sizeof(Combination), compare_prospects);
}
