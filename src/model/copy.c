#include "model/copy.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/topological_sort.h"

static void copy_graph(Model *copy, const Model *model)
{
    for (int i = 0; i < model->layer_count; i++) {
        Layer layer = model->layers[i];
        char **texts[] = {&layer.id, &layer.name,   &layer.path,    &layer.modules,
                          &layer.op, &layer.shapes, &layer.operands};
        for (int t = 0; t < COUNT_OF(texts); t++)
            *texts[t] = text_copy(*texts[t]);
        APPEND(copy->layers, copy->layer_count, layer);
    }
    for (int i = 0; i < model->operator_list_count; i++)
        APPEND(copy->operator_lists, copy->operator_list_count,
               operator_list_copy(&model->operator_lists[i]));
    copy->edges = COPY(model->edges, model->edge_count);
    copy->edge_count = model->edge_count;
    for (int i = 0; i < model->tie_count; i++) {
        Tie tie = model->ties[i];
        tie.name = text_copy(tie.name);
        tie.layers = COPY(tie.layers, tie.layer_count);
        APPEND(copy->ties, copy->tie_count, tie);
    }
    for (int i = 0; i < model->input_count; i++) {
        Input input = model->inputs[i];
        input.id = text_copy(input.id);
        input.name = text_copy(input.name);
        input.layers = COPY(input.layers, input.layer_count);
        APPEND(copy->inputs, copy->input_count, input);
    }
}

Model *model_copy(const Model *model)
{
    Model *copy = model_new();
    copy->name = text_copy(model->name);
    copy->format = text_copy(model->format);
    copy->device = text_copy(model->device);
    copy->config = text_copy(model->config);
    copy->part_lists = COPY(model->part_lists, model->part_list_count);
    copy->part_list_count = model->part_list_count;
    copy->checkpoint = text_copy(model->checkpoint);
    copy->storage = model->storage ? COPY(model->storage, model->layer_count) : NULL;
    copy->idle_blocks = model->idle_blocks;
    copy->towers = model->towers;
    strings_add_all(&copy->files, &model->files);
    copy->traits = model->traits;
    copy->guessed = model->guessed;
    copy->usual = model->usual;
    copy->batch_size = model->batch_size;
    copy->parameters = model->parameters;
    copy->element_bytes = model->element_bytes;
    for (int i = 0; i < model->detail_count; i++)
        model_add_detail(copy, model->details[i].key, model->details[i].value);
    strings_add_all(&copy->warnings, &model->warnings);
    copy_graph(copy, model);
    model_finish(copy, "", NULL);
    return copy;
}
