#include "command/state.h"

#include "base/alloc.h"
#include "base/text.h"

bool state_read(State *state, const char *path, const Settings *settings, const Settings *usual,
                const Progress *progress, Error *error)
{
    Document document;
    if (!read_document(path, settings, progress, &document, error))
        return false;
    *state = (State){document.model, text_copy(path), document.settings, document.plan};
    /* Only a saved plan says how many GPUs it is for. */
    state->is_saved_plan = document.settings.gpus && !text_equal(path, "-");
    if (usual && !document.settings.gpus)
        settings_overlay(&state->settings, usual);
    /* A shape that was saved gives way to one that is asked for now. */
    const bool *given = settings->given;
    if (given[SET_SPLIT] || given[SET_LAYOUT] || given[SET_STAGES] || given[SET_REPLICAS] ||
        given[SET_STRAIGHT])
        for (int id = 0; id < SETTING_COUNT; id++)
            if (setting_table[id].effect == EFFECT_SHAPE)
                setting_unset(&state->settings, id);
    settings_overlay(&state->settings, settings);
    return true;
}

State state_copy(const State *state)
{
    return (State){
        model_retain(state->model), text_copy(state->path),   settings_copy(&state->settings),
        plan_copy(&state->plan),    plan_copy(&state->start), state->outcome,
        state->is_saved_plan};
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
    *state = (State){0};
}
