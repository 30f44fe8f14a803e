#include "command/state.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

void state_drop_rivals(State *state, SettingId id)
{
    Settings *settings = &state->settings;
    for (const SettingId *rival = setting_table[id].rivals; rival && *rival != SETTING_COUNT;
         rival++)
        setting_unset(settings, *rival);
    bool unchunked = settings->chunks == 1 && settings->origin[SET_CHUNKS] >= ORIGIN_SEARCH;
    if (id == SET_SCHEDULE && (schedule_table[settings->schedule].fixed_chunks || unchunked))
        setting_unset(settings, SET_CHUNKS);
    if (id == SET_SCHEDULE && settings->schedule != SCHEDULE_SERVE)
        setting_unset(settings, SET_OBJECTIVE);
    if (id == SET_SCHEDULE &&
        engine_serves(settings->engine) != (settings->schedule == SCHEDULE_SERVE))
        setting_unset(settings, SET_ENGINE);
    if ((id == SET_MICROBATCH_SIZE || id == SET_REPLICAS) &&
        setting_given(settings, SET_GLOBAL_BATCH))
        setting_unset(settings, SET_MICROBATCHES);
    bool listed = settings->replicas && strchr(settings->replicas, ',');
    if (listed && (id == SET_SPLIT || id == SET_STAGES || id == SET_LAYOUT))
        setting_unset(settings, SET_REPLICAS);
    if (listed && id == SET_REPLICAS)
        setting_unset(settings, SET_STAGES);
}

void state_unset(State *state, SettingId id)
{
    setting_unset(&state->settings, id);
    if (id == SET_OUTPUT_LEN && state->settings.objective == OBJECTIVE_LATENCY)
        setting_unset(&state->settings, SET_OBJECTIVE);
    if (id == SET_HARDWARE)
        setting_unset(&state->settings, SET_HARDWARE_TEXT);
    if (state->plan.order && (id == SET_PIN || id == SET_FORBID))
        memset(id == SET_PIN ? state->plan.pinned : state->plan.forbidden, 0,
               state->plan.layer_count);
}

static void note_file(State *state)
{
    const Plan *plan = &state->plan;
    for (int id = 0; id < SETTING_COUNT; id++)
        state->in_file[id] = setting_given(&state->settings, id);
    state->in_file[SET_ORDER] |= plan_is_reordered(plan);
    for (int i = 0; i < plan->layer_count; i++) {
        state->in_file[SET_PIN] |= plan->pinned[i];
        state->in_file[SET_FORBID] |= plan->forbidden[i];
    }
}

static void override(State *state, const Settings *settings)
{
    /* A shape that was saved gives way to one that is asked for now. */
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool shapes =
            setting_table[id].effect == EFFECT_SHAPE || id == SET_SPLIT || id == SET_LAYOUT;
        if (shapes && setting_given(settings, id))
            settings_unset_all(&state->settings, EFFECT_SHAPE);
        if (settings->resets[id])
            state_unset(state, id);
    }
    settings_overlay(&state->settings, settings);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_given(settings, id))
            state_drop_rivals(state, id);
    settings_overlay(&state->settings, settings); /* those given together are no rivals */
}

/* A job knows its own number of GPUs. */
static void take_usual(State *state, const Settings *usual)
{
    Settings own = *usual;
    if (state->settings.run_text)
        setting_forget(&own, SET_GPUS);
    settings_overlay(&state->settings, &own);
}

bool state_read(State *state, const char *path, const Settings *settings, const Settings *usual,
                const Progress *progress, Error *error)
{
    Document document;
    if (!read_document(path, settings, progress, &document, error))
        return false;
    *state = (State){.model = document.model,
                     .path = text_copy(path),
                     .settings = document.settings,
                     .plan = document.plan,
                     .kept = document.kept};
    note_file(state);
    state->is_saved_plan = document.is_plan && !text_equal(path, "-");
    if (usual && !document.is_plan)
        take_usual(state, usual);
    override(state, settings);
    return true;
}

State state_copy(const State *state)
{
    State copy = *state;
    copy.model = model_retain(state->model);
    copy.path = text_copy(state->path);
    copy.settings = settings_copy(&state->settings);
    copy.plan = plan_copy(&state->plan);
    copy.start = plan_copy(&state->start);
    copy.kept = (KeptPlans){0};
    return copy;
}

bool state_equal(const State *a, const State *b)
{
    return a->model == b->model && plan_equal(&a->plan, &b->plan) &&
           settings_equal(&a->settings, &b->settings);
}

void state_free(State *state)
{
    model_release(state->model);
    free(state->path);
    settings_free(&state->settings);
    plan_free(&state->plan);
    plan_free(&state->start);
    kept_plans_free(&state->kept);
    *state = (State){0};
}
