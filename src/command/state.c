#include "command/state.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

void state_drop_rivals(State *state, SettingId id)
{
    static const SettingId rivals[][2] = {{SET_MICROBATCHES, SET_GLOBAL_BATCH},
                                          {SET_GLOBAL_BATCH, SET_MICROBATCHES},
                                          {SET_HARDWARE, SET_GPU},
                                          {SET_HARDWARE, SET_GPUS},
                                          {SET_HARDWARE, SET_GPUS_PER_NODE},
                                          {SET_HARDWARE, SET_BANDWIDTH},
                                          {SET_HARDWARE, SET_INTRA_BANDWIDTH},
                                          {SET_HARDWARE, SET_INTER_BANDWIDTH},
                                          {SET_INTRA_BANDWIDTH, SET_BANDWIDTH},
                                          {SET_INTER_BANDWIDTH, SET_BANDWIDTH},
                                          {SET_STRAIGHT, SET_REPLICAS},
                                          {SET_REPLICAS, SET_STRAIGHT},
                                          {SET_SPLIT, SET_STAGES},
                                          {SET_LAYOUT, SET_STAGES}};
    Settings *settings = &state->settings;
    for (int i = 0; i < COUNT_OF(rivals); i++)
        if (rivals[i][0] == id)
            setting_unset(settings, rivals[i][1]);
    if (id == SET_SCHEDULE && schedule_table[settings->schedule].fixed_chunks)
        setting_unset(settings, SET_CHUNKS);
    if (id == SET_SCHEDULE && settings->schedule != SCHEDULE_SERVE)
        setting_unset(settings, SET_OBJECTIVE);
    if (id == SET_MICROBATCH_SIZE && settings->given[SET_GLOBAL_BATCH])
        setting_unset(settings, SET_MICROBATCHES);
    bool listed = settings->replicas && strchr(settings->replicas, ',');
    if (listed && (id == SET_SPLIT || id == SET_STAGES || id == SET_LAYOUT))
        setting_unset(settings, SET_REPLICAS);
    if (listed && id == SET_REPLICAS)
        setting_unset(settings, SET_STAGES);
}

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
    for (int id = 0; id < SETTING_COUNT; id++)
        if (given[id])
            state_drop_rivals(state, id);
    settings_overlay(&state->settings, settings); /* those given together are no rivals */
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
