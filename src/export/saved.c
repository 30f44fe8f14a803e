/* Writes our own format: one self-contained file. See stagecut-plans(5). */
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
        json_put_string(json, "towers", setting_choice(SET_TOWERS, model->towers));
        if (model->checkpoint)
            json_put_string(json, "checkpoint", model->checkpoint);
    } else {
        json_put_number(json, "parameters", model->parameters);
        json_put_number(json, "element_bytes", model->element_bytes);
        if (model->element_bytes == dtype_bytes(model->usual.precision))
            json_put_string(json, "precision", dtypes[model->usual.precision].name);
        json_open_object(json, "details");
        for (int i = 0; i < model->detail_count; i++)
            json_put_number(json, model->details[i].key, model->details[i].value);
        json_close_object(json);
    }
    json_put_strings(json, "warnings", &model->warnings);
    json_close_object(json);
}

/* Without the zeros at its end. */
static void put_amounts(JsonWriter *json, const char *key, const double *values)
{
    int count = FIELD_TERMS;
    while (count && values[count - 1] == 0)
        count--;
    if (!count)
        return;
    json_open_array(json, key);
    for (int i = 0; i < count; i++)
        json_put_number(json, NULL, values[i]);
    json_close_array(json);
}

static void put_field(JsonWriter *json, const SavedField *field, const void *slot)
{
    switch (field->type) {
    case FIELD_TEXT:
        if (*(char *const *)slot)
            json_put_string(json, field->key, *(char *const *)slot);
        break;
    case FIELD_NUMBER:
    case FIELD_AMOUNT:
        if (field->type == FIELD_NUMBER ? !isnan(*(const double *)slot)
                                        : *(const double *)slot != 0)
            json_put_number(json, field->key, *(const double *)slot);
        break;
    case FIELD_AMOUNTS:
        put_amounts(json, field->key, slot);
        break;
    case FIELD_FLAG:
        if (*(const bool *)slot)
            json_put_flag(json, field->key, true);
        break;
    default:
        if (field_choice(field->type, *(const int *)slot))
            json_put_string(json, field->key, field_choice(field->type, *(const int *)slot));
    }
}

static void put_fields(JsonWriter *json, const SavedField *fields, const void *record)
{
    for (const SavedField *field = fields; field->key; field++)
        put_field(json, field, (const char *)record + field->offset);
}

static void put_operator_lists(JsonWriter *json, const Model *model)
{
    json_open_array(json, "operators");
    for (int i = 0; i < model->operator_list_count; i++) {
        const OperatorList *list = &model->operator_lists[i];
        json_open_array(json, NULL);
        for (const CapturedOp *item = list->items; item < list->items + list->count; item++) {
            json_open_object(json, NULL);
            put_fields(json, operator_fields, item);
            json_close_object(json);
        }
        json_close_array(json);
    }
    json_close_array(json);
}

static void put_layer(JsonWriter *json, const Model *model, int index)
{
    const Layer *layer = &model->layers[index];
    json_open_object(json, NULL);
    json_put_string(json, "id", layer->id);
    put_fields(json, layer_fields, layer);
    if (layer->operators != NO_OPERATORS)
        json_put_number(json, "operators", layer->operators);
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
        if (tie->frozen)
            json_put_flag(json, "frozen", true);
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
        if (!setting_given(settings, id) ||
            (setting_table[id].effect == EFFECT_READ && id != SET_DEFINE))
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

static void put_kept(JsonWriter *json, const Model *model, const Trials *kept)
{
    json_open_array(json, "kept");
    for (const Trial *trial = kept->items; trial < kept->items + kept->count; trial++) {
        if (!trial_suits(trial, model))
            continue;
        json_open_object(json, NULL);
        json_put_string(json, "name", trial->name);
        put_settings(json, &trial->settings);
        put_plan(json, model, &trial->plan, trial->settings.gpus);
        json_close_object(json);
    }
    json_close_array(json);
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
    if (study->kept && study->kept->count)
        put_kept(&json, model, study->kept);
    if (!model->config)
        put_graph(&json, model);
    if (model->operator_list_count)
        put_operator_lists(&json, model);
    json_close_object(&json);
    return true;
}
