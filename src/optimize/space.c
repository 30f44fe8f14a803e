#include "optimize/space.h"

#include "base/alloc.h"
#include "framework/target.h"
#include "optimize/deal.h"
#include "predict/setup_build.h"

#include <math.h>
#include <string.h>

enum { FEW_CHUNKS = 4, MANY_CHUNKS = 16 };

/* The greatest first. */
static Counts divisors_of(int number)
{
    Counts divisors = {0};
    int root = (int)sqrt(number);
    for (int small = 1; small <= root; small++)
        if (number % small == 0 && small * small != number)
            APPEND(divisors.items, divisors.count, number / small);
    for (int small = root; small; small--)
        if (number % small == 0)
            APPEND(divisors.items, divisors.count, small);
    return divisors;
}

void space_open(Space *space, const Trial *now, const bool *held, int global_batch)
{
    *space = (Space){.now = now,
                     .settings = now->settings,
                     .held = held,
                     .ranks = per_stage_any(&now->settings) ? now->ranks : now->settings.stages,
                     .unsplit = plan_copy(&now->plan),
                     .is_chain = target_needs_model_order(now->settings.target) ||
                                 model_has_one_order(now->model),
                     .batch_divisors = divisors_of(global_batch)};
    if (!setting_given(&now->settings, SET_GLOBAL_BATCH)) {
        setting_give(&space->settings, SET_GLOBAL_BATCH, global_batch);
        space->settings.origin[SET_GLOBAL_BATCH] = ORIGIN_OPTIMIZER;
    }
    if (!held[SET_RECOMPUTE] && !held[SET_RECOMPUTE_LAYERS]) /* auto chooses the blocks */
        setting_forget(&space->settings, SET_RECOMPUTE_LAYERS);
    for (int id = 0; id < SETTING_COUNT && space->varied_count < MOST_VARIED; id++)
        if (setting_table[id].searched_to && !held[id] && trial_setting_limit(now, id))
            space->varied[space->varied_count++] = id;
    for (int i = 0; space->is_chain && i < now->plan.layer_count; i++)
        space->unsplit.order[i] = i;
    plan_set_even(&space->unsplit, now->model, 1);
    plan_set_replicas(&space->unsplit, 1);
    setup_build(&space->setup, now->model, &now->settings, NULL);
}

void space_close(Space *space)
{
    setup_free(&space->setup);
    plan_free(&space->unsplit);
    free(space->batch_divisors.items);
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

bool combinations_equal(const Combination *a, const Combination *b)
{
    return memcmp(a->values, b->values, sizeof a->values) == 0 && a->schedule == b->schedule &&
           a->chunks == b->chunks && a->ranks == b->ranks && a->replicas == b->replicas;
}

/* Recomputation and ZeRO: their least value, 0, takes the least time. */
static bool is_saving(SettingId id)
{
    return setting_table[id].least == 0;
}

/* Beside its value of now, a degree takes the powers of two and the divisors of the GPUs. A
 * micro-batch divides the batch, and beyond the first few it is a power of two. */
static Counts values_of(const Space *space, SettingId id)
{
    enum { FEW_SIZES = 8 };
    const Trial *now = space->now;
    int current = (int)setting_number(&now->settings, id), batch = space->settings.global_batch;
    bool is_degree = setting_table[id].is_degree;
    int most = MIN(trial_setting_limit(now, id), is_degree ? INT_MAX : batch);
    Counts values = {0};
    for (int value = 1; value <= most; value++) {
        bool round = !(value & (value - 1));
        if (is_degree ? !round && now->settings.gpus % value
                      : batch % value || (!round && values.count + 1 >= FEW_SIZES))
            continue;
        Settings settings = settings_with(&now->settings, id, value);
        if (value != current && parts_check_mesh(now->model, &settings, NULL))
            APPEND(values.items, values.count, value);
    }
    APPEND(values.items, values.count, current);
    return values;
}

static double size_of(const Combination *mesh)
{
    double product = 1;
    for (int i = 0; i < MOST_VARIED; i++)
        product *= MAX(1, mesh->values[i]);
    return product;
}

static int compare_sizes(const void *a, const void *b)
{
    double left = size_of(a), right = size_of(b);
    return left != right ? (left > right) - (left < right)
                         : memcmp(a, b, sizeof((Combination *)a)->values);
}

Combinations space_meshes(const Space *space)
{
    Combinations meshes = {0};
    APPEND(meshes.items, meshes.count,
           (Combination){.schedule = space->settings.schedule, .chunks = space->settings.chunks});
    for (int place = 0; place < space->varied_count; place++) {
        if (is_saving(space->varied[place]))
            continue;
        Counts values = values_of(space, space->varied[place]);
        for (int i = 0, count = meshes.count; i < count; i++)
            for (int v = 0; v < values.count; v++) {
                Combination mesh = meshes.items[i];
                mesh.values[place] = values.items[v];
                if (v)
                    APPEND(meshes.items, meshes.count, mesh);
                else
                    meshes.items[i] = mesh;
            }
        free(values.items);
    }
    qsort(meshes.items, meshes.count, sizeof(Combination), compare_sizes);
    return meshes;
}

static int slots_of(const Settings *settings)
{
    return mesh_replicas_on(mesh_of(settings), settings->gpus);
}

double space_most_merit(const Space *space, const Combination *mesh)
{
    Settings settings = space_settings(space, mesh);
    int step = mesh_replica_step(mesh_of(&settings)), slots = slots_of(&settings);
    bool divides = settings.global_batch % ((long)step * settings.microbatch_size) == 0;
    Setup setup;
    if (slots < step || (space->setup.schedule->order && !divides) ||
        !setup_build_like(&setup, &space->setup, &settings))
        return 0;
    Outline outline = outline_of(&setup, &space->unsplit, space->is_chain);
    double merit = outline_most_merit(&outline, slots);
    outline_free(&outline);
    setup_free(&setup);
    return merit;
}

typedef struct {
    int ranks, replicas, microbatches;
} Sizes;

/* The shapes of one combination of the varied settings. */
typedef struct {
    const Space *space;
    Visitor *visitor;
    Setup setup;
    Outline outline;
    Sizes *sizes; /* by ranks */
    int size_count;
} ShapeLister;

static Counts list_replicas(const Space *space, const Setup *setup)
{
    const Settings *settings = &setup->settings;
    Counts fixed = counts_of(settings->straight ? "1" : settings->replicas), allowed = {0};
    int step = mesh_replica_step(setup->mesh), slots = slots_of(settings);
    for (int i = 0; i < space->batch_divisors.count; i++) {
        int replicas = space->batch_divisors.items[i];
        if (replicas <= slots && replicas % step == 0 &&
            (!fixed.count || replicas == fixed.items[0]) && setup_microbatches(setup, 1, replicas))
            APPEND(allowed.items, allowed.count, replicas);
    }
    free(fixed.items);
    return allowed;
}

/* A level of its own choosing must have copies to shard over; and few engines can gather weights
 * within a pipeline. */
static bool suits_zero(const ShapeLister *lister, const Combination *c)
{
    const Setup *setup = &lister->setup;
    int zero = setup->settings.zero;
    if (!zero || zero == lister->space->settings.zero)
        return true;
    return group_members(mesh_copies(setup->mesh, c->replicas, false)) > 1 &&
           (zero < 3 || c->ranks == 1 || setup_engine(setup)->keeps_gathered);
}

/* Those that have the GPUs to beat the visitor's least merit. */
static void list_sizes(ShapeLister *lister)
{
    const Setup *setup = &lister->setup;
    const Visitor *visitor = lister->visitor;
    int slots = slots_of(&setup->settings), held = lister->space->ranks, first = 0;
    int most = outline_most_merit(&lister->outline, slots) > visitor->least_merit ? slots : 1;
    Counts replicas = list_replicas(lister->space, setup);
    most = MIN(most, held ? held : setup->model->layer_count);
    for (int ranks = MAX(1, held); ranks <= most; ranks++) {
        while (first < replicas.count && replicas.items[first] > slots / ranks)
            first++;
        for (int i = first; i < MIN(replicas.count, visitor->usual ? first + 1 : INT_MAX); i++) {
            int count = replicas.items[i];
            if (ranks > 1 &&
                outline_most_merit(&lister->outline, ranks * count) <= visitor->least_merit)
                break;
            APPEND(lister->sizes, lister->size_count,
                   (Sizes){ranks, count, setup_microbatches(setup, ranks, count)});
        }
    }
    free(replicas.items);
}

static void visit_shape(ShapeLister *lister, Combination c, int microbatches)
{
    const Settings *settings = &lister->setup.settings;
    Visitor *visitor = lister->visitor;
    bool timed = c.ranks > 1 && settings->objective != OBJECTIVE_CAPACITY;
    if (!target_check_schedule(settings->target, settings, c.ranks, microbatches, NULL) ||
        (timed &&
         visitor->least_merit * prospect_passes_ms(&lister->outline, c.ranks, microbatches) >=
             1000.0 * settings->global_batch) ||
        !suits_zero(lister, &c))
        return;
    c.prospect = prospect_of(&lister->outline, c.ranks, c.replicas);
    visitor->visit(visitor, &lister->outline, c);
}

/* Two, or as many as divide a rank's blocks; or without blocks, a few. */
static bool has_usual_chunks(const ShapeLister *lister, const Combination *c)
{
    int blocks = (lister->outline.blocks + c->ranks - 1) / c->ranks;
    return c->chunks <= 2 || lister->space->held[SET_CHUNKS] ||
           (blocks ? blocks % c->chunks == 0 : c->chunks == FEW_CHUNKS);
}

/* A single rank gains nothing by any other schedule than 1f1b. */
static int fewest_ranks(const Space *space, const Combination *c)
{
    bool given = space->held[SET_SCHEDULE] || (space->held[SET_CHUNKS] && c->chunks > 1);
    bool plain = c->schedule == SCHEDULE_1F1B || c->schedule == SCHEDULE_SERVE;
    return given || plain ? 1 : 2;
}

static void visit_sizes(ShapeLister *lister, Combination c)
{
    const Visitor *visitor = lister->visitor;
    int fewest = fewest_ranks(lister->space, &c),
        most = lister->setup.model->layer_count / c.chunks;
    setup_reschedule(&lister->setup, c.schedule, c.chunks);
    for (int i = 0; i < lister->size_count && lister->sizes[i].ranks <= most &&
                    progress_report(visitor->progress, "", NAN);
         i++) {
        c.ranks = lister->sizes[i].ranks;
        c.replicas = lister->sizes[i].replicas;
        if (c.ranks >= fewest && (!visitor->usual || has_usual_chunks(lister, &c)))
            visit_shape(lister, c, lister->sizes[i].microbatches);
    }
}

static bool may_choose(const ShapeLister *lister, int schedule)
{
    const Space *space = lister->space;
    int now = space->settings.schedule;
    if (!schedule_table[schedule].order || !target_has_schedule(space->settings.target, schedule))
        return false;
    return schedule == now ||
           (!space->held[SET_SCHEDULE] && schedule != SCHEDULE_SERVE && now != SCHEDULE_SERVE &&
            !(schedule == SCHEDULE_GPIPE && lister->visitor->usual));
}

static void visit_chunks(ShapeLister *lister, Combination c)
{
    const Space *space = lister->space;
    const Schedule *schedule = &schedule_table[c.schedule];
    bool usual = lister->visitor->usual;
    int least = usual && c.schedule == SCHEDULE_INTERLEAVED ? 2 : 1;
    int most = usual ? MANY_CHUNKS : (int)setting_table[SET_CHUNKS].most;
    if (space->held[SET_CHUNKS])
        least = most = space->settings.chunks;
    if (schedule->fixed_chunks) {
        least = MAX(least, schedule->usual_chunks);
        most = MIN(most, schedule->usual_chunks);
    }
    int fewest = lister->sizes->ranks, most_ranks = lister->sizes[lister->size_count - 1].ranks;
    most = MIN(most, lister->setup.model->layer_count / fewest);
    for (c.chunks = least; c.chunks <= most && most_ranks >= fewest_ranks(space, &c); c.chunks++)
        visit_sizes(lister, c);
}

static void visit_priced(const Space *space, Combination c, Visitor *visitor)
{
    Settings settings = space_settings(space, &c);
    ShapeLister lister = {.space = space, .visitor = visitor};
    if (!progress_report(visitor->progress, "", NAN) ||
        !setup_build_like(&lister.setup, &space->setup, &settings))
        return;
    lister.outline = outline_of(&lister.setup, &space->unsplit, space->is_chain);
    if (lister.setup.schedule->order) {
        list_sizes(&lister);
        for (c.schedule = 0; lister.size_count && c.schedule < SCHEDULE_COUNT; c.schedule++)
            if (may_choose(&lister, c.schedule))
                visit_chunks(&lister, c);
    } else {
        double merit = outline_most_merit(&lister.outline, slots_of(&settings));
        c.prospect = (Prospect){.most_merit = merit, .merit = merit};
        visitor->visit(visitor, &lister.outline, c);
    }
    free(lister.sizes);
    outline_free(&lister.outline);
    setup_free(&lister.setup);
}

/* Auto gives the speed of no recomputation where that fits, and at least that of full. */
static bool takes_auto(const Space *space, const Combination *c)
{
    Settings settings = space_settings(space, c);
    setting_give(&settings, SET_RECOMPUTE, RECOMPUTE_AUTO);
    return schedule_table[c->schedule].order && !space->held[SET_RECOMPUTE_LAYERS] &&
           target_check_settings(&settings, space->now->model, &space->unsplit, 1, 1, NULL);
}

static bool takes_saving(const Space *space, const Combination *c, SettingId id, int value,
                         bool usual)
{
    if (id != SET_RECOMPUTE)
        return schedule_table[c->schedule].order || value == setting_number(&space->settings, id);
    if (value == RECOMPUTE_SELECTIVE)
        return space->now->traits & HAS_ATTENTION;
    return (value == RECOMPUTE_FULL && usual) || takes_auto(space, c) == (value == RECOMPUTE_AUTO);
}

static void visit_savings(const Space *space, int place, Combination c, Visitor *visitor)
{
    while (place < space->varied_count && !is_saving(space->varied[place]))
        place++;
    if (place == space->varied_count) {
        visit_priced(space, c, visitor);
        return;
    }
    SettingId id = space->varied[place];
    /* Of equal ones a visitor keeps the first, so auto, which may come to nothing, leads. */
    int count = id == SET_RECOMPUTE ? RECOMPUTE_COUNT : trial_setting_limit(space->now, id) + 1;
    for (int i = 0; i < count; i++) {
        c.values[place] = id == SET_RECOMPUTE ? (RECOMPUTE_AUTO + i) % count : i;
        if (takes_saving(space, &c, id, c.values[place], visitor->usual))
            visit_savings(space, place + 1, c, visitor);
    }
}

void space_visit(const Space *space, const Combination *mesh, Visitor *visitor)
{
    Combination c = *mesh;
    visit_savings(space, 0, c, visitor);
    if (schedule_table[c.schedule].order || space->held[SET_SCHEDULE])
        return;
    c.schedule = SCHEDULE_1F1B;
    visit_savings(space, 0, c, visitor);
}

Plan space_start(const Space *space, const Combination *c)
{
    Settings settings = space_settings(space, c);
    Plan plan = plan_copy(&space->now->plan);
    Setup setup;
    if (!c->ranks ||
        memcmp(plan.order, space->unsplit.order, plan.layer_count * sizeof(int)) != 0 ||
        !setup_build_like(&setup, &space->setup, &settings))
        return plan;
    Outline outline = outline_of(&setup, &space->unsplit, space->is_chain);
    double low_ms = 1000.0 * settings.global_batch / c->prospect.most_merit;
    deal_cut(&outline, (Deal){c->ranks, c->replicas, low_ms, INFINITY}, &plan);
    outline_free(&outline);
    setup_free(&setup);
    return plan;
}

bool space_target_allows(const Space *space, const Setup *setup, const Combination *c)
{
    return target_check_settings(&setup->settings, setup->model, &space->unsplit, MAX(1, c->ranks),
                                 MAX(1, c->replicas), NULL);
}
