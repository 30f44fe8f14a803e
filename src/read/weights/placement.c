#include "read/weights/placement.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

/* Configs leave out some small weights. */
static const double TOLERANCE = 0.02;

/* The layers of each section's blocks, in order. */
typedef struct {
    Counts blocks[SECTION_DRAFT];
    int embedding, head;
} Map;

static Map map_of(const Model *model)
{
    Map map = {.embedding = NO_LAYER, .head = model->layer_count - 1};
    for (int i = 0; i < model->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        TensorName name = tensor_name_parse(layer->path ? layer->path : "");
        if (layer->role == ROLE_EMBEDDING && name.section != SECTION_TOWER &&
            map.embedding == NO_LAYER)
            map.embedding = i;
        if (name.section < SECTION_DRAFT && name.block != NO_BLOCK)
            APPEND(map.blocks[name.section].items, map.blocks[name.section].count, i);
    }
    map.embedding = MAX(0, map.embedding);
    return map;
}

static int layer_of(const Map *map, const Model *model, TensorName name, int towers)
{
    if (name.section == SECTION_DRAFT || (name.section == SECTION_TOWER && towers == TOWERS_OFF))
        return NO_LAYER;
    const Counts *blocks = &map->blocks[name.section];
    if (name.block >= 0 && name.block < blocks->count)
        return blocks->items[name.block];
    if (name.section == SECTION_TOWER)
        return name.block == NO_BLOCK || !blocks->count ? 0 : blocks->items[blocks->count - 1];
    if (name.block != NO_BLOCK) /* multi-token prediction follows the last block */
        return blocks->count ? NO_LAYER : map->head;
    if (name.matrix == MATRIX_LOGITS && !name.is_bias && model->layers[map->head].tied_bytes > 0)
        return NO_LAYER;
    return name.at_start ? map->embedding : map->head;
}

static bool check_sizes(const Inventory *inventory, const Model *model, Error *error)
{
    double *held = NEW(double, model->layer_count), all = 0;
    for (const Entry *entry = inventory->entries; entry < inventory->entries + inventory->count;
         entry++)
        if (entry->layer != NO_LAYER) {
            held[entry->layer] += entry->parameters;
            all += entry->parameters;
        }
    bool ok = true;
    for (int i = 0; ok && i < model->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        double expected = layer->parameter_bytes / model->element_bytes;
        ok = layer->role != ROLE_BLOCK || fabs(held[i] - expected) <= TOLERANCE * expected ||
             fail(error, "%s has %s parameters, and its tensors %s", layer->name,
                  format_scaled(expected).text, format_scaled(held[i]).text);
    }
    free(held);
    return ok && (fabs(all - model->parameters) <= TOLERANCE * model->parameters ||
                  fail(error, "it has %s parameters, and the tensors %s",
                       format_scaled(model->parameters).text, format_scaled(all).text));
}

bool tensors_place(Inventory *inventory, const Model *model, int towers, Error *error)
{
    Map map = map_of(model);
    for (Entry *entry = inventory->entries; entry < inventory->entries + inventory->count; entry++)
        entry->layer = layer_of(&map, model, entry->name, towers);
    for (Section section = 0; section < SECTION_DRAFT; section++)
        free(map.blocks[section].items);
    return check_sizes(inventory, model, error);
}
