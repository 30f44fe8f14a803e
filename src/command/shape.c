#include "command/shape.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/layout.h"
#include "framework/target.h"
#include "model/assign.h"
#include "model/blocks.h"
#include "model/selection.h"

enum { USUAL_GPUS = 4 };

static void ensure_plan(State *state)
{
    if (state->plan.order)
        return;
    state->plan = plan_new(state->model->layer_count);
    state_drop_cuts(state);
}

void state_drop_cuts(State *state)
{
    state->plan.stage_count = 0;
}

static bool take_split(State *state, Error *error)
{
    Counts sizes = counts_of(state->settings.split);
    long sum = 0;
    for (int s = 0; s < sizes.count; s++)
        sum += sizes.items[s];
    bool ok =
        sum == state->model->layer_count ||
        fail_usage(error, "split adds up to %ld layers, but the model has %d%s", sum,
                   state->model->layer_count,
                   state->model->traits & COUNTS_TOKENS ? ", with the embedding and the head" : "");
    if (ok && sizes.count != state->plan.stage_count) {
        plan_set_sizes(&state->plan, sizes.items, sizes.count);
    } else if (ok) { /* the same stages keep their replicas */
        for (int s = 0; s < sizes.count; s++)
            state->plan.first[s + 1] = state->plan.first[s] + sizes.items[s];
    }
    free(sizes.items);
    return ok;
}

/* Those that the global batch calls for, if the number of micro-batches is given too; else 0. */
static int implied_replicas(const Settings *settings)
{
    long batch = (long)settings->microbatches * MAX(1, settings->microbatch_size);
    bool implied = setting_given(settings, SET_GLOBAL_BATCH) &&
                   setting_given(settings, SET_MICROBATCHES) && batch && !settings->straight &&
                   settings->schedule != SCHEDULE_PIPEDREAM &&
                   settings->schedule != SCHEDULE_SERVE && settings->global_batch % batch == 0;
    return implied ? (int)(settings->global_batch / batch) : 0;
}

bool state_derive_replicas(State *state, const Setup *setup)
{
    const Settings *settings = &state->settings;
    Settings in_force = *settings;
    in_force.schedule = setup->settings.schedule;
    in_force.microbatch_size = setup->settings.microbatch_size;
    int replicas = implied_replicas(&in_force);
    bool derives = replicas && !settings->replicas &&
                   settings->origin[SET_GLOBAL_BATCH] == ORIGIN_USER &&
                   settings->origin[SET_MICROBATCHES] == ORIGIN_USER;
    if (derives)
        plan_set_replicas(&state->plan, replicas);
    return derives;
}

static int usual_replicas(const Settings *settings)
{
    Counts replicas = counts_of(settings->replicas);
    int usual = replicas.count
                    ? replicas.items[0]
                    : MAX(implied_replicas(settings), mesh_replica_step(mesh_of(settings)));
    free(replicas.items);
    return MAX(1, usual);
}

/* A layout with several times as many stages as there are ranks is an interleaved one. */
static void infer_chunks(Settings *settings, int stage_count)
{
    int ranks = settings->stages;
    if (!ranks && setting_given(settings, SET_GPUS))
        ranks = mesh_replicas_on(mesh_of(settings), settings->gpus) / usual_replicas(settings);
    if (setting_given(settings, SET_CHUNKS) || !ranks || stage_count <= ranks ||
        stage_count % ranks)
        return;
    int chunks = stage_count / ranks;
    setting_give(settings, SET_CHUNKS, chunks);
    if (!setting_given(settings, SET_SCHEDULE))
        setting_give(settings, SET_SCHEDULE, SCHEDULE_INTERLEAVED);
}

/* Back to the model's order. A pin stays after its layer. */
static void restart_plan(State *state)
{
    Plan old = state->plan;
    state->plan = plan_new(old.layer_count);
    for (int i = 0; i < old.layer_count; i++) {
        state->plan.forbidden[i] = old.forbidden[i];
        if (old.pinned[i] && old.order[i - 1] + 1 < old.layer_count)
            state->plan.pinned[old.order[i - 1] + 1] = true;
    }
    plan_free(&old);
}

bool state_take_cuts(State *state, Error *error)
{
    Settings *settings = &state->settings;
    ensure_plan(state);
    if (settings->split && settings->layout)
        return fail_usage(error, "split and layout both give the cuts: use one of them");
    if (settings->order && !plan_reorder(&state->plan, state->model, settings->order, error))
        return fail_at(error, "order");
    if (settings->split)
        return take_split(state, error);
    if (!settings->layout)
        return true;
    restart_plan(state);
    int mtp;
    if (!layout_read(settings->layout, state->model, &state->plan, &mtp, error))
        return false;
    if (mtp && setting_given(settings, SET_MTP) && settings->mtp != mtp)
        return fail_usage(error, "layout: it has %d m, but mtp is %d: give one of them", mtp,
                          settings->mtp);
    if (mtp && !setting_set(settings, SET_MTP, label_of("%d", mtp).text, error))
        return fail_at(error, "layout");
    infer_chunks(settings, state->plan.stage_count);
    return true;
}

/* The GPUs to plan for when neither the user nor a plan says. */
static int usual_gpus(const Setup *setup)
{
    if (setup_cluster(setup)->gpu_limit)
        return setup_cluster(setup)->gpu_limit;
    return setup->settings.hardware ? setup_cluster(setup)->kinds[0].gpus_per_node : USUAL_GPUS;
}

static bool cut_evenly(State *state, const Setup *setup, int stage_count, Error *error)
{
    const Settings *settings = &setup->settings;
    const Model *model = state->model;
    if (!stage_count) {
        int gpus = settings->gpus ? settings->gpus : usual_gpus(setup);
        int units = 1;
        for (int i = 1; i < model->layer_count; i++)
            units += target_allows_cut(settings->target, model, i);
        if (model->traits & COUNTS_TOKENS)
            units = MIN(units, blocks_in_model(model));
        int ranks = mesh_replicas_on(setup->mesh, gpus) / usual_replicas(settings);
        stage_count = MAX(1, MIN(ranks, units / settings->chunks)) * settings->chunks;
    }
    if (stage_count > model->layer_count)
        return fail_usage(error, "%d stages need as many layers, but the model has %d", stage_count,
                          model->layer_count);
    if (settings->target != TARGET_NONE)
        restart_plan(state);
    return target_default_split(settings->target, model, stage_count, &state->plan, error);
}

Plan state_default_split(const State *state, int stage_count)
{
    if (state->settings.target == TARGET_NONE)
        return (Plan){0};
    Plan plan = plan_new(state->model->layer_count);
    if (target_default_split(state->settings.target, state->model, stage_count, &plan, NULL))
        plan_set_replicas(&plan, state->plan.replicas[0]);
    else
        plan_free(&plan);
    return plan;
}

static bool take_replicas(Plan *plan, const Settings *settings, Counts replicas, Error *error)
{
    int ranks = MAX(1, plan->stage_count / settings->chunks);
    long batch = (long)settings->microbatches * settings->microbatch_size;
    if (batch && settings->global_batch && replicas.count == 1 &&
        (double)batch * replicas.items[0] != settings->global_batch)
        return fail_usage(
            error,
            "global-batch %d is not microbatches * microbatch-size * replicas, which is %.0f",
            settings->global_batch, (double)batch * replicas.items[0]);
    if (replicas.count > 1 && replicas.count != ranks && replicas.count != plan->stage_count)
        return fail_usage(error, "replicas has %d entries, but the plan has %d stage%s",
                          replicas.count, plan->stage_count, text_plural(plan->stage_count));
    for (int s = 0; s < plan->stage_count; s++) {
        int *count = &plan->replicas[s];
        if (replicas.count)
            *count = replicas.items[s % replicas.count];
        else
            *count = settings->straight ? 1 : MAX(*count, mesh_replica_step(mesh_of(settings)));
        if (settings->straight && *count > 1)
            return fail_usage(error, "straight allows no replicas, but replicas is %s",
                              settings->replicas);
    }
    return true;
}

static bool take_mark(State *state, SettingId id, const int *positions, int layer, Error *error)
{
    bool last = positions[layer] + 1 == state->plan.layer_count;
    if (id == SET_PIN && !last)
        state->plan.pinned[positions[layer] + 1] = true;
    else if (id == SET_FORBID && (!last || plan_partner(state->model, layer) >= 0))
        state->plan.forbidden[layer] = true;
    else
        return fail_usage(error, "there can be no cut after the last layer");
    return true;
}

static bool take_marks(State *state, SettingId id, const char *names, Error *error)
{
    Strings patterns = selection_split(names);
    int *positions = patterns.count ? plan_positions(&state->plan) : NULL;
    bool ok = true;
    for (int p = 0; ok && p < patterns.count; p++) {
        Counts layers;
        ok = selection_require(state->model, patterns.items[p], &layers, error);
        /* Among several, the last layer is passed over. */
        for (int i = 0; i < layers.count; i++)
            ok = take_mark(state, id, positions, layers.items[i], error) || layers.count > 1;
        free(layers.items);
    }
    free(positions);
    strings_free(&patterns);
    return ok || fail_at(error, "%s", setting_table[id].name);
}

static bool take_assignments(State *state, Error *error)
{
    Strings entries = selection_split(state->settings.assign);
    Error cause;
    bool ok = true;
    for (int i = 0, stage, moved; ok && i < entries.count; i++) {
        const char *value = selection_cut_value(entries.items[i]);
        Counts layers = {0};
        ok = (value || fail(&cause, "'%.60s' is not LAYER=STAGE", entries.items[i])) &&
             parse_count(value, 0, MAX_LAYERS, &stage, &cause) &&
             selection_require(state->model, entries.items[i], &layers, &cause) &&
             plan_assign(&state->plan, state->model, layers, stage, &moved, &cause);
        free(layers.items);
    }
    strings_free(&entries);
    return ok || fail_usage(error, "assign: %s", cause.message);
}

static bool take_shape(State *state, const Setup *setup, Counts replicas, Error *error)
{
    const Settings *settings = &setup->settings;
    Plan *plan = &state->plan;
    int ranks = settings->stages ? settings->stages : replicas.count > 1 ? replicas.count : 0;
    if (!ranks && !plan->stage_count)
        ranks = per_stage_ranks(settings);
    int wanted = ranks * settings->chunks;
    bool is_new = settings->split || settings->layout || !plan->stage_count ||
                  (wanted && wanted != plan->stage_count);
    if (settings->split || settings->layout) {
        if (settings->stages && wanted != plan->stage_count)
            return fail_usage(error, "%s gives %d stages, but stages %d asks for %d",
                              settings->split ? "split" : "layout", plan->stage_count, ranks,
                              wanted);
    } else if (is_new) {
        if (!cut_evenly(state, setup, wanted, error))
            return false;
        if (!wanted && !state->settings.gpus)
            state->settings.gpus = usual_gpus(setup);
    }
    if (is_new && implied_replicas(settings))
        plan_set_replicas(plan, implied_replicas(settings));
    return take_replicas(plan, settings, replicas, error);
}

bool state_shape_plan(State *state, const Setup *setup, Error *error)
{
    Settings *settings = &state->settings;
    Counts replicas = counts_of(settings->replicas);
    bool ok = take_shape(state, setup, replicas, error) && take_assignments(state, error) &&
              take_marks(state, SET_PIN, settings->pin, error) &&
              take_marks(state, SET_FORBID, settings->forbid, error);
    free(replicas.items);
    if (!ok)
        return false;
    settings_unset_all(settings, EFFECT_ONCE);
    if (!setting_given(settings, SET_GPUS)) {
        long needed = plan_gpus(&setup->settings, &state->plan);
        int least = settings->hardware ? usual_gpus(setup) : 1;
        settings->gpus = (int)MIN(MAX_GPUS, MAX(needed, MAX(least, settings->gpus)));
    }
    return true;
}

void state_release_shape(State *state, int chunks)
{
    Settings *settings = &state->settings;
    const Plan *plan = &state->plan;
    Counts replicas = counts_of(settings->replicas);
    bool same = replicas.count == 1 || replicas.count == plan->stage_count, straight = true;
    for (int s = 0; s < plan->stage_count; s++) {
        same = same && plan->replicas[s] == replicas.items[s % replicas.count];
        straight &= plan->replicas[s] == 1;
    }
    free(replicas.items);
    if (!same)
        setting_unset(settings, SET_REPLICAS);
    if (!straight)
        setting_unset(settings, SET_STRAIGHT);
    if (settings->stages * chunks != plan->stage_count)
        setting_unset(settings, SET_STAGES);
}
