#include "optimize/changes.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/target.h"
#include "model/blocks.h"

#include <math.h>

static const double LEAST_GAIN = 1.005;

/* Of the time limit. */
static const double SHARE = 0.5;

typedef struct {
    const Trial *now;
    Trials found;
    double deadline_s;
    const Progress *progress;
} ChangeFinder;

/* Takes over the trial. One that needs more GPUs, or another batch, is no change to this job. */
static void offer(ChangeFinder *finder, Trial *trial, const char *name)
{
    const Trial *now = finder->now;
    bool same_batch =
        !(now->traits & TRAINS) || (trial->model && trial_batch(trial) == trial_batch(now));
    if (trial->fits && same_batch && trial->gpus <= now->settings.gpus &&
        trial_merit(trial) > LEAST_GAIN * trial_merit(now) &&
        target_check(trial->settings.target, trial->model, &trial->settings, &trial->plan,
                     trial->microbatches, NULL))
        trials_add(&finder->found, trial, "%s", name);
    trial_free(trial);
}

static bool in_time(const ChangeFinder *finder)
{
    return clock_seconds() < finder->deadline_s &&
           progress_report(finder->progress, "trying changes", NAN);
}

static bool cut_anew(const ChangeFinder *finder, const Settings *settings, int ranks, int replicas,
                     Trial *trial)
{
    const Trial *now = finder->now;
    *trial = (Trial){0};
    return in_time(finder) && replicas > 0 &&
           trial_optimize_shape(trial,
                                &(Request){.model = now->model,
                                           .start = &now->plan,
                                           .time_limit_s = now->settings.time_limit_s},
                                settings, ranks, replicas);
}

static void try_layout(ChangeFinder *finder)
{
    const Trial *now = finder->now;
    Trial trial;
    if (!cut_anew(finder, &now->settings, now->ranks, now->plan.replicas[0], &trial))
        return;
    Buffer name = {0};
    bool in_blocks = blocks_in_model(now->model);
    buffer_puts(&name, in_blocks ? "layout " : "split ");
    for (int s = 0; s < trial.plan.stage_count; s++)
        buffer_printf(&name, "%s%d", s ? "," : "",
                      in_blocks ? blocks_in_stage(now->model, &trial.plan, s)
                                : plan_stage_size(&trial.plan, s));
    offer(finder, &trial, name.data);
    buffer_free(&name);
}

/* The replicas take up the GPUs that other ranks or degrees leave. */
static void try_shape(ChangeFinder *finder, const Settings *settings, int ranks, const char *name)
{
    Trial trial;
    int replicas = ranks ? mesh_replicas_on(mesh_of(settings), finder->now->gpus) / ranks : 0;
    if (cut_anew(finder, settings, ranks, replicas, &trial))
        offer(finder, &trial,
              label_of("%s, %d replica%s, new cuts", name, replicas, text_plural(replicas)).text);
}

static void try_value(ChangeFinder *finder, SettingId id, double value)
{
    const Trial *now = finder->now;
    const Setting *setting = &setting_table[id];
    if (setting->needs & ~now->traits || value == setting_number(&now->settings, id) ||
        !in_time(finder))
        return;
    Settings settings = settings_with(&now->settings, id, value);
    Label name = label_of("%s %s", setting->name, setting_label(id, value).text);
    Trial trial;
    if (id == SET_TP || id == SET_CP)
        try_shape(finder, &settings, now->ranks, name.text);
    else if (trial_predict(&trial, now->model, &settings, &now->plan, NULL))
        offer(finder, &trial, name.text);
}

static void try_settings(ChangeFinder *finder)
{
    static const SettingId switches[] = {SET_GRAD_OVERLAP, SET_COMM_OVERLAP, SET_SEQUENCE_PARALLEL};
    static const SettingId counts[] = {SET_MICROBATCH_SIZE, SET_TP,          SET_CP, SET_EP,
                                       SET_PREFILL_CHUNK,   SET_MAX_REQUESTS};
    const Settings *settings = &finder->now->settings;
    for (int i = 0; finder->now->traits & TRAINS && i < COUNT_OF(switches); i++)
        try_value(finder, switches[i], true);
    try_value(finder, SET_ATTENTION, ATTENTION_FLASH);
    for (int mode = 0; mode < RECOMPUTE_COUNT; mode++)
        try_value(finder, SET_RECOMPUTE, mode);
    for (int level = 0; level <= setting_table[SET_ZERO].most; level++)
        try_value(finder, SET_ZERO, level);
    for (int i = 0; i < COUNT_OF(counts); i++) {
        double value = setting_number(settings, counts[i]);
        if (counts[i] == SET_MICROBATCH_SIZE && !(finder->now->traits & TRAINS))
            continue;
        if (2 * value <= setting_table[counts[i]].most)
            try_value(finder, counts[i], 2 * value);
        if (value >= 2 && fmod(value, 2) == 0)
            try_value(finder, counts[i], value / 2);
    }
    try_value(finder, SET_MEMORY_FRACTION, fmax(0.95, settings->memory_fraction));
}

static void try_chunks(ChangeFinder *finder, int chunks)
{
    const Trial *now = finder->now;
    Settings settings = settings_with(&now->settings, SET_CHUNKS, chunks);
    setting_give(&settings, SET_SCHEDULE, chunks > 1 ? SCHEDULE_INTERLEAVED : SCHEDULE_1F1B);
    setting_forget(&settings, SET_OVERLAP);
    Trial trial;
    if (chunks && cut_anew(finder, &settings, now->ranks, now->plan.replicas[0], &trial))
        offer(finder, &trial,
              label_of("%s, chunks %d, new cuts", setting_choice(SET_SCHEDULE, settings.schedule),
                       chunks)
                  .text);
}

Trials changes_find(const Trial *now, const Progress *progress)
{
    Trial held = *now; /* which borrows */
    if (now->traits & HAS_BATCHES && now->traits & TRAINS) {
        setting_forget(&held.settings, SET_MICROBATCHES);
        setting_give(&held.settings, SET_GLOBAL_BATCH, (double)trial_batch(now));
    }
    ChangeFinder finder = {&held,
                           .deadline_s = clock_seconds() + SHARE * now->settings.time_limit_s,
                           .progress = progress};
    int schedule = now->settings.schedule;
    if (!plan_is_uniform(&now->plan))
        return finder.found;
    try_layout(&finder);
    try_settings(&finder);
    if (now->ranks > 1 && (schedule == SCHEDULE_1F1B || schedule == SCHEDULE_INTERLEAVED)) {
        try_chunks(&finder, 2 * now->settings.chunks);
        try_chunks(&finder, now->settings.chunks / 2);
    }
    try_shape(&finder, &held.settings, 2 * now->ranks, label_of("stages %d", 2 * now->ranks).text);
    try_shape(&finder, &held.settings, now->ranks / 2, label_of("stages %d", now->ranks / 2).text);
    trials_sort(&finder.found);
    return finder.found;
}
