#include "optimize/frontier.h"

#include "base/alloc.h"
#include "optimize/deployments.h"
#include "optimize/search.h"

#include <math.h>

/* A plan earns a place by yielding this much more than the one before it. */
static const double LEAST_GAIN = 1.03;

LoadPoint load_point_of(const Serving *serving, int gpus)
{
    return (LoadPoint){.user_tokens_per_s = 1000 / serving->tpot_ms,
                       .gpu_tokens_per_s = serving->output_tokens_per_s / gpus,
                       .concurrency = (int)serving->running};
}

/* Doubles the concurrency, up to the most that runs. */
static void trace(const Trials *plans, int index, LoadPoints *points)
{
    const Trial *trial = &plans->items[index];
    Setup setup;
    if (!trial->fits || !setup_build(&setup, trial->model, &trial->settings, NULL))
        return;
    Predictor predictor = {&setup};
    Prediction prediction = {0};
    for (double concurrency = trial->plan.replicas[0], last = 0; concurrency > last;) {
        setting_give(&setup.settings, SET_CONCURRENCY, concurrency);
        if (!predict(&predictor, &trial->plan, &prediction, NULL))
            break;
        if (prediction.serving.running < concurrency) {
            concurrency = prediction.serving.running;
            continue;
        }
        LoadPoint point = load_point_of(&prediction.serving, prediction.gpus);
        point.plan = index;
        APPEND(points->items, points->count, point);
        last = concurrency;
        concurrency = fmin(2 * concurrency, setting_table[SET_CONCURRENCY].most);
    }
    prediction_free(&prediction);
    predictor_free(&predictor);
    setup_free(&setup);
}

/* The cuts that are best for one request, and for as many as can run, if those differ. */
static void add_deployment(Trials *plans, const Request *request, Deployment deployment)
{
    const double loads[] = {deployment.replicas, setting_table[SET_CONCURRENCY].most};
    for (int i = 0, first = plans->count; i < COUNT_OF(loads); i++) {
        Settings settings = settings_with(request->settings, SET_CONCURRENCY, loads[i]);
        setting_forget(&settings, SET_MAX_TPOT);
        setting_forget(&settings, SET_OBJECTIVE);
        Request loaded = *request;
        loaded.settings = &settings;
        Trial trial;
        if (deployment_try(&trial, &loaded, deployment) && trial.fits && !trial.tight &&
            (plans->count == first || !plan_equal(&trial.plan, &plans->items[first].plan)))
            trials_add(plans, &trial, "%s", "");
        trial_free(&trial);
    }
}

static int compare_points(const void *a, const void *b)
{
    const LoadPoint *left = a, *right = b;
    if (left->user_tokens_per_s != right->user_tokens_per_s)
        return left->user_tokens_per_s < right->user_tokens_per_s ? 1 : -1;
    if (left->gpu_tokens_per_s != right->gpu_tokens_per_s)
        return left->gpu_tokens_per_s < right->gpu_tokens_per_s ? 1 : -1;
    return left->plan - right->plan;
}

/* With the user's objective and max-tpot again. */
static void add_plan(Trials *frontier, const Trial *now, const Trial *traced, int concurrency)
{
    static const SettingId kept[] = {SET_MAX_TPOT, SET_OBJECTIVE};
    Settings settings = settings_with(&traced->settings, SET_CONCURRENCY, concurrency);
    for (int i = 0; i < COUNT_OF(kept); i++)
        if (setting_given(&now->settings, kept[i]))
            setting_give(&settings, kept[i], setting_number(&now->settings, kept[i]));
    Trial trial;
    if (trial_predict(&trial, traced->model, &settings, &traced->plan, NULL))
        trials_add(frontier, &trial, "%s", "");
}

/* The current plan, and then the others. Every degree and shape is free, and every GPU in use. */
static Trials list_plans(const Request *request, const Trial *now)
{
    static const bool none_held[SETTING_COUNT];
    double began_s = clock_seconds();
    Trials plans = {0};
    Trial current, loose = *now;
    trial_predict(&current, now->model, &now->settings, &now->plan, NULL);
    trials_add(&plans, &current, "%s", "");
    loose.settings = settings_with_gpus(&now->settings, now->settings.gpus);
    setting_forget(&loose.settings, SET_CONCURRENCY);
    setting_forget(&loose.settings, SET_STRAIGHT);
    Request free_request = *request;
    free_request.settings = &loose.settings;
    Deployments deployments = deployments_list(&loose, none_held);
    for (int i = 0; i < deployments.count && search_goes_on(request, began_s, i, deployments.count);
         i++)
        add_deployment(&plans, &free_request, deployments.items[i]);
    free(deployments.items);
    return plans;
}

Trials frontier_find(const Request *request, const Trial *now, LoadPoints *points)
{
    Trials plans = list_plans(request, now), frontier = {0};
    *points = (LoadPoints){0};
    for (int i = 0; i < plans.count; i++)
        trace(&plans, i, points);
    if (points->count)
        qsort(points->items, points->count, sizeof(LoadPoint), compare_points);
    double best = 0;
    for (const LoadPoint *point = points->items; point < points->items + points->count; point++)
        if (point->gpu_tokens_per_s > LEAST_GAIN * best) {
            best = point->gpu_tokens_per_s;
            add_plan(&frontier, now, &plans.items[point->plan], point->concurrency);
        }
    trials_free(&plans);
    return frontier;
}
