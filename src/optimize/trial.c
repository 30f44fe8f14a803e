#include "optimize/trial.h"

#include "base/alloc.h"

#include <math.h>

bool trial_predict(Trial *trial, const Model *model, const Settings *settings, const Plan *plan,
                   Error *error)
{
    Setup setup;
    *trial = (Trial){0};
    if (!setup_build(&setup, model, settings, error))
        return false;
    Predictor predictor = {&setup};
    Prediction prediction = {0};
    bool ok = predict(&predictor, plan, &prediction, error);
    if (ok) {
        const Memory *fullest = &prediction.ranks[prediction.fullest_rank].memory;
        *trial = (Trial){.model = model_retain(model),
                         .settings = settings_copy(&setup.settings),
                         .plan = plan_copy(plan),
                         .samples_per_s = prediction.samples_per_s,
                         .cost_ms = prediction_cost_ms(&prediction),
                         .kv_tokens = prediction.kv_tokens,
                         .peak_bytes = fullest->total,
                         .capacity_bytes = fullest->capacity,
                         .gpus = prediction.gpus,
                         .ranks = prediction.rank_count,
                         .microbatches = prediction.microbatches,
                         .fits = prediction.fits,
                         .batch_known = setup.batch_known};
    }
    prediction_free(&prediction);
    predictor_free(&predictor);
    setup_free(&setup);
    return ok;
}

bool trial_optimize(Trial *trial, const Request *request, Error *error)
{
    Answer answer = {0};
    *trial = (Trial){0};
    bool ok = optimize(request, &answer, error) &&
              trial_predict(trial, request->model, &answer.settings, &answer.plan, error);
    trial->outcome = answer.outcome;
    answer_free(&answer);
    return ok;
}

void trial_free(Trial *trial)
{
    free(trial->name);
    model_release(trial->model);
    settings_free(&trial->settings);
    plan_free(&trial->plan);
    *trial = (Trial){0};
}

double trial_merit(const Trial *trial)
{
    bool capacity = trial->settings.objective == OBJECTIVE_CAPACITY;
    return trial->fits ? fmax(0, capacity ? trial->kv_tokens : trial->samples_per_s) : 0;
}

void trials_add(Trials *trials, Trial *trial, const char *format, ...)
{
    Buffer name = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&name, format, arguments);
    va_end(arguments);
    free(trial->name);
    trial->name = buffer_take(&name);
    APPEND(trials->items, trials->count, *trial);
    *trial = (Trial){0};
}

void trials_free(Trials *trials)
{
    for (int i = 0; i < trials->count; i++)
        trial_free(&trials->items[i]);
    free(trials->items);
    *trials = (Trials){0};
}

Settings settings_with_gpus(const Settings *settings, int gpus)
{
    Settings changed = *settings;
    setting_give(&changed, SET_GPUS, gpus);
    changed.replicas = NULL;
    changed.stages = 0;
    changed.given[SET_REPLICAS] = changed.given[SET_STAGES] = false;
    changed.given[SET_MICROBATCHES] &= !changed.given[SET_GLOBAL_BATCH];
    return changed;
}

Settings settings_with_microbatch_size(const Settings *settings, int size)
{
    Settings changed = *settings;
    setting_give(&changed, SET_MICROBATCH_SIZE, size);
    changed.given[SET_MICROBATCHES] &= !changed.given[SET_GLOBAL_BATCH];
    return changed;
}
