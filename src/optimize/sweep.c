#include "optimize/sweep.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

static Strings usual_values(const Trial *now, SettingId id)
{
    Strings values = {0};
    if (setting_table[id].steps)
        return strings_split(setting_table[id].steps, " ");
    int current = id == SET_MICROBATCHES  ? now->microbatches
                  : id == SET_CONCURRENCY ? (int)fmax(1, now->serving.concurrency)
                                          : (int)setting_number(&now->settings, id);
    int least_reach = id == SET_CONCURRENCY ? 256 : 16;
    int unit = id == SET_GPUS ? (int)mesh_gpus(mesh_of(&now->settings), 1) : 1;
    long value = unit;
    while (value * 32 < current)
        value *= 2;
    for (; value <= fmin(MAX(4L * current, (long)least_reach * unit), setting_table[id].most);
         value *= 2) {
        if (value / 2 < current && current < value)
            strings_add(&values, "%d", current);
        strings_add(&values, "%ld", value);
    }
    return values;
}

static bool check_sweep(const Trial *now, SettingId id, Error *error)
{
    bool decodes = now->traits & DECODES;
    if (id == SET_CONCURRENCY && !decodes)
        return fail_usage(error, "concurrency needs schedule serve and output-len");
    if ((id == SET_MICROBATCHES || id == SET_MICROBATCH_SIZE) && decodes)
        return fail_usage(error, "with output-len there are no micro-batches: sweep concurrency");
    if (id == SET_MICROBATCH_SIZE && !trial_setting_limit(now, id))
        return fail_usage(error, "the file does not give its batch size: set profile-batch first");
    if (id == SET_MICROBATCHES && now->settings.schedule == SCHEDULE_PIPEDREAM)
        return fail_usage(error, "schedule pipedream has no step, so micro-batches do not matter");
    return true;
}

static bool add_point(Trials *trials, Request point, const Trial *now, SettingId id,
                      const char *value, Error *error)
{
    Settings settings = id == SET_GPUS ? settings_with_gpus(&now->settings, 1)
                                       : settings_with(&now->settings, id, 1);
    if (id == SET_MICROBATCHES)
        setting_forget(&settings, SET_GLOBAL_BATCH);
    if (!setting_set(&settings, id, value, error))
        return false;
    point.settings = &settings;
    Trial trial;
    if (!trial_optimize(&trial, &point, NULL))
        return true;
    trials->cut_short |= trial.outcome.timed_out;
    trials_add(trials, &trial, "%s", value);
    return true;
}

bool trials_sweep(Trials *trials, const Request *request, const Trial *now, SettingId id,
                  const Strings *values, Error *error)
{
    Strings usual = usual_values(now, id);
    values = values->count ? values : &usual;
    Request point = *request;
    point.time_limit_s /= values->count;
    point.quick =
        schedule_table[now->settings.schedule].order; /* a proof would take all the time */
    bool ok = check_sweep(now, id, error);
    for (int i = 0; ok && i < values->count; i++) {
        ProgressPart part;
        point.progress = progress_part(&part, request->progress, "sweeping",
                                       (double)i / values->count, (i + 1.0) / values->count);
        if (!progress_report(point.progress, "", 0))
            break;
        ok = add_point(trials, point, now, id, values->items[i], error);
    }
    strings_free(&usual);
    return ok;
}
