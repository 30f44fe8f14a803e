#include "read/weights/tensor_layers.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/part.h"

#include <math.h>
#include <string.h>

/* Any size would do: it only tells how parameter_bytes are to be read. */
enum { ELEMENT_BYTES = 2, MOST_LAYERS = 4096, MOST_LISTS = 256 };

static LayerRole role_of(const TensorName *name)
{
    return name->block != NO_BLOCK ? ROLE_BLOCK : name->at_start ? ROLE_EMBEDDING : ROLE_HEAD;
}

/* Files list tensors by name, so the order in which layers run is worked out from their names. */
static int compare_layers(const Entry *a, const Entry *b)
{
    LayerRole role = role_of(&a->name);
    if (role != role_of(&b->name) || role != ROLE_BLOCK)
        return (int)role - (int)role_of(&b->name);
    if (a->name.section != b->name.section)
        return (int)a->name.section - (int)b->name.section;
    int length = a->name.list_length;
    int order = length - b->name.list_length;
    order = order ? order : memcmp(a->tensor->name, b->tensor->name, length);
    return order ? order : a->name.block - b->name.block;
}

/* Those that are left out go last. */
static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    int order = (a->layer == NO_LAYER) - (b->layer == NO_LAYER);
    order = order ? order : compare_layers(a, b);
    return order ? order : strcmp(a->tensor->name, b->tensor->name);
}

static bool is_in_list(const Entry *entry, const Strings *lists)
{
    size_t length = entry->name.list_length;
    for (int i = 0; i < lists->count; i++)
        if (strlen(lists->items[i]) == length &&
            memcmp(lists->items[i], entry->tensor->name, length) == 0)
            return true;
    return false;
}

/* The lists whose blocks are made of modules. */
static Strings list_nested(const Inventory *inventory)
{
    Strings lists = {0};
    for (const Entry *entry = inventory->entries;
         entry < inventory->entries + inventory->count && lists.count < MOST_LISTS; entry++)
        if (entry->name.nested && !is_in_list(entry, &lists))
            strings_add(&lists, "%.*s", entry->name.list_length, entry->tensor->name);
    return lists;
}

/* Beside blocks that are made of modules, a list of single modules is no list of blocks. A tower is
 * one only beside another section, and its weights then join the first layer's. */
static void sort_out(Inventory *inventory, const Clues *clues, int towers, Model *model)
{
    Entry *end = inventory->entries + inventory->count;
    bool has_main = false, has_nested = false;
    for (const Entry *entry = inventory->entries; entry < end; entry++) {
        has_main |= entry->name.section == SECTION_MAIN && entry->name.nested;
        has_nested |= entry->name.nested && entry->name.matrix != MATRIX_OTHER;
    }
    double blocks = json_number(clues->config, "num_hidden_layers", INFINITY);
    double drafts = json_number(clues->config, "num_nextn_predict_layers", 0);
    if (clues->counts_drafts && drafts > 0 && drafts < fmin(blocks, MOST_LAYERS)) {
        blocks -= drafts;
        model->idle_blocks = (int)drafts;
    }
    Strings lists = list_nested(inventory);
    for (Entry *entry = inventory->entries; entry < end; entry++) {
        TensorName *name = &entry->name;
        bool tower = name->section == SECTION_TOWER && has_main;
        bool draft = name->section == SECTION_DRAFT ||
                     (name->section == SECTION_MAIN && drafts > 0 && name->block >= blocks);
        entry->layer = draft || (tower && towers == TOWERS_OFF) ? NO_LAYER : 0;
        model->traits |= tower ? HAS_TOWERS : 0;
        name->section = name->section == SECTION_TOWER && !tower ? SECTION_MAIN : name->section;
        name->at_start |= tower;
        if (tower || (has_nested && !is_in_list(entry, &lists)))
            name->block = NO_BLOCK;
    }
    strings_free(&lists);
    qsort(inventory->entries, inventory->count, sizeof(Entry), compare_entries);
}

/* A decoder that has no logits of its own makes them with its embedding. */
static void find_words(const Inventory *inventory, Clues *clues)
{
    bool has_logits = false, has_decoder = false, has_head = false;
    for (const Entry *entry = inventory->entries; entry < inventory->entries + inventory->count;
         entry++) {
        const TensorShape *shape = &entry->tensor->shape;
        if (entry->layer == NO_LAYER)
            break;
        if (entry->name.matrix == MATRIX_EMBEDDING && shape->rank == 2 && entry->parameters &&
            !entry->packed && shape->dims[0] > clues->vocabulary && shape->dims[1] < INT32_MAX) {
            clues->vocabulary = shape->dims[0];
            clues->embedding_width = shape->dims[1];
        }
        has_logits |= entry->name.matrix == MATRIX_LOGITS && !entry->name.is_bias;
        has_decoder |= entry->name.section == SECTION_MAIN && entry->name.block != NO_BLOCK;
        has_head |= role_of(&entry->name) == ROLE_HEAD;
    }
    clues->causal = has_decoder && clues->vocabulary && json_number(clues->config, "is_decoder", 1);
    clues->tied = clues->causal && has_head && !has_logits &&
                  json_flag(clues->config, "tie_word_embeddings", true);
}

/* The module of a block; else that of the layer's embedding, or of its first norm. */
static char *path_of(const Entry *entries, int count)
{
    const Entry *chosen = entries;
    for (const Entry *entry = entries + count - 1; entry >= entries; entry--)
        if (entry->name.matrix == MATRIX_EMBEDDING ||
            (chosen->name.matrix == MATRIX_LOGITS && entry->name.matrix == MATRIX_OTHER))
            chosen = entry;
    const char *name = chosen->tensor->name, *leaf = strrchr(name, '.');
    if (chosen->name.block != NO_BLOCK)
        return text_format("%.*s%d", chosen->name.list_length, name, chosen->name.block);
    return leaf && leaf > name ? text_slice(name, leaf - name) : NULL;
}

/* Tied logits have no tensor, and belong with the embedding. */
static char *modules_of(const Entry *entries, int count, bool tied)
{
    Buffer names = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&names, "%s%s", i ? "," : "", entries[i].tensor->name);
    buffer_puts(&names, tied ? ",lm_head" : "");
    return buffer_take(&names);
}

static double add_layer(Model *model, Entry *entries, int count, int block, Clues *clues)
{
    LayerRole role = role_of(&entries->name);
    Clues own = *clues;
    own.causal &= role != ROLE_BLOCK || entries->name.section == SECTION_MAIN;
    PartList parts = tensor_parts(entries, count, role, entries->name.block, &own);
    clues->guessed |= own.guessed;
    Label id = label_of("%s", layer_role_names[role]), name = id;
    if (role == ROLE_BLOCK) {
        id = label_of("block%d", block);
        name = label_of("block %d", block);
    }
    double tied_bytes = parts_add_layer(model, id.text, name.text, &parts);
    model->layers[model->layer_count - 1].role = role;
    model->layers[model->layer_count - 1].path = path_of(entries, count);
    if (role != ROLE_BLOCK)
        model->layers[model->layer_count - 1].modules =
            modules_of(entries, count, clues->tied && role == ROLE_EMBEDDING);
    if (model->layer_count > 1)
        model_add_edge(model, model->layer_count - 2, model->layer_count - 1);
    for (int i = 0; i < count; i++)
        entries[i].layer = model->layer_count - 1;
    return tied_bytes;
}

static void tie_ends(Model *model, double bytes, int vocabulary)
{
    Tie *tie = model_add_tie(model, "word embedding", bytes);
    tie->rows = vocabulary;
    APPEND(tie->layers, tie->layer_count, 0);
    APPEND(tie->layers, tie->layer_count, model->layer_count - 1);
}

bool tensor_layers_add(Inventory *inventory, Clues *clues, int towers, Model *model, Error *error)
{
    sort_out(inventory, clues, towers, model);
    find_words(inventory, clues);
    unsigned traits = model->traits & HAS_TOWERS;
    model->element_bytes = ELEMENT_BYTES;
    Entry *end = inventory->entries + inventory->count;
    double tied_bytes = 0;
    int blocks = 0;
    for (Entry *first = inventory->entries, *next = first; first < end && first->layer != NO_LAYER;
         first = next) {
        while (next < end && next->layer != NO_LAYER && compare_layers(first, next) == 0)
            next++;
        if (model->layer_count == MOST_LAYERS)
            return fail(error, "its tensors make more than the limit of %d layers", MOST_LAYERS);
        tied_bytes = add_layer(model, first, (int)(next - first), blocks, clues);
        blocks += first->name.block != NO_BLOCK;
    }
    if (tied_bytes > 0 && model->layer_count > 1 && model->layers[0].parameter_bytes >= tied_bytes)
        tie_ends(model, tied_bytes, (int)clues->vocabulary);
    model->traits |= traits;
    model->guessed = clues->guessed;
    model->usual.optimizer = OPTIMIZER_ADAM;
    return true;
}
