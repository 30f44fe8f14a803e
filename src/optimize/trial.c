#include "optimize/trial.h"

#include "base/alloc.h"
#include "base/text.h"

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
                         .step_ms = prediction.step_ms,
                         .merit = prediction_merit(&setup, &prediction),
                         .serving = prediction.serving,
                         .kv_tokens = prediction.kv_tokens,
                         .peak_bytes = fullest->total,
                         .capacity_bytes = fullest->capacity,
                         .gpus = prediction.gpus,
                         .ranks = prediction.rank_count,
                         .microbatches = prediction.microbatches,
                         .traits = setup.traits,
                         .fits = prediction.fits,
                         .tight = prediction.tight,
                         .batch_known = setup.batch_known};
        for (int s = 0; s < prediction.stage_count; s++)
            trial->recomputes |= prediction.stages[s].chosen_blocks > 0;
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
              !(request->cutoff_ms > 0 && answer.outcome.cost_ms >= request->cutoff_ms) &&
              trial_predict(trial, request->model, &answer.settings, &answer.plan, error);
    trial->outcome = answer.outcome;
    answer_free(&answer);
    return ok;
}

bool trial_optimize_in_shape(Trial *trial, const Request *request, int ranks, int replicas)
{
    const Settings *settings = request->settings;
    Settings shaped = *settings;
    Label count = label_of("%d", replicas);
    if (ranks) {
        setting_give(&shaped, SET_STAGES, ranks);
        shaped.replicas = count.text;
    }
    Request own = *request;
    own.settings = &shaped;
    if (!trial_optimize(trial, &own, NULL))
        return false;
    trial->settings.stages = settings->stages;
    trial->settings.origin[SET_STAGES] = settings->origin[SET_STAGES];
    text_replace(&trial->settings.replicas, settings->replicas);
    return true;
}

bool trial_optimize_shape(Trial *trial, const Request *request, const Settings *settings, int ranks,
                          int replicas)
{
    const double limit_s = 0.05;
    Request quick = {.model = request->model,
                     .settings = settings,
                     .start = request->start,
                     .time_limit_s = fmin(limit_s, request->time_limit_s / 8),
                     .counts_work = true,
                     .quick = true};
    return trial_optimize_in_shape(trial, &quick, ranks, replicas);
}

bool trial_suits(const Trial *trial, const Model *model)
{
    return model->layer_count == trial->model->layer_count &&
           text_equal(model->name, trial->model->name) &&
           plan_check_order(&trial->plan, model, NULL);
}

void trial_free(Trial *trial)
{
    free(trial->name);
    model_release(trial->model);
    settings_free(&trial->settings);
    plan_free(&trial->plan);
    *trial = (Trial){0};
}

long trial_batch(const Trial *trial)
{
    return (long)trial->microbatches * trial->settings.microbatch_size * trial->plan.replicas[0];
}

double trial_merit(const Trial *trial)
{
    if (!trial->fits)
        return 0;
    return trial->serving.too_slow ? 1 / trial->serving.cost_ms : fmax(0, trial->merit);
}

void trials_add(Trials *trials, Trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *name = text_vformat(format, arguments);
    va_end(arguments);
    free(trial->name);
    trial->name = name;
    APPEND(trials->items, trials->count, *trial);
    *trial = (Trial){0};
}

void trials_promote_last(Trials *trials, int first)
{
    int place = trials->count - 1;
    Trial last = trials->items[place];
    for (; place > first && trial_merit(&trials->items[place - 1]) < trial_merit(&last); place--)
        trials->items[place] = trials->items[place - 1];
    trials->items[place] = last;
}

static int compare_merits(const void *a, const void *b)
{
    double left = trial_merit(a), right = trial_merit(b);
    return left != right ? (left < right) - (left > right)
                         : ((const Trial *)a)->gpus - ((const Trial *)b)->gpus;
}

void trials_sort(Trials *trials)
{
    if (trials->count)
        qsort(trials->items, trials->count, sizeof(Trial), compare_merits);
}

void trials_free(Trials *trials)
{
    for (int i = 0; i < trials->count; i++)
        trial_free(&trials->items[i]);
    free(trials->items);
    *trials = (Trials){0};
}

/* The global batch stays, if it was given. */
static void free_microbatches(Settings *settings)
{
    if (setting_given(settings, SET_GLOBAL_BATCH))
        setting_forget(settings, SET_MICROBATCHES);
}

Settings settings_with_gpus(const Settings *settings, int gpus)
{
    Settings changed = *settings;
    setting_give(&changed, SET_GPUS, gpus);
    setting_forget(&changed, SET_REPLICAS);
    setting_forget(&changed, SET_STAGES);
    free_microbatches(&changed);
    return changed;
}

Settings settings_with(const Settings *settings, SettingId id, double value)
{
    Settings changed = *settings;
    setting_give(&changed, id, value);
    if (id == SET_MICROBATCH_SIZE)
        free_microbatches(&changed);
    if (id == SET_RECOMPUTE)
        setting_forget(&changed, SET_RECOMPUTE_LAYERS);
    return changed;
}

int trial_setting_limit(const Trial *now, SettingId id)
{
    const Setting *setting = &setting_table[id];
    int most = setting->searched_to ? setting->searched_to
               : setting->choices   ? 0
                                    : (int)setting->most;
    if (setting->needs & ~now->traits ||
        (now->traits & DECODES && (id == SET_MICROBATCH_SIZE || id == SET_CP)))
        return 0;
    if (id == SET_MICROBATCH_SIZE && !(now->traits & COUNTS_TOKENS))
        return now->settings.profile_batch;
    return setting->is_degree ? MIN(most, now->settings.gpus) : most;
}
