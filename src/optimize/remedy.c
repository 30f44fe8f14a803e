#include "optimize/remedy.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/transformer.h"

static const double LIMIT_S = 1, LIMIT_EACH_S = 0.1;
enum { MOST_GPUS = 16384 };

typedef struct {
    const Trial *now;
    Trials found;
    double deadline_s;
} Finder;

static bool fits_with(const Finder *finder, const Settings *settings, Trial *trial)
{
    Request request = {finder->now->model, settings, &finder->now->plan, LIMIT_EACH_S, true};
    *trial = (Trial){0};
    if (clock_seconds() < finder->deadline_s && trial_optimize(trial, &request, NULL) &&
        !trial->fits)
        trial_free(trial);
    return trial->fits;
}

static bool try_change(Finder *finder, const Settings *settings, const char *name)
{
    Trial trial;
    if (!fits_with(finder, settings, &trial))
        return false;
    trials_add(&finder->found, &trial, "%s", name);
    return true;
}

static bool try_setting(Finder *finder, SettingId id, int value, const char *words)
{
    const Settings *now = &finder->now->settings;
    Settings settings =
        id == SET_MICROBATCH_SIZE ? settings_with_microbatch_size(now, value) : *now;
    setting_give(&settings, id, value);
    char *text = setting_text(&settings, id);
    char *name = text_format("%s (--%s %s)", words, setting_table[id].name, text);
    bool fits = try_change(finder, &settings, name);
    free(text);
    free(name);
    return fits;
}

static bool can_shrink_microbatch(const Trial *now)
{
    return now->settings.microbatch_size > 1 &&
           (now->model->transformer || now->settings.profile_batch);
}

static void try_single_settings(Finder *finder)
{
    const Settings *now = &finder->now->settings;
    bool transformer = finder->now->model->transformer, trains = now->schedule != SCHEDULE_SERVE;
    for (int more = now->recompute + 1; trains && more <= RECOMPUTE_FULL; more++)
        if ((transformer || more == RECOMPUTE_FULL) &&
            try_setting(finder, SET_RECOMPUTE, more, "recomputation"))
            break;
    for (int size = now->microbatch_size / 2; can_shrink_microbatch(finder->now) && size; size /= 2)
        if (try_setting(finder, SET_MICROBATCH_SIZE, size, "a smaller micro-batch"))
            break;
    if (trains && !now->zero)
        try_setting(finder, SET_ZERO, 1, "a sharded optimizer");
    for (int tp = 2 * now->tp; transformer && tp <= MIN(now->gpus, now->gpus_per_node); tp *= 2)
        if (try_setting(finder, SET_TP, tp, "tensor parallelism"))
            break;
    if (now->schedule == SCHEDULE_GPIPE)
        try_setting(finder, SET_SCHEDULE, SCHEDULE_1F1B, "fewer micro-batches in flight");
}

/* Every setting that saves memory, at once; `flags` gets those that change. */
static Settings leanest(const Trial *now, Buffer *flags)
{
    Settings settings = can_shrink_microbatch(now)
                            ? settings_with_microbatch_size(&now->settings, 1)
                            : now->settings;
    if (can_shrink_microbatch(now))
        buffer_puts(flags, " --microbatch-size 1");
    if (settings.schedule != SCHEDULE_SERVE && settings.recompute != RECOMPUTE_FULL) {
        setting_give(&settings, SET_RECOMPUTE, RECOMPUTE_FULL);
        buffer_puts(flags, " --recompute full");
    }
    if (settings.schedule != SCHEDULE_SERVE && !settings.zero) {
        setting_give(&settings, SET_ZERO, 1);
        buffer_puts(flags, " --zero 1");
    }
    int tp = MIN(settings.gpus, settings.gpus_per_node);
    while (now->model->transformer && !transformer_allows_tp(now->model->transformer, tp))
        tp--;
    if (now->model->transformer && tp > settings.tp) {
        setting_give(&settings, SET_TP, tp);
        buffer_printf(flags, " --tp %d", tp);
    }
    return settings;
}

/* Doubles the GPUs until a plan fits, and then bisects. */
static bool try_more_gpus(Finder *finder, const Settings *settings, const char *flags)
{
    int too_few = settings->gpus, enough = 0;
    int most =
        (int)MIN(MOST_GPUS, 4L * settings->tp * MAX(settings->gpus, finder->now->plan.layer_count));
    Trial best = {0}, trial;
    while (enough ? too_few + 1 < enough : too_few < most) {
        int gpus = enough ? (too_few + enough) / 2 : 2 * too_few;
        Settings more = settings_with_gpus(settings, gpus);
        if (fits_with(finder, &more, &trial)) {
            enough = trial.gpus;
            trial_free(&best);
            best = trial;
        } else {
            too_few = gpus;
        }
    }
    if (enough > settings->gpus)
        trials_add(&finder->found, &best, "more GPUs (--gpus %d%s)", enough, flags);
    else if (enough)
        trials_add(&finder->found, &best, "%d stages, not the number that is set%s", best.ranks,
                   flags);
    return enough;
}

static int compare_speeds(const void *a, const void *b)
{
    return (trial_merit(a) < trial_merit(b)) - (trial_merit(a) > trial_merit(b));
}

Trials remedies_find(const Trial *now)
{
    Finder finder = {now, .deadline_s = clock_seconds() + LIMIT_S};
    if (!now->outcome.ran && try_change(&finder, &now->settings, "better cuts (--optimize)"))
        return finder.found;
    try_single_settings(&finder);
    if (finder.found.count)
        qsort(finder.found.items, finder.found.count, sizeof(Trial), compare_speeds);
    Buffer flags = {0};
    Settings lean = leanest(now, &flags);
    char *name = text_format("several savings (%s)", text_skip_space(buffer_text(&flags)));
    if (!finder.found.count && flags.length)
        try_change(&finder, &lean, name);
    if (!try_more_gpus(&finder, &now->settings, "") && !finder.found.count && flags.length)
        try_more_gpus(&finder, &lean, flags.data);
    free(name);
    buffer_free(&flags);
    return finder.found;
}
