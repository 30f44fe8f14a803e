#include "export/trial_table.h"

#include "base/alloc.h"
#include "base/text.h"
#include "export/serving_text.h"
#include "export/summary.h"
#include "optimize/frontier.h"

#include <math.h>

double trial_throughput(const Trial *trial, const char **unit)
{
    return trial->samples_per_s *
           summary_unit(trial->traits, &trial->settings, trial->batch_known, unit);
}

Label trial_degrees(const Trial *trial)
{
    const Settings *settings = &trial->settings;
    return label_of("tp=%d pp=%d dp=%d%s", settings->tp, trial->ranks, trial->plan.replicas[0],
                    settings->ep > 1 ? label_of(" ep=%d", settings->ep).text : "");
}

char *trial_describe(const Trial *trial)
{
    enum { MOST_STAGES_SPELT = 8 };
    Buffer text = {0};
    char *replicas = plan_replicas_text(&trial->plan), *split = plan_split_text(&trial->plan);
    char *training =
        summary_job(&trial->settings, (Batches){.size_known = trial->batch_known,
                                                .microbatches = trial->microbatches,
                                                .concurrency = trial->serving.concurrency});
    if (plan_is_uniform(&trial->plan))
        buffer_printf(&text, "pp=%d dp=%d %s", trial->ranks, trial->plan.replicas[0], training);
    else
        buffer_printf(&text, "replicas %s %s", replicas, training);
    if (trial->traits & DECODES)
        buffer_printf(&text, " %s%s", summary_tpot(&trial->serving).text,
                      trial->serving.too_slow ? " (too slow)" : "");
    else if (!isnan(trial->kv_tokens))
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
    if (trials->cut_short)
        buffer_puts(out, "Time ran out, so there may be better plans; time-limit gives it more.\n");
}

void trials_print_frontier(const Trials *trials, Buffer *out)
{
    static const char row[] = "%3s %13s %12s %9s  %s\n";
    for (int i = 0; i < trials->count; i++) {
        const Trial *trial = &trials->items[i];
        LoadPoint point = load_point_of(&trial->serving, trial->gpus);
        if (!i)
            buffer_printf(out, row, "", "tokens/s/user", "tokens/s/GPU", "TTFT", "plan");
        char *plan = trial_describe(trial);
        buffer_printf(out, row, label_of("%d", i + 1).text,
                      summary_figure(point.user_tokens_per_s).text,
                      summary_figure(point.gpu_tokens_per_s).text,
                      format_duration(trial->serving.ttft_ms).text, plan);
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
    json_put_string(json, "name", trial->name);
    json_put_number(json, "gpus", trial->gpus);
    json_put_number(json, "ranks", trial->ranks);
    json_put_number(json, "replicas",
                    plan_is_uniform(&trial->plan) ? (double)trial->plan.replicas[0] : NAN);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].searched_to || id == SET_SCHEDULE || id == SET_CHUNKS ||
            id == SET_ETP || id == SET_PRECISION)
            put_setting(trial, id, json);
    json_put_number(json, "microbatches", trial->microbatches);
    json_put_number(json, "global_batch", settings->global_batch);
    json_open_array(json, "split");
    for (int s = 0; s < trial->plan.stage_count; s++)
        json_put_number(json, NULL, plan_stage_size(&trial->plan, s));
    json_close_array(json);
    json_put_number(json, "samples_per_s", trial->samples_per_s);
    json_put_number(json, "step_ms", trial->step_ms);
    json_put_number(json, "concurrency", trial->serving.concurrency);
    json_put_number(json, "ttft_ms", trial->serving.ttft_ms);
    json_put_number(json, "tpot_ms", trial->serving.tpot_ms);
    json_put_number(json, "output_tokens_per_s", trial->serving.output_tokens_per_s);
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
