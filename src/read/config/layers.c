#include "read/config/layers.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/builder.h"
#include "parts/part.h"
#include "parts/stacks.h"
#include "read/config/modules.h"
#include "read/config/part_rules.h"
#include "read/config/stack_parts.h"

/* Any size would do: it only tells how parameter_bytes are to be read. */
enum { ELEMENT_BYTES = 2 };

typedef struct {
    Model *model;
    Stacks *stacks;
    StackParts parts[STACK_COUNT];
    Dimensions *text;
    bool bare;       /* the model's class has no head */
    int encoder_end; /* the layer whose output cross-attention reads, or -1 */
    Tie words;       /* the layers that hold the word embedding, so far */
} Assembly;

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

static void note_tie(Assembly *assembly, const PartList *parts, double bytes)
{
    Tie *words = &assembly->words;
    if (!words->layer_count || bytes < words->bytes) {
        words->bytes = bytes;
        words->rows = parts_dimension(parts, "vocabulary");
    }
    APPEND(words->layers, words->layer_count, assembly->model->layer_count - 1);
}

/* Takes over `path`. `number` is -1 for a layer that has none. */
static void add_layer(Assembly *assembly, const char *stem, int number, const PartList *parts,
                      LayerRole role, char *path)
{
    Model *model = assembly->model;
    Label id = number < 0 ? label_of("%s", stem) : label_of("%s%d", stem, number);
    char *name = layer_name(number < 0 ? stem : label_of("%s %d", stem, number).text, parts);
    double tied_bytes = parts_add_layer(model, id.text, name, parts);
    free(name);
    int index = model->layer_count - 1;
    Layer *layer = &model->layers[index];
    layer->role = role;
    layer->path = path;
    model->parameters += layer->parameter_bytes / ELEMENT_BYTES;
    if (tied_bytes > 0)
        note_tie(assembly, parts, tied_bytes);
    if (index)
        model_add_edge(model, index - 1, index);
    if (assembly->encoder_end >= 0 && parts_include(parts, &cross_part))
        model_add_edge(model, assembly->encoder_end, index);
}

static char *path_of(const Assembly *assembly, StackId id, PathId path)
{
    return stack_path(&assembly->stacks->stacks[id], path, assembly->bare);
}

static void add_blocks(Assembly *assembly, StackId id)
{
    const StackParts *parts = &assembly->parts[id];
    char *list = path_of(assembly, id, PATH_BLOCKS);
    for (int block = 0; block < parts->block_count; block++)
        add_layer(assembly, id == STACK_TEXT ? "block" : stack_names[id], block,
                  &parts->blocks[block], stack_is_tower(id) ? ROLE_EMBEDDING : ROLE_BLOCK,
                  list ? text_format("%s.%d", list, block) : NULL);
    free(list);
}

/* Frameworks see a tower's layers as part of the embedding. */
static void add_early_stack(Assembly *assembly, StackId id)
{
    const StackParts *parts = &assembly->parts[id];
    const char *name = stack_names[id];
    if (parts->embedding.count)
        add_layer(assembly, label_of("%s_embedding", name).text, -1, &parts->embedding,
                  ROLE_EMBEDDING, path_of(assembly, id, PATH_EMBEDDING));
    add_blocks(assembly, id);
    if (parts->head.count)
        add_layer(assembly, label_of("%s_head", name).text, -1, &parts->head,
                  stack_is_tower(id) ? ROLE_EMBEDDING : ROLE_OTHER,
                  path_of(assembly, id, PATH_HEAD));
    if (parts->projector.count)
        add_layer(assembly, label_of("%s_projector", name).text, -1, &parts->projector,
                  ROLE_EMBEDDING,
                  stack_projector_path(&assembly->stacks->stacks[id], assembly->bare));
}

static void nest(Assembly *assembly, Part *part, const PartList *list)
{
    Dimensions *text = assembly->text;
    if (list->count && !tower_add(part, parts_intern(assembly->model, list)) && !text->failed)
        text->failed = !fail(text->error, "a tower's blocks differ too much for one layer; use "
                                          "towers layers");
}

/* Makes a tower and its projector parts of the first layer. */
static void nest_tower(Assembly *assembly, StackId id, PartList *first)
{
    const StackParts *parts = &assembly->parts[id];
    Part tower = {.type = tower_part_of(id)}, projector = {.type = &projector_part};
    nest(assembly, &tower, &parts->embedding);
    for (int block = 0; block < parts->block_count; block++)
        nest(assembly, &tower, &parts->blocks[block]);
    nest(assembly, &tower, &parts->head);
    part_list_add(first, tower, assembly->text);
    nest(assembly, &projector, &parts->projector);
    if (parts->projector.count)
        part_list_add(first, projector, assembly->text);
}

/* The head is several modules. Its path is that of the first, since a cut lies before that. */
static char *head_path(const Assembly *assembly)
{
    Dimensions *text = assembly->text;
    if (dimensions_get(text, "final_norm") || dimensions_get(text, "pooler"))
        return path_of(assembly, STACK_TEXT, PATH_HEAD);
    bool predicts = dimensions_get(text, "per_token") && dimensions_get(text, "predicts_words");
    return predicts ? path_of(assembly, STACK_TEXT, PATH_OUTPUT) : NULL;
}

static void tie_words(Model *model, Tie words)
{
    if (words.layer_count < 2) {
        free(words.layers);
        return;
    }
    Tie *tie = model_add_tie(model, "word embedding", words.bytes);
    words.name = tie->name;
    *tie = words;
    model->parameters -= (words.layer_count - 1) * words.bytes / ELEMENT_BYTES;
}

static void add_all(Assembly *assembly, int towers)
{
    static const StackId order[] = {STACK_VISION, STACK_RESAMPLER, STACK_AUDIO};
    const StackParts *text = &assembly->parts[STACK_TEXT];
    PartList first = text->embedding;
    first.count = 0;
    for (int i = 0; i < COUNT_OF(order); i++) {
        if (!assembly->stacks->stacks[order[i]].present || towers == TOWERS_OFF)
            continue;
        if (towers == TOWERS_LAYERS)
            add_early_stack(assembly, order[i]);
        else
            nest_tower(assembly, order[i], &first);
    }
    for (int i = 0; i < text->embedding.count; i++)
        part_list_add(&first, text->embedding.items[i], assembly->text);
    bool encodes = assembly->stacks->stacks[STACK_ENCODER].present;
    if (encodes) {
        add_early_stack(assembly, STACK_ENCODER);
        assembly->encoder_end = assembly->model->layer_count - 1;
    }
    add_layer(assembly, "embedding", -1, &first, encodes ? ROLE_OTHER : ROLE_EMBEDDING,
              path_of(assembly, STACK_TEXT, PATH_EMBEDDING));
    add_blocks(assembly, STACK_TEXT);
    add_layer(assembly, "head", -1, &text->head, ROLE_HEAD, head_path(assembly));
    tie_words(assembly->model, assembly->words);
}

/* Tells a stack what its cross-attention reads. */
static void give_source(Stack *reader, Stack *source, const char *length, int width)
{
    if (!reader->present || !source->present)
        return;
    dimensions_put(&reader->dimensions, "source_length",
                   dimensions_get(&source->dimensions, length));
    dimensions_put(&reader->dimensions, "source_width", width);
}

/* Returns what all of its towers' sequences have in common. */
static Sequence connect(Stacks *stacks, bool with_towers)
{
    Stack *all = stacks->stacks, *text = &all[STACK_TEXT], *vision = &all[STACK_VISION];
    int hidden = dimensions_get(&text->dimensions, "hidden");
    Sequence towers = {.beside_text = dimensions_get(&text->dimensions, "beside_text")};
    for (StackId id = STACK_ENCODER; id < STACK_COUNT; id++) {
        if (!all[id].present || (stack_is_tower(id) && !with_towers))
            continue;
        dimensions_put(&all[id].dimensions, "text_hidden", hidden);
        if (stack_is_tower(id) && !(id == STACK_VISION && all[STACK_RESAMPLER].present))
            towers.tower_tokens += dimensions_get(&all[id].dimensions, "tokens");
    }
    if (all[STACK_ENCODER].present)
        give_source(text, &all[STACK_ENCODER], "length",
                    dimensions_get(&all[STACK_ENCODER].dimensions, "hidden"));
    if (with_towers && all[STACK_RESAMPLER].present)
        give_source(&all[STACK_RESAMPLER], vision, "tokens",
                    dimensions_get(&vision->dimensions, "hidden"));
    if (with_towers && towers.beside_text)
        give_source(text, vision, "tokens", hidden);
    return towers;
}

static bool any_failed(const Stacks *stacks)
{
    for (StackId id = 0; id < STACK_COUNT; id++)
        if (stacks->stacks[id].dimensions.failed)
            return true;
    return false;
}

/* A block may be empty, as some of Nemotron-Super's are; it then only hands its input on. */
static void fill_empty_blocks(StackParts *parts, Dimensions *dimensions)
{
    for (PartList *block = parts->blocks; block < parts->blocks + parts->block_count; block++)
        if (!block->count)
            part_list_add(block,
                          (Part){&weights_part, {[HIDDEN] = dimensions_get(dimensions, "hidden")}},
                          dimensions);
}

static bool list_parts(Assembly *assembly, int towers)
{
    Sequence shared = connect(assembly->stacks, towers != TOWERS_OFF);
    Stack *encoder = &assembly->stacks->stacks[STACK_ENCODER];
    for (StackId id = 0; id < STACK_COUNT && !any_failed(assembly->stacks); id++) {
        Stack *stack = &assembly->stacks->stacks[id];
        if (!stack->present || (stack_is_tower(id) && towers == TOWERS_OFF))
            continue;
        Sequence sequence = stack_is_tower(id) ? shared : (Sequence){0};
        sequence.stack = id;
        sequence.length = id == STACK_TEXT ? 0 : dimensions_get(&stack->dimensions, "length");
        sequence.answers =
            id == STACK_TEXT && encoder->present && !dimensions_get(&encoder->dimensions, "length");
        assembly->parts[id] = stack_parts(&stack->dimensions, sequence);
        fill_empty_blocks(&assembly->parts[id], &stack->dimensions);
    }
    const StackParts *text = &assembly->parts[STACK_TEXT];
    if (!any_failed(assembly->stacks) &&
        !(text->embedding.count && text->block_count && text->head.count))
        assembly->text->failed =
            !fail(assembly->text->error, "family %s: its embedding, blocks or head have no parts",
                  assembly->text->own.family->name);
    return !any_failed(assembly->stacks);
}

bool config_add_layers(Model *model, Stacks *stacks, int towers)
{
    Dimensions *text = &stacks->stacks[STACK_TEXT].dimensions;
    Assembly assembly = {.model = model,
                         .stacks = stacks,
                         .text = text,
                         .bare = stacks_are_bare(stacks),
                         .encoder_end = -1};
    model->element_bytes = ELEMENT_BYTES;
    model->parameters = 0;
    if (list_parts(&assembly, towers))
        add_all(&assembly, towers);
    if (!any_failed(stacks))
        config_assign_modules(model, stacks);
    for (StackId id = 0; id < STACK_COUNT; id++)
        free(assembly.parts[id].blocks);
    return !any_failed(stacks);
}
