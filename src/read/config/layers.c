#include "read/config/layers.h"

#include "base/alloc.h"
#include "base/text.h"

/* Any size would do: it only tells how parameter_bytes are to be read. */
enum { ELEMENT_BYTES = 2 };

/* The id with its number set apart, and what is special about its parts. */
static char *layer_name(const char *stem, const PartList *parts)
{
    Buffer name = {0};
    buffer_puts(&name, stem);
    for (int i = parts->count - 1; i >= 0; i--) {
        const Part *part = &parts->items[i];
        const char *remark = part->type->remark ? part->type->remark(part->dimensions) : NULL;
        if (remark)
            buffer_printf(&name, " %s", remark);
    }
    return buffer_take(&name);
}

/* Takes over `path`. Returns the bytes of its weights that are tied. */
static double add_layer(Model *model, Dimensions *dimensions, LayerRole role, char *path)
{
    const char *kind = layer_role_names[role];
    PartList parts = dimensions_parts(dimensions, label_of("%s_parts", kind).text);
    if (dimensions->failed) {
        free(path);
        return 0;
    }
    bool numbered = role == ROLE_BLOCK;
    Label number = numbered ? label_of("%d", dimensions->block) : NO_LABEL;
    char *name =
        layer_name(label_of("%s%s%s", kind, numbered ? " " : "", number.text).text, &parts);
    double tied_bytes =
        parts_add_layer(model, label_of("%s%s", kind, number.text).text, name, &parts);
    free(name);
    Layer *layer = &model->layers[model->layer_count - 1];
    layer->role = role;
    layer->path = path;
    model->parameters += layer->parameter_bytes / ELEMENT_BYTES;
    if (role != ROLE_EMBEDDING)
        model_add_edge(model, model->layer_count - 2, model->layer_count - 1);
    return tied_bytes;
}

static void tie_words(Model *model, double bytes, int vocabulary)
{
    Tie *tie = model_add_tie(model, "word embedding", bytes);
    tie->rows = vocabulary;
    APPEND(tie->layers, tie->layer_count, 0);
    APPEND(tie->layers, tie->layer_count, model->layer_count - 1);
    model->parameters -= bytes / ELEMENT_BYTES;
}

/* The head is several modules. Its path is that of the first, since a cut lies before that. */
static char *head_path(Dimensions *dimensions, const char *base, char *const *paths)
{
    bool per_token = dimensions_get(dimensions, "per_token");
    bool pools = dimensions_get(dimensions, "encoder_head") && !per_token;
    if (dimensions_get(dimensions, "final_norm") || pools)
        return text_format("%s%s", base, paths[PATH_HEAD]);
    return per_token && dimensions_get(dimensions, "predicts_words") ? text_copy(paths[PATH_OUTPUT])
                                                                     : NULL;
}

bool config_add_layers(Model *model, Dimensions *dimensions, bool multimodal)
{
    Strings list = strings_split(family_entry(dimensions->family, "paths"), ",");
    char *const *paths = list.items;
    bool bare =
        !dimensions_get(dimensions, "predicts_words") && !dimensions_get(dimensions, "labels");
    Label base = label_of("%s%s%s", bare ? "" : paths[PATH_BASE], bare ? "" : ".",
                          multimodal ? "language_model." : "");
    int blocks = dimensions_get(dimensions, "blocks");
    model->element_bytes = ELEMENT_BYTES;
    model->parameters = 0;
    add_layer(model, dimensions, ROLE_EMBEDDING,
              text_format("%s%s", base.text, paths[PATH_EMBEDDING]));
    for (dimensions->block = 0; dimensions->block < blocks; dimensions->block++)
        add_layer(model, dimensions, ROLE_BLOCK,
                  text_format("%s%s.%d", base.text, paths[PATH_BLOCKS], dimensions->block));
    dimensions->block = 0;
    double tied_bytes =
        add_layer(model, dimensions, ROLE_HEAD, head_path(dimensions, base.text, paths));
    if (tied_bytes > 0)
        tie_words(model, tied_bytes, dimensions_get(dimensions, "vocabulary"));
    strings_free(&list);
    return !dimensions->failed;
}
