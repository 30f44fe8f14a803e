#include "export/trial_table.h"

#include "base/alloc.h"
#include "base/text.h"
#include "export/summary.h"

#include <math.h>

double trial_throughput(const Trial *trial, const char **unit)
{
    return trial->samples_per_s *
           summary_unit(trial->model, &trial->settings, trial->batch_known, unit);
}

char *trial_describe(const Trial *trial)
{
    enum { MOST_STAGES_SPELT = 8 };
    Buffer text = {0};
    char *replicas = plan_replicas_text(&trial->plan), *split = plan_split_text(&trial->plan);
    char *training = summary_training(&trial->settings, trial->batch_known, trial->microbatches);
    if (plan_is_uniform(&trial->plan))
        buffer_printf(&text, "pp=%d dp=%d %s", trial->ranks, trial->plan.replicas[0], training);
    else
        buffer_printf(&text, "replicas %s %s", replicas, training);
    if (!isnan(trial->kv_tokens))
        buffer_printf(&text, " KV=%s", format_grouped(trial->kv_tokens).text);
    if (trial->plan.stage_count > 1 && trial->plan.stage_count <= MOST_STAGES_SPELT)
        buffer_printf(&text, " split %s", split);
    free(replicas);
    free(split);
    free(training);
    return buffer_take(&text);
}

void trials_print(const Trials *trials, double samples_per_s, Buffer *out)
{
    static const char row[] = "%3s %-13s %10s %7s %8s%-5s %4s  %s\n";
    for (int i = 0; i < trials->count; i++) {
        const Trial *trial = &trials->items[i];
        const char *unit;
        double throughput = trial_throughput(trial, &unit);
        if (!i)
            buffer_printf(out, row, "", "", unit, "gain", "memory", "", "GPUs", "plan");
        char *name = text_printable(trial->name), *plan = trial_describe(trial);
        buffer_printf(out, row, label_of("%d", i + 1).text, name, summary_figure(throughput).text,
                      format_gain(trial->samples_per_s / samples_per_s).text,
                      format_size(trial->peak_bytes).text, trial->fits ? "" : " OVER",
                      label_of("%d", trial->gpus).text, plan);
        free(name);
        free(plan);
    }
}

static void put_setting(const Trial *trial, SettingId id, JsonWriter *json)
{
    char *text = setting_text(&trial->settings, id);
    if (id == SET_MICROBATCH_SIZE && !trial->batch_known)
        json_put_string(json, setting_key(id).text, NULL);
    else if (setting_table[id].choices)
        json_put_string(json, setting_key(id).text, text);
    else
        json_put_number(json, setting_key(id).text, setting_number(&trial->settings, id));
    free(text);
}

static void put_trial(const Trial *trial, JsonWriter *json)
{
    const Settings *settings = &trial->settings;
    json_open_object(json, NULL);
    json_put_number(json, "gpus", trial->gpus);
    json_put_number(json, "ranks", trial->ranks);
    json_put_number(json, "replicas",
                    plan_is_uniform(&trial->plan) ? (double)trial->plan.replicas[0] : NAN);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].searched_to || id == SET_SCHEDULE || id == SET_CHUNKS ||
            id == SET_PRECISION)
            put_setting(trial, id, json);
    json_put_number(json, "microbatches", trial->microbatches);
    json_put_number(json, "global_batch", settings->global_batch);
    json_open_array(json, "split");
    for (int s = 0; s < trial->plan.stage_count; s++)
        json_put_number(json, NULL, plan_stage_size(&trial->plan, s));
    json_close_array(json);
    json_put_number(json, "samples_per_s", trial->samples_per_s);
    json_put_number(json, "step_ms",
                    schedule_table[settings->schedule].order ? trial->cost_ms : NAN);
    json_put_number(json, "kv_tokens", trial->kv_tokens);
    json_put_number(json, "peak_bytes", trial->peak_bytes);
    json_put_flag(json, "fits", trial->fits);
    json_close_object(json);
}

void trials_put_json(const Trials *trials, JsonWriter *json, const char *key)
{
    if (!trials) {
        json_put_string(json, key, NULL);
        return;
    }
    json_open_array(json, key);
    for (int i = 0; i < trials->count; i++)
        put_trial(&trials->items[i], json);
    json_close_array(json);
}
