#include "parts/part.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/stacks.h"

#include <string.h>

const PartList *parts_of_layer(const Model *model, int layer)
{
    static const PartList recorded = {.items = {{.type = &recorded_part}}, .count = 1};
    int index = model->layers[layer].parts;
    return index == RECORDED_PARTS ? &recorded : &model->part_lists[index];
}

void parts_emit(const Model *model, int layer, const Workload *workload, Ops *ops)
{
    ops->count = 0;
    stack_emit(model, layer, parts_of_layer(model, layer), OWN_SLOTS, workload, ops);
}

void parts_emit_weights(const Model *model, int layer, Ops *ops)
{
    parts_emit(model, layer, &(Workload){.mesh = WHOLE_MESH, .samples = 1, .seq_len = 1}, ops);
}

const char *parts_slot_name(const PartList *parts, int slot)
{
    if (slot < FIRST_GROUP_SLOT)
        return slot < parts->count ? parts->items[slot].type->label : NULL;
    GroupId group = slot - FIRST_GROUP_SLOT;
    bool possible =
        group == GROUP_HOST || (group < GROUP_HOST && parts->items[0].type->traits & CAN_SHARD);
    return possible ? mesh_group_name(group) : NULL;
}

Category parts_slot_category(const PartList *parts, int slot)
{
    return slot < FIRST_GROUP_SLOT ? parts->items[slot].type->category : CATEGORY_COMMUNICATION;
}

static bool same_sequence(Sequence a, Sequence b)
{
    return a.stack == b.stack && a.length == b.length && a.tower_tokens == b.tower_tokens &&
           a.beside_text == b.beside_text && a.answers == b.answers;
}

static bool same_parts(const PartList *a, const PartList *b)
{
    bool same = a->count == b->count && same_sequence(a->sequence, b->sequence) &&
                a->outside_blocks == b->outside_blocks && a->projects == b->projects &&
                a->joined == b->joined && a->carried_width == b->carried_width &&
                a->carried_elements == b->carried_elements;
    for (int i = 0; same && i < a->count; i++)
        same = a->items[i].type == b->items[i].type &&
               memcmp(a->items[i].dimensions, b->items[i].dimensions,
                      sizeof a->items[i].dimensions) == 0;
    return same;
}

int parts_intern(Model *model, const PartList *parts)
{
    int index = 0;
    while (index < model->part_list_count && !same_parts(&model->part_lists[index], parts))
        index++;
    if (index == model->part_list_count)
        APPEND(model->part_lists, model->part_list_count, *parts);
    return index;
}

double parts_add_layer(Model *model, const char *id, const char *name, const PartList *parts)
{
    int index = parts_intern(model, parts);
    if (!model->layer_count)
        model->traits = 0;
    for (int i = 0; i < parts->count; i++)
        model->traits |= parts->items[i].type->traits;
    Layer *layer = model_add_layer(model, id, name);
    layer->parts = index;

    Ops ops = {0};
    parts_emit_weights(model, model->layer_count - 1, &ops);
    double tied_bytes = 0;
    layer->parameter_bytes = 0;
    for (const Op *op = ops.items; op < ops.items + ops.count; op++) {
        layer->parameter_bytes += op->weight.elements * model->element_bytes;
        tied_bytes += op->weight.tied * model->element_bytes;
    }
    free(ops.items);
    return tied_bytes;
}

/* With that degree alone. A tower's heads are padded instead, as no one chooses tp for them. */
static bool degree_divides(const Model *model, SettingId id, int degree, Label *what)
{
    Settings alone = {0};
    for (int other = 0; other < SETTING_COUNT; other++)
        if (setting_table[other].is_degree)
            setting_give(&alone, other, other == (int)id ? degree : 1);
    for (const PartList *parts = model->part_lists;
         parts && parts < model->part_lists + model->part_list_count; parts++)
        for (const Part *part = parts->items; part < parts->items + parts->count; part++)
            if (part->type->divides && !stack_is_tower(parts->sequence.stack) &&
                !part->type->divides(part->dimensions, mesh_of(&alone), what))
                return false;
    return true;
}

static bool check_degree(const Model *model, SettingId id, int degree, Error *error)
{
    const Setting *setting = &setting_table[id];
    Label what, unused;
    if (!(model->traits & CAN_SHARD))
        return fail_usage(
            error,
            "tp, cp and ep need a transformer's config.json; a profile's layers cannot be divided");
    if (setting->needs & HAS_EXPERTS & ~model->traits)
        return fail_usage(error,
                          "%s %d needs a model with experts, and this one is dense; use %s 1",
                          setting->name, degree, setting->name);
    if (degree_divides(model, id, degree, &what))
        return true;
    Buffer allowed = {0};
    for (int other = 1; error && other <= setting->most; other++)
        if (degree_divides(model, id, other, &unused))
            buffer_printf(&allowed, "%s%d", other > 1 ? ", " : "", other);
    error_set(error, STATUS_BAD_USAGE, "%s %d does not divide the model's %s; %s can be %s",
              setting->name, degree, what.text, setting->name, buffer_text(&allowed));
    buffer_free(&allowed);
    return false;
}

bool parts_check_mesh(const Model *model, const Settings *settings, Error *error)
{
    if (settings->cp > settings->seq_len)
        return fail_usage(error, "cp %d cannot divide a sequence of %d tokens; cp can be up to %d",
                          settings->cp, settings->seq_len, settings->seq_len);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].is_degree && setting_number(settings, id) > 1 &&
            !check_degree(model, id, (int)setting_number(settings, id), error))
            return false;
    return true;
}

void parts_warn(const Model *model, const Workload *workload, Strings *warnings)
{
    Strings all = {0};
    for (const PartList *parts = model->part_lists;
         parts && parts < model->part_lists + model->part_list_count; parts++)
        for (const Part *part = parts->items; part < parts->items + parts->count; part++)
            if (part->type->warn && parts->sequence.stack == STACK_TEXT)
                part->type->warn(part->dimensions, workload, &all);
    for (int i = 0; i < all.count; i++)
        strings_add_once(warnings, "%s", all.items[i]);
    strings_free(&all);
}
