#include "optimize/remedy.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/blocks.h"

#include <math.h>

/* Of the time limit. */
static const double SHARE = 0.5, SHARE_EACH = 0.05;
enum { MOST_GPUS = 16384 };

typedef struct {
    const Trial *now;
    Trials found;
    double deadline_s;
    const Progress *progress;
} RemedyFinder;

static bool fits_with(RemedyFinder *finder, const Settings *settings, Trial *trial)
{
    ProgressPart part;
    const Progress *progress =
        progress_part(&part, finder->progress, "looking for a remedy", NAN, NAN);
    Request request = {.model = finder->now->model,
                       .settings = settings,
                       .start = &finder->now->plan,
                       .time_limit_s = SHARE_EACH * settings->time_limit_s,
                       .quick = true,
                       .progress = progress};
    *trial = (Trial){0};
    bool late = clock_seconds() >= finder->deadline_s || !progress_report(progress, "", NAN);
    bool ran = !late && trial_optimize(trial, &request, NULL);
    finder->found.cut_short |= late || trial->outcome.timed_out;
    if (ran && (!trial->fits || trial->tight))
        trial_free(trial);
    return trial->fits;
}

/* The trial's value of a setting, if the user must be told it. The caller frees it. */
static char *value_to_tell(const Trial *now, const Trial *trial, SettingId id)
{
    bool given = setting_given(&now->settings, id);
    if (given && id == SET_REPLICAS)
        return plan_is_uniform(&trial->plan) ? text_format("%d", trial->plan.replicas[0])
                                             : plan_replicas_text(&trial->plan);
    if (given && (id == SET_STAGES || id == SET_MICROBATCHES))
        return text_format("%d", id == SET_STAGES ? trial->ranks : trial->microbatches);
    return setting_given(&trial->settings, id) ? setting_text(&trial->settings, id) : NULL;
}

/* Whether the flags might lead to another batch than the trial's, unless they name it. */
static bool needs_batch(const Trial *now, const Trial *trial)
{
    const Settings *before = &now->settings, *after = &trial->settings;
    if (!schedule_table[after->schedule].order || trial->traits & DECODES)
        return false;
    return before->origin[SET_GLOBAL_BATCH] == ORIGIN_OPTIMIZER ||
           (!setting_given(before, SET_GLOBAL_BATCH) &&
            (after->gpus != before->gpus || trial->ranks != now->ranks ||
             trial->plan.replicas[0] != now->plan.replicas[0]));
}

/* Takes over the trial, and names it with all the flags that lead from the current plan to it. */
static void add_remedy(RemedyFinder *finder, Trial *trial, const char *words)
{
    const Trial *now = finder->now;
    Buffer flags = {0};
    for (int id = 0; id < SETTING_COUNT; id++) {
        char *value = value_to_tell(now, trial, id), *before = setting_text(&now->settings, id);
        /* GPUs that were not given follow the shape, so with a new shape they must be. */
        bool follows = id == SET_GPUS && !setting_given(&now->settings, id);
        if (id == SET_GLOBAL_BATCH && needs_batch(now, trial))
            buffer_printf(&flags, " --%s %ld", setting_table[id].name, trial_batch(trial));
        else if (id == SET_RECOMPUTE_LAYERS && !value && setting_given(&now->settings, id))
            buffer_printf(&flags, " --unset %s", setting_table[id].name);
        else if (value && (follows || !text_equal(value, before)))
            buffer_printf(&flags, " --%s %s", setting_table[id].name, value);
        free(value);
        free(before);
    }
    if (!now->outcome.ran)
        buffer_puts(&flags, " --optimize");
    trials_add(&finder->found, trial, "%s (%s)", words, text_skip_space(buffer_text(&flags)));
    buffer_free(&flags);
}

static bool try_change(RemedyFinder *finder, const Settings *settings, const char *words)
{
    Trial trial;
    if (!fits_with(finder, settings, &trial))
        return false;
    add_remedy(finder, &trial, words);
    return true;
}

/* The next value of a setting that saves memory, or -1. A degree stays within a node. */
static int next_leaner(const Trial *now, SettingId id, int value)
{
    const Setting *setting = &setting_table[id];
    int most = trial_setting_limit(now, id);
    if (!setting->leaner || !most)
        return -1;
    if (setting->leaner < 0)
        return value > 1 ? value / 2 : -1;
    value = setting->least > 0 ? 2 * value : value + 1;
    return value <= (setting->is_degree ? MIN(most, now->settings.gpus_per_node) : most) ? value
                                                                                         : -1;
}

/* Where only some stages or blocks have the value, giving it to all saves memory too. */
static int first_leaner(const Trial *now, SettingId id)
{
    const Settings *settings = &now->settings;
    if (!setting_table[id].leaner)
        return -1;
    bool partly = per_stage_varies(settings, id) ||
                  (id == SET_RECOMPUTE && setting_given(settings, SET_RECOMPUTE_LAYERS));
    return next_leaner(now, id, partly ? 0 : (int)setting_number(settings, id));
}

static void try_single_settings(RemedyFinder *finder)
{
    const Trial *now = finder->now;
    for (int id = 0; id < SETTING_COUNT; id++)
        for (int value = first_leaner(now, id); value >= 0; value = next_leaner(now, id, value)) {
            Settings settings = settings_with(&now->settings, id, value);
            if (try_change(finder, &settings, setting_table[id].remedy))
                break;
        }
    Settings settings = settings_with(&now->settings, SET_SCHEDULE, SCHEDULE_1F1B);
    if (now->settings.schedule == SCHEDULE_GPIPE)
        try_change(finder, &settings, "fewer micro-batches in flight");
}

/* Narrower types change the model's answers a little, so the widest that fits is offered. */
static void try_serving_settings(RemedyFinder *finder)
{
    const double roomy_fraction = 0.97;
    const Settings *now = &finder->now->settings;
    Settings more = settings_with(now, SET_MEMORY_FRACTION, roomy_fraction);
    if (now->memory_fraction < roomy_fraction &&
        try_change(finder, &more, "a larger memory fraction"))
        return;
    static const struct {
        SettingId id;
        const char *value, *llama_cpp_value, *words;
    } narrower[] = {{SET_KV_PRECISION, "fp8", "q8_0", "a quantized cache"},
                    {SET_WEIGHTS, "fp8", "q8_0", "8-bit weights"},
                    {SET_WEIGHTS, "int4", "q4_k_m", "4-bit weights"}};
    for (int i = 0; i < COUNT_OF(narrower); i++) {
        Settings settings = *now;
        setting_set(&settings, narrower[i].id,
                    now->engine == ENGINE_LLAMA_CPP ? narrower[i].llama_cpp_value
                                                    : narrower[i].value,
                    NULL);
        if (try_change(finder, &settings, narrower[i].words))
            return;
    }
}

/* The fewest blocks that make it fit, by bisection. */
static bool try_offloading(RemedyFinder *finder, const Settings *settings, SettingId id,
                           const char *words)
{
    int too_few = (int)setting_number(settings, id), enough = blocks_in_model(finder->now->model);
    Trial best = {0}, trial;
    for (int blocks = enough; blocks > too_few; blocks = (too_few + enough) / 2) {
        Settings more = settings_with(settings, id, blocks);
        if (fits_with(finder, &more, &trial)) {
            trial_free(&best);
            best = trial;
        }
        enough = trial.fits ? blocks : enough;
        too_few = trial.fits ? too_few : blocks;
    }
    bool found = best.fits;
    if (found)
        add_remedy(finder, &best, words);
    return found;
}

/* Experts go first, as a token reads few of them. */
static void try_the_cpu(RemedyFinder *finder)
{
    const Trial *now = finder->now;
    Settings settings = now->settings;
    if (now->traits & HAS_EXPERTS) {
        if (try_offloading(finder, &settings, SET_CPU_EXPERTS, "experts on the CPU"))
            return;
        settings = settings_with(&settings, SET_CPU_EXPERTS, blocks_in_model(now->model));
    }
    try_offloading(finder, &settings, SET_CPU_LAYERS, "blocks on the CPU");
}

/* Every setting that saves memory, at once. */
static Settings leanest(const Trial *now)
{
    Settings settings = now->settings;
    for (int id = 0; id < SETTING_COUNT; id++)
        for (int value = first_leaner(now, id); value >= 0; value = next_leaner(now, id, value)) {
            Settings leaner = settings_with(&settings, id, value);
            if (parts_check_mesh(now->model, &leaner, NULL))
                settings = leaner;
        }
    return settings;
}

static int most_gpus(const Trial *now)
{
    const Settings *settings = &now->settings;
    Hardware hardware;
    int limit =
        hardware_build(&hardware, settings, DEFAULT_GPU, NULL) ? hardware.clusters[0].gpu_limit : 0;
    hardware_free(&hardware);
    if (limit)
        return limit;
    return (int)MIN(MOST_GPUS,
                    4L * settings->gpus_per_node * MAX(settings->gpus, now->plan.layer_count));
}

/* Frees the stages and replicas, doubles the GPUs until a plan fits, and then bisects. Returns how
 * many it takes, or one more than `most`. */
static int try_more_gpus(RemedyFinder *finder, const Settings *settings, int most,
                         const char *words)
{
    int too_few = settings->gpus - 1, enough = most + 1;
    Trial best = {0}, trial;
    for (int gpus = settings->gpus; too_few + 1 < enough;) {
        Settings more = settings_with_gpus(settings, gpus);
        if (fits_with(finder, &more, &trial)) {
            enough = trial.settings.gpus = MAX(trial.gpus, settings->gpus);
            trial_free(&best);
            best = trial;
        } else {
            too_few = gpus;
        }
        gpus = best.fits ? (too_few + enough) / 2 : MIN(2 * too_few, most);
    }
    bool same_gpus = enough == settings->gpus;
    if (best.fits && (!same_gpus || !finder->found.count))
        add_remedy(finder, &best, same_gpus ? "other stages or replicas" : words);
    trial_free(&best);
    return enough;
}

static int compare_prices(const void *a, const void *b)
{
    int more_gpus = ((const Trial *)a)->settings.gpus - ((const Trial *)b)->settings.gpus;
    return more_gpus ? more_gpus
                     : (trial_merit(a) < trial_merit(b)) - (trial_merit(a) > trial_merit(b));
}

Trials remedies_find(const Trial *now, const Progress *progress)
{
    RemedyFinder finder = {now, .deadline_s = clock_seconds() + SHARE * now->settings.time_limit_s,
                           .progress = progress};
    if (!now->outcome.ran && try_change(&finder, &now->settings, "better cuts"))
        return finder.found;
    try_single_settings(&finder);
    if (now->traits & SERVES)
        try_serving_settings(&finder);
    if (now->traits & USES_HOST)
        try_the_cpu(&finder);
    Settings lean = leanest(now);
    bool cheap = finder.found.count || try_change(&finder, &lean, "several savings");
    int enough = try_more_gpus(&finder, &now->settings, most_gpus(now), "more GPUs");
    if (!cheap)
        try_more_gpus(&finder, &lean, enough - 1, "more GPUs and several savings");
    if (finder.found.count)
        qsort(finder.found.items, finder.found.count, sizeof(Trial), compare_prices);
    return finder.found;
}
