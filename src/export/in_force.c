#include "export/in_force.h"

#include "base/text.h"
#include "export/quoted.h"
#include "model/selection.h"
#include "predict/warnings.h"

#include <math.h>
#include <string.h>

static char *marked_layers(const Study *study, bool pinned)
{
    const Plan *plan = study->plan;
    Buffer text = {0};
    for (int i = 0; i < plan->layer_count; i++) {
        if (pinned ? i + 1 == plan->layer_count || !plan->pinned[i + 1]
                   : !plan->forbidden[plan->order[i]])
            continue;
        buffer_puts(&text, text.length ? "," : "");
        selection_escape(&text, study->setup->model->layers[plan->order[i]].id);
    }
    return text.data;
}

/* Of a setting that is text. NULL if it has none; else the caller frees it. */
static char *text_in_force(const Study *study, SettingId id)
{
    const Plan *plan = study->plan;
    switch (id) {
    case SET_SPLIT:
        return plan_split_text(plan);
    case SET_REPLICAS:
        return plan_is_uniform(plan) ? text_format("%d", plan->replicas[0])
                                     : plan_replicas_text(plan);
    case SET_ORDER:
        return plan_is_reordered(plan)
                   ? selection_text(study->setup->model, plan->order, plan->layer_count)
                   : NULL;
    case SET_PIN:
    case SET_FORBID:
        return marked_layers(study, id == SET_PIN);
    default: {
        char *text = setting_text(&study->setup->settings, id);
        if (!*text)
            text_replace(&text, NULL);
        return text;
    }
    }
}

/* Of one that is a number, the same for all stages; or NAN. */
static double number_in_force(const Study *study, SettingId id)
{
    const Setup *setup = study->setup;
    const Settings *settings = &setup->settings;
    const NodeKind *node = &setup_cluster(setup)->kinds[0];
    double if_alike = setup->variants.device_count == 1 ? 1 : NAN;
    double value = setting_number(settings, id);
    if (setting_given(settings, id))
        return value;
    switch (id) {
    case SET_STAGES:
        return study->prediction->rank_count;
    case SET_MICROBATCHES:
        return study->prediction->microbatches;
    case SET_MICROBATCH_SIZE:
        return setup->batch_known ? value : NAN;
    case SET_GLOBAL_BATCH:
        return (double)study->prediction->microbatches * settings->microbatch_size *
               study->plan->replicas[0];
    case SET_NVLINK_DOMAIN:
        return node->domain_nodes * node->gpus_per_node;
    case SET_RESERVE:
        return round(study->prediction->ranks[study->prediction->fullest_rank].memory.reserve);
    case SET_CONCURRENCY:
        return study->prediction->serving.concurrency;
    case SET_HEADROOM:
        return value;
    case SET_MEMORY:
        return if_alike * node->gpu.memory_bytes;
    case SET_INTRA_BANDWIDTH:
        return if_alike * node->gpu.intra_bandwidth;
    case SET_INTER_BANDWIDTH:
        return if_alike * node->gpu.inter_bandwidth;
    default:
        return value || setting_table[id].fixed_default ? value : NAN;
    }
}

static bool is_number(const Settings *settings, SettingId id)
{
    return setting_table[id].type < VALUE_TEXT && !setting_table[id].choices &&
           !settings->lists[id];
}

char *in_force_text(const Study *study, SettingId id)
{
    const Settings *settings = &study->setup->settings;
    if (!is_number(settings, id)) {
        char *text = text_in_force(study, id);
        return text ? text : text_copy("");
    }
    if (setting_given(settings, id))
        return setting_text(settings, id);
    double value = number_in_force(study, id);
    ValueType type = setting_table[id].type;
    return text_copy(isnan(value)         ? ""
                     : type == VALUE_SIZE ? format_size(value).text
                     : type == VALUE_RATE ? format_rate(value).text
                                          : format_exact(value).text);
}

void in_force_put_json(const Study *study, JsonWriter *json)
{
    const Settings *settings = &study->setup->settings;
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!setting_table[id].group)
            continue;
        Label key = setting_key(id);
        bool foreign = setup_model_lacks(study->setup, id) && !setting_table[id].is_degree &&
                       !setting_given(settings, id);
        double number = is_number(settings, id) ? number_in_force(study, id) : NAN;
        if (id == SET_REPLICAS && plan_is_uniform(study->plan))
            number = study->plan->replicas[0];
        /* JSON has no infinite number. */
        char *text = is_number(settings, id) && !isinf(number) ? NULL : text_in_force(study, id);
        if (!foreign && isfinite(number))
            json_put_number(json, key.text, number);
        else
            json_put_string(json, key.text, foreign ? NULL : text);
        free(text);
    }
}

/* NULL if the option is not needed; else the caller frees it. */
static char *argument_of(const Study *study, SettingId id)
{
    const Settings *settings = &study->setup->settings;
    const Model *model = study->setup->model;
    switch (id) {
    case SET_AUTO: /* it would optimize */
        return NULL;
    case SET_HARDWARE: /* a saved plan holds its text, and the file may be gone */
        return settings->origin[id] == ORIGIN_FILE ? NULL : text_copy(settings->hardware);
    case SET_GPUS:
        return setting_text(settings, id);
    case SET_REPLICAS: /* one count would have to agree with a batch that these schedules ignore */
        return study->setup->schedule->order || setting_given(settings, id)
                   ? text_in_force(study, id)
                   : plan_replicas_text(study->plan);
    case SET_ORDER:
        return study->in_file[id] ? selection_text(model, study->plan->order, model->layer_count)
                                  : text_in_force(study, id);
    default:
        if (setting_table[id].effect == EFFECT_ONCE)
            return text_in_force(study, id);
        return setting_given(settings, id) ? setting_text(settings, id) : NULL;
    }
}

char *in_force_arguments(const Study *study)
{
    Buffer unset = {0}, text = {0};
    for (int id = 0; id < SETTING_COUNT; id++) {
        const Setting *setting = &setting_table[id];
        if (!setting->group)
            continue;
        char *value = argument_of(study, id);
        bool adds = id == SET_PIN || id == SET_FORBID; /* to those of the file */
        if (study->in_file[id] && (adds || (!value && !setting_given(&study->setup->settings, id))))
            buffer_printf(&unset, "%s%s", unset.length ? "," : "--unset ", setting->name);
        if (value && setting->type == VALUE_SWITCH) {
            buffer_printf(&text, " --%s%s", setting->name, text_equal(value, "on") ? "" : "=off");
        } else if (value) {
            buffer_printf(&text, " --%s ", setting->name);
            put_quoted(&text, value);
        }
        free(value);
    }
    buffer_puts(&unset, buffer_text(&text) + !unset.length);
    buffer_free(&text);
    return buffer_take(&unset);
}

Label in_force_source(const Study *study, SettingId id)
{
    Origin origin = study->setup->settings.origin[id];
    const char *key = id == SET_STAGES ? "ranks" : id == SET_SPLIT ? "layout" : NULL;
    bool same = id == SET_STAGES ? run_value(study->run, key) == study->prediction->rank_count
                                 : study->as_run;
    if (origin == ORIGIN_DEFAULT)
        return key && same ? run_source(study->run, key) : NO_LABEL;
    Label source =
        origin == ORIGIN_IMPORTED ? run_source(study->run, setting_key(id).text) : NO_LABEL;
    return *source.text || origin == ORIGIN_USER ? source : label_of("%s", origin_name(origin));
}
