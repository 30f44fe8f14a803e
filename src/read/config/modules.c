#include "read/config/modules.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/part.h"
#include "parts/stacks.h"
#include "read/config/stack_parts.h"

#include <string.h>

/* Takes over `module`, which may be NULL. */
static void hold(Layer *layer, char *module)
{
    if (module && *module) {
        char *old = layer->modules;
        layer->modules = text_format("%s%s%s", old, *old ? "," : "", module);
        free(old);
    }
    free(module);
}

/* An item is a path within the stack's module or, after a slash, within the model. */
static void hold_listed(Layer *layer, Stack *stack, const char *entry, bool bare)
{
    const char *list = family_entry(&stack->family, entry);
    Strings items = strings_split(list ? list : "", ",");
    for (int i = 0; i < items.count; i++) {
        char *item = items.items[i], *condition = strstr(item, " if ");
        if (condition)
            *condition = '\0';
        if (!condition || dimensions_hold(&stack->dimensions, condition + strlen(" if ")))
            hold(layer,
                 *item == '/' ? stack_module(item + 1, bare) : stack_inner_path(stack, item, bare));
    }
    strings_free(&items);
}

static bool is_tied(const Model *model, int layer)
{
    for (int i = 0; model->tie_count && i < model->ties->layer_count; i++)
        if (model->ties->layers[i] == layer)
            return true;
    return false;
}

/* A shared weight is one tensor, so all its modules go with its first user. */
static Layer *word_holder(Model *model, int layer)
{
    return &model->layers[is_tied(model, layer) ? model->ties->layers[0] : layer];
}

/* Some families keep each piece of their blocks in a list of its own. */
static void assign_block(Layer *layer, const Stack *stack, int block, bool bare)
{
    const char *lists = family_entry(&stack->family, "block_modules");
    Strings items = strings_split(lists ? lists : "", ",");
    hold(layer, text_copy(layer->path));
    for (int i = 0; i < items.count; i++)
        hold(layer, stack_inner_path(stack, label_of("%s.%d", items.items[i], block).text, bare));
    strings_free(&items);
}

static void assign_stack(Model *model, Stack *stack, StackId id, bool bare)
{
    int first = -1, last = -1, blocks = 0;
    for (int layer = 0; layer < model->layer_count; layer++) {
        if (parts_of_layer(model, layer)->sequence.stack != id)
            continue;
        first = first < 0 ? layer : first;
        last = layer;
        if (model->layers[layer].role == ROLE_BLOCK)
            assign_block(&model->layers[layer], stack, blocks++, bare);
    }
    if (first < 0)
        return;
    hold(word_holder(model, first), stack_path(stack, PATH_EMBEDDING, bare));
    hold_listed(&model->layers[first], stack, "first_modules", bare);
    if (dimensions_get(&stack->dimensions, "final_norm"))
        hold(&model->layers[last], stack_path(stack, PATH_HEAD, bare));
    hold_listed(&model->layers[last], stack, "last_modules", bare);
    if (dimensions_get(&stack->dimensions, "predicts_words"))
        hold(word_holder(model, last), stack_path(stack, PATH_OUTPUT, bare));
}

/* A whole tower is with the first layer, even if it is left out of the plan. */
static void assign_tower(Model *model, const Stack *stack, bool bare)
{
    hold(model->layers, stack_path(stack, PATH_BASE, bare));
    if (family_entry(&stack->family, "projector_parts"))
        hold(model->layers, stack_projector_path(stack, bare));
}

void config_assign_modules(Model *model, Stacks *stacks)
{
    bool bare = stacks_are_bare(stacks);
    for (int i = 0; i < model->layer_count; i++)
        model->layers[i].modules = text_copy("");
    for (StackId id = 0; id < STACK_COUNT; id++) {
        Stack *stack = &stacks->stacks[id];
        if (stack->present && stack_is_tower(id))
            assign_tower(model, stack, bare);
        else if (stack->present)
            assign_stack(model, stack, id, bare);
    }
}
