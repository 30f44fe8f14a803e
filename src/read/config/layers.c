#include "read/config/layers.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/transformer_ops.h"

/* The sizes of weights do not depend on the batch. */
static const Workload whole_model = {
    .samples = 1, .seq_len = 1, .tp = 1, .ep = 1, .element_bytes = 2};

static Label block_name(const Transformer *transformer, int block)
{
    int kind = transformer->block_kinds[block];
    return label_of("block %d%s%s", block, kind & BLOCK_SPARSE ? " experts" : "",
                    kind & BLOCK_WINDOWED ? " window" : "");
}

static void add_layer(Model *model, LayerRole role, const char *id, const char *name, char *path)
{
    Ops ops;
    transformer_ops(model->transformer, whole_model, model->layer_count, &ops);
    Layer *layer = model_add_layer(model, id, name);
    layer->role = role;
    layer->path = path;
    layer->parameter_bytes = ops_parameters(&ops) * model->element_bytes;
    model->parameters += ops_parameters(&ops);
    if (role != ROLE_EMBEDDING)
        model_add_edge(model, model->layer_count - 2, model->layer_count - 1);
    if (role != ROLE_HEAD || ops.tied_parameters == 0)
        return;
    model->parameters -= ops.tied_parameters;
    Tie *tie = model_add_tie(model, "word embedding", ops.tied_parameters * model->element_bytes);
    APPEND(tie->layers, tie->layer_count, 0);
    APPEND(tie->layers, tie->layer_count, model->layer_count - 1);
}

/* The head is several modules. Its path is that of the first, since a cut lies before that. */
static char *head_path(const Transformer *transformer, const char *base, char *const *paths)
{
    bool pools = transformer->encoder_head && transformer->head != HEAD_LANGUAGE &&
                 transformer->head != HEAD_TOKEN;
    if (transformer->final_norm || pools)
        return text_format("%s%s", base, paths[PATH_HEAD]);
    return transformer->head == HEAD_LANGUAGE ? text_copy(paths[PATH_OUTPUT]) : NULL;
}

void config_add_layers(Model *model, const Family *family, bool multimodal)
{
    const Transformer *transformer = model->transformer;
    Strings list = strings_split(family_entry(family, "paths"), ",");
    char *const *paths = list.items;
    bool bare = transformer->head == HEAD_NONE;
    Label base = label_of("%s%s%s", bare ? "" : paths[PATH_BASE], bare ? "" : ".",
                          multimodal ? "language_model." : "");
    model->element_bytes = whole_model.element_bytes;
    model->parameters = 0;
    add_layer(model, ROLE_EMBEDDING, "embedding", "embedding",
              text_format("%s%s", base.text, paths[PATH_EMBEDDING]));
    for (int i = 0; i < transformer->blocks; i++)
        add_layer(model, ROLE_BLOCK, label_of("block%d", i).text, block_name(transformer, i).text,
                  text_format("%s%s.%d", base.text, paths[PATH_BLOCKS], i));
    add_layer(model, ROLE_HEAD, "head", "head", head_path(transformer, base.text, paths));
    strings_free(&list);
}
