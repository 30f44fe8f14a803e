/* Writes our own format: one self-contained file. See stagecut-formats(5). */
#include "base/alloc.h"
#include "base/json_writer.h"
#include "export/export.h"
#include "model/fields.h"

#include <math.h>

static void put_ids(JsonWriter *json, const char *key, const Model *model, const int *layers,
                    int count)
{
    json_open_array(json, key);
    for (int i = 0; i < count; i++)
        json_put_string(json, NULL, model->layers[layers[i]].id);
    json_close_array(json);
}

static void put_header(JsonWriter *json, const Model *model)
{
    json_open_object(json, "model");
    json_put_string(json, "name", model->name);
    json_put_string(json, "format", model->format);
    json_put_string(json, "device", model->device);
    json_put_number(json, "batch_size", model->batch_size ? (double)model->batch_size : NAN);
    if (model->config) {
        json_put_string(json, "config", model->config);
    } else {
        json_put_number(json, "parameters", model->parameters);
        json_put_number(json, "element_bytes", model->element_bytes);
        json_open_object(json, "details");
        for (int i = 0; i < model->detail_count; i++)
            json_put_number(json, model->details[i].key, model->details[i].value);
        json_close_object(json);
    }
    json_put_strings(json, "warnings", &model->warnings);
    json_close_object(json);
}

static void put_layer(JsonWriter *json, const Model *model, int index)
{
    const Layer *layer = &model->layers[index];
    json_open_object(json, NULL);
    json_put_string(json, "id", layer->id);
    for (const LayerField *field = layer_fields; field->key; field++) {
        const void *slot = (const char *)layer + field->offset;
        if (field->type == FIELD_TEXT && *(char *const *)slot)
            json_put_string(json, field->key, *(char *const *)slot);
        else if (field->type == FIELD_NUMBER && !isnan(*(const double *)slot))
            json_put_number(json, field->key, *(const double *)slot);
        else if (field->type == FIELD_FLAG && *(const bool *)slot)
            json_put_flag(json, field->key, true);
    }
    if (layer->role != ROLE_OTHER)
        json_put_string(json, "role", layer_role_names[layer->role]);
    const int *first = &model->producers.first[index];
    put_ids(json, "inputs", model, model->producers.layers + first[0], first[1] - first[0]);
    json_close_object(json);
}

static void put_graph(JsonWriter *json, const Model *model)
{
    json_open_array(json, "layers");
    for (int i = 0; i < model->layer_count; i++)
        put_layer(json, model, i);
    json_close_array(json);
    json_open_array(json, "ties");
    for (int i = 0; i < model->tie_count; i++) {
        const Tie *tie = &model->ties[i];
        json_open_object(json, NULL);
        json_put_string(json, "name", tie->name);
        json_put_number(json, "bytes", tie->bytes);
        put_ids(json, "layers", model, tie->layers, tie->layer_count);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "inputs");
    for (int i = 0; i < model->input_count; i++) {
        const Input *input = &model->inputs[i];
        json_open_object(json, NULL);
        json_put_string(json, "id", input->id);
        json_put_string(json, "name", input->name);
        json_put_number(json, "load_ms", input->load_ms);
        json_put_number(json, "bytes", input->bytes);
        put_ids(json, "layers", model, input->layers, input->layer_count);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_settings(JsonWriter *json, const Settings *settings)
{
    json_open_object(json, "settings");
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!setting_given(settings, id) || setting_table[id].effect == EFFECT_READ)
            continue; /* what was read is in the layers */
        char *text = setting_text(settings, id);
        json_put_string(json, setting_table[id].name, text);
        free(text);
    }
    json_close_object(json);
}

static void put_plan(JsonWriter *json, const Model *model, const Plan *plan, int gpus)
{
    json_open_object(json, "plan");
    json_put_number(json, "gpus", gpus);
    json_open_array(json, "stages");
    for (int s = 0; s < plan->stage_count; s++) {
        json_open_object(json, NULL);
        json_put_number(json, "replicas", plan->replicas[s]);
        put_ids(json, "layers", model, plan->order + plan->first[s], plan_stage_size(plan, s));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "pinned");
    for (int i = 1; i < plan->layer_count; i++)
        if (plan->pinned[i])
            json_put_string(json, NULL, model->layers[plan->order[i - 1]].id);
    json_close_array(json);
    json_open_array(json, "forbidden");
    for (int i = 0; i < plan->layer_count; i++)
        if (plan->forbidden[i])
            json_put_string(json, NULL, model->layers[i].id);
    json_close_array(json);
    json_close_object(json);
}

bool export_plan(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Model *model = study->setup->model;
    JsonWriter json = {out};
    json_open_object(&json, NULL);
    json_put_number(&json, "stagecut", SAVED_FORMAT);
    put_header(&json, model);
    put_settings(&json, &study->setup->settings);
    put_plan(&json, model, study->plan, study->setup->settings.gpus);
    if (!model->config)
        put_graph(&json, model);
    json_close_object(&json);
    return true;
}
