#include "optimize/space.h"

#include "base/alloc.h"
#include "model/blocks.h"

#include <math.h>

bool space_varies(const Space *space, SettingId id)
{
    return setting_table[id].searched_to && !space->held[id] && trial_setting_limit(space->now, id);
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
    for (int id = 0; id < SETTING_COUNT; id++)
        if (space_varies(space, id))
            choose(space, &settings, id, c->values[id]);
    choose(space, &settings, SET_SCHEDULE, c->schedule);
    choose(space, &settings, SET_CHUNKS, c->chunks);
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

static void add_shape(Space *space, const Setup *setup, const Load *total, double block_ms,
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
        APPEND(space->combinations, space->count, c);
}

static bool allows_replicas(const Setup *setup, Counts fixed, int replicas)
{
    return replicas % mesh_replica_step(setup->mesh) == 0 &&
           setup_microbatches(setup, 1, replicas) && (!fixed.count || replicas == fixed.items[0]);
}

/* A level of its own choosing must have copies to shard over; and few engines can gather weights
 * within a pipeline. */
static bool suits_zero(const Space *space, const Setup *setup, const Combination *c)
{
    int zero = setup->settings.zero;
    if (zero == space->now->settings.zero)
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
static void add_shapes(Space *space, Costs *costs, Combination c)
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
    int held_ranks = per_stage_any(settings) ? space->now->ranks : settings->stages;
    for (c.ranks = 1, c.replicas = slots; c.ranks * c.chunks <= setup->model->layer_count;
         c.ranks++) {
        c.replicas = MIN(c.replicas, slots / c.ranks);
        while (c.replicas && !allows_replicas(setup, fixed, c.replicas))
            c.replicas--;
        if (!c.replicas)
            break;
        bool pointless = c.ranks == 1 && c.chunks > 1 && !space->held[SET_SCHEDULE];

        if (!pointless && suits_zero(space, setup, &c) && (!held_ranks || c.ranks == held_ranks))
            add_shape(space, setup, &costs->total, costs->block_ms, c);
    }
    free(fixed.items);
}

static bool find_costs(const Space *space, const Combination *c, Costs *costs)
{
    const Model *model = space->now->model;
    Settings settings = space_settings(space, c);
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

static void add_schedules(Space *space, Combination c)
{
    static const int usual[][2] = {{SCHEDULE_1F1B, 1},        {SCHEDULE_INTERLEAVED, 2},
                                   {SCHEDULE_INTERLEAVED, 4}, {SCHEDULE_INTERLEAVED_ZB, 2},
                                   {SCHEDULE_ZBV, 2},         {SCHEDULE_DUALPIPEV, 2}};
    const Settings *settings = &space->now->settings;
    c.schedule = settings->schedule;
    c.chunks = settings->chunks;
    Costs costs;
    if (!find_costs(space, &c, &costs))
        return;
    if (schedule_table[c.schedule].order) {
        add_shapes(space, &costs, c);
    } else {
        c.upper_bound = INFINITY;
        APPEND(space->combinations, space->count, c);
    }
    for (int i = 0; i < COUNT_OF(usual); i++) {
        c.schedule = usual[i][0];
        c.chunks = space->held[SET_CHUNKS] ? settings->chunks : usual[i][1];
        bool tried = (c.schedule == settings->schedule && c.chunks == settings->chunks) ||
                     (i && usual[i - 1][0] == c.schedule && space->held[SET_CHUNKS]);
        if (!tried && settings->schedule != SCHEDULE_SERVE &&
            (!space->held[SET_SCHEDULE] || c.schedule == settings->schedule))
            add_shapes(space, &costs, c);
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
static void list_combinations(Space *space, SettingId id, Combination c)
{
    while (id < SETTING_COUNT && !space_varies(space, id))
        id++;
    if (id == SETTING_COUNT) {
        add_schedules(space, c);
        return;
    }
    const Trial *now = space->now;
    int current = c.values[id] = (int)setting_number(&now->settings, id);
    list_combinations(space, id + 1, c);
    bool doubles = setting_table[id].least > 0;
    for (int value = doubles; value <= trial_setting_limit(now, id); value += doubles ? value : 1) {
        Settings settings = settings_with(&now->settings, id, value);
        c.values[id] = value;
        if (value != current && is_worth_trying(now, id, value) &&
            parts_check_mesh(now->model, &settings, NULL))
            list_combinations(space, id + 1, c);
    }
}

static int compare_bounds(const void *a, const void *b)
{
    const Combination *left = a, *right = b;
    if (left->fill > 1 || right->fill > 1)
        return (left->fill > right->fill) - (left->fill < right->fill);
    return (left->upper_bound < right->upper_bound) - (left->upper_bound > right->upper_bound);
}

void space_list(Space *space)
{
    list_combinations(space, 0, (Combination){0});
    if (space->count)
        qsort(space->combinations, space->count, sizeof(Combination), compare_bounds);
}
