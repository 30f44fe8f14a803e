#include "model/model.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

const char *const layer_role_names[] = {NULL, "embedding", "block", "head"};

Model *model_new(void)
{
    Model *model = NEW(Model, 1);
    model->parameters = NAN;
    model->traits = HAS_RECORDS;
    model->usual.schedule = SCHEDULE_1F1B;
    model->usual.optimizer = OPTIMIZER_MOMENTUM;
    model->usual.precision = DTYPE_FP32;
    return model_retain(model);
}

Model *model_retain(const Model *model)
{
    Model *shared = (Model *)model;
    shared->references++;
    return shared;
}

static void free_layer(Layer *layer)
{
    free(layer->id);
    free(layer->name);
    free(layer->path);
    free(layer->modules);
    free(layer->op);
    free(layer->shapes);
    free(layer->operands);
}

void model_release(Model *model)
{
    if (!model || --model->references > 0)
        return;
    for (int i = 0; i < model->layer_count; i++)
        free_layer(&model->layers[i]);
    for (int i = 0; i < model->tie_count; i++) {
        free(model->ties[i].name);
        free(model->ties[i].layers);
    }
    for (int i = 0; i < model->input_count; i++) {
        free(model->inputs[i].id);
        free(model->inputs[i].name);
        free(model->inputs[i].layers);
    }
    for (int i = 0; i < model->detail_count; i++)
        free(model->details[i].key);
    for (int i = 0; i < model->operator_list_count; i++)
        operator_list_free(&model->operator_lists[i]);
    void *owned[] = {model->name,
                     model->format,
                     model->device,
                     model->config,
                     model->checkpoint,
                     model->storage,
                     model->part_lists,
                     model->operator_lists,
                     model->layers,
                     model->edges,
                     model->ties,
                     model->inputs,
                     model->details,
                     model->producers.first,
                     model->producers.layers,
                     model->consumers.first,
                     model->consumers.layers};
    for (int i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    strings_free(&model->warnings);
    strings_free(&model->files);
    names_free(&model->ids);
    free(model);
}

Layer *model_add_layer(Model *model, const char *id, const char *name)
{
    Pass unknown = {.ms = NAN, .flops = NAN, .moved_bytes = NAN};
    APPEND(model->layers, model->layer_count,
           (Layer){.id = text_copy(id),
                   .name = text_copy(name),
                   .forward = unknown,
                   .backward = unknown,
                   .output_bytes = NAN,
                   .parameter_bytes = NAN,
                   .saved_bytes = NAN,
                   .parts = RECORDED_PARTS,
                   .operators = NO_OPERATORS,
                   .stage = -1});
    return &model->layers[model->layer_count - 1];
}

void model_add_edge(Model *model, int from, int to)
{
    APPEND(model->edges, model->edge_count, (Edge){from, to});
}

Tie *model_add_tie(Model *model, const char *name, double bytes)
{
    APPEND(model->ties, model->tie_count, (Tie){.name = text_copy(name), .bytes = bytes});
    return &model->ties[model->tie_count - 1];
}

Input *model_add_input(Model *model, const char *id, const char *name)
{
    APPEND(model->inputs, model->input_count,
           (Input){.id = text_copy(id), .name = text_copy(name)});
    return &model->inputs[model->input_count - 1];
}

void model_add_detail(Model *model, const char *key, double value)
{
    APPEND(model->details, model->detail_count, (Detail){text_copy(key), value});
}

const char *layer_label(const Layer *layer)
{
    return layer->id[strspn(layer->id, "0123456789")] ? layer->id : layer->name;
}

bool op_makes_no_tensor(const char *description)
{
    static const char *const views[] = {
        "View",     "Size",       "__getitem__", "Reshape", "Flatten", "Unflatten", "Transpose",
        "Permute",  "Squeeze",    "Unsqueeze",   "Expand",  "Slice",   "Select",    "Narrow",
        "Identity", "UnsafeView", "Split",       "Chunk",   "Detach",  "Alias"};
    const char *inplace = strstr(description, "inplace");
    if (inplace && !text_starts(inplace, "inplace=False"))
        return true;
    size_t length = 0;
    while (isalnum((unsigned char)description[length]) || description[length] == '_')
        length++;
    if (description[length] && description[length] != '(')
        return false;
    for (int i = 0; i < COUNT_OF(views); i++)
        if (length == strlen(views[i]) && strncasecmp(description, views[i], length) == 0)
            return true;
    return false;
}

bool model_has_one_order(const Model *model)
{
    const Adjacency *consumers = &model->consumers;
    for (int i = 0; i + 1 < model->layer_count; i++)
        if (consumers->first[i] == consumers->first[i + 1] ||
            consumers->layers[consumers->first[i]] != i + 1)
            return false;
    return true;
}
