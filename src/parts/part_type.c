#include "parts/part_type.h"

#include "base/alloc.h"
#include "base/text.h"

#define LIST_PART(name) &name##_part,
static const PartType *const part_types[] = {PART_TYPES(LIST_PART)};

const PartType *part_type_find(const char *name)
{
    for (int t = 0; t < COUNT_OF(part_types); t++)
        if (text_equal(part_types[t]->name, name))
            return part_types[t];
    return NULL;
}

int part_type_dimension(const PartType *type, const char *name)
{
    int d = type->dimension_count - 1;
    while (d >= 0 && !text_equal(type->dimensions[d].name, name))
        d--;
    return d;
}

const Dimension *part_dimension_find(const char *name)
{
    for (int t = 0; t < COUNT_OF(part_types); t++) {
        int d = part_type_dimension(part_types[t], name);
        if (d >= 0)
            return &part_types[t]->dimensions[d];
    }
    return NULL;
}

void part_type_names(Strings *names)
{
    for (int t = 0; t < COUNT_OF(part_types); t++)
        if (part_types[t]->name)
            strings_add(names, "%s", part_types[t]->name);
}

void part_dimension_names(Strings *names)
{
    for (int t = 0; t < COUNT_OF(part_types); t++)
        for (int d = 0; d < part_types[t]->dimension_count; d++)
            strings_add_once(names, "%s", part_types[t]->dimensions[d].name);
}

void part_set_dimension(Part *part, const char *name, int value)
{
    int d = part_type_dimension(part->type, name);
    if (d >= 0)
        part->dimensions[d] = value;
}

int parts_dimension(const PartList *parts, const char *name)
{
    for (const Part *part = parts->items; part < parts->items + parts->count; part++) {
        int d = part_type_dimension(part->type, name);
        if (d >= 0)
            return part->dimensions[d];
    }
    return 0;
}

int parts_model_dimension(const Model *model, const char *name)
{
    int most = 0;
    for (int i = 0; i < model->part_list_count; i++) {
        const PartList *parts = &model->part_lists[i];
        int value = parts->sequence.stack == STACK_TEXT ? parts_dimension(parts, name) : 0;
        most = MAX(most, value);
    }
    return most;
}

bool parts_include(const PartList *parts, const PartType *type)
{
    for (int i = 0; i < parts->count; i++)
        if (parts->items[i].type == type)
            return true;
    return false;
}

bool parts_model_include(const Model *model, const PartType *type)
{
    for (int i = 0; i < model->part_list_count; i++)
        if (model->part_lists[i].sequence.stack == STACK_TEXT &&
            parts_include(&model->part_lists[i], type))
            return true;
    return false;
}

bool parts_model_has_stack(const Model *model, StackId stack)
{
    for (int i = 0; i < model->part_list_count; i++)
        if (model->part_lists[i].sequence.stack == stack)
            return true;
    return false;
}
