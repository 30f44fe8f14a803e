#include "read/config/stack.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/stacks.h"

/* The two items of an entry such as `vision = vision_config, clip_vision_model`. */
enum { ITEM_KEY, ITEM_FAMILY };

static const Json *object_at(const Json *root, const char *key)
{
    const Json *json = text_equal(key, ".") ? root : json_get(root, key);
    return json && json->type == JSON_OBJECT ? json : NULL;
}

static const Json *text_object(const Stacks *stacks)
{
    Label own = family_item(&stacks->outer, "text", ITEM_KEY);
    const char *keys[] = {own.text, "text_config", "llm_config", "language_config"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (object_at(stacks->root, keys[i]))
            return object_at(stacks->root, keys[i]);
    return stacks->root;
}

/* A section that is a stack of this kind, and not a model of several; else -1. */
static int suitable(const FamilyTable *table, int section, StackId id)
{
    if (section < 0)
        return -1;
    Family family = {0};
    family_take(&family, table, section, "");
    const char *kind = family_entry(&family, "tower");
    bool suits = family_entry(&family, "block_parts") &&
                 text_equal(kind, stack_is_tower(id) ? stack_names[id] : NULL);
    family_free(&family);
    return suits ? section : -1;
}

/* The object's own model_type counts first. If that is new, and is not just the whole model's with
 * an ending, any family is a guess. */
static void choose_family(const Stacks *stacks, StackId id, const Json *object, Stack *stack)
{
    const FamilyTable *table = stacks->table;
    const char *stated = object == stacks->root ? "" : json_string(object, "model_type", "");
    stack->section = *stated ? suitable(table, family_of_type(table, stated), id) : -1;
    stack->known = stack->section >= 0;
    if (stack->known)
        return;
    Label usual = family_item(&stacks->outer, stack_names[id], ITEM_FAMILY);
    int section = *usual.text ? family_called(table, usual.text) : stacks->section;
    if (id == STACK_TEXT && !*stated && !*stacks->type)
        section = family_of_keys(table, object);
    stack->section = suitable(table, section, id);
    stack->known = stack->section >= 0 && (!*stated || text_starts(stated, stacks->type));
    if (stack->section < 0 || (!stack->known && !stack_is_tower(id)))
        stack->section = family_called(table, "unknown");
}

/* The whole model's entries for `part` are laid over the stack's family. */
static void open_stack(Stacks *stacks, StackId id, StackId part, const Json *object, Error *error)
{
    Stack *stack = &stacks->stacks[id];
    Label prefix = label_of("%s.", stack_names[part]);
    choose_family(stacks, part, object, stack);
    family_take(&stack->family, stacks->table, stack->section, "");
    if (stacks->section >= 0)
        family_take(&stack->family, stacks->table, stacks->section, prefix.text);
    stack->dimensions = (Dimensions){
        .own = {object, &stack->family}, .outer = {stacks->root, &stacks->outer}, .error = error};
    dimensions_put(&stack->dimensions, "causal_lm", stacks->causal_lm);
    stack->present = id == STACK_TEXT || !dimensions_get(&stack->dimensions, "omitted");
}

/* transformers builds a tower that a nested config leaves out from its defaults; a null is none. */
static void find_stack(Stacks *stacks, StackId id, Error *error)
{
    Label key = family_item(&stacks->outer, stack_names[id], ITEM_KEY);
    const Json *object = object_at(stacks->root, key.text);
    bool implied = !keys_member(stacks->root, key.text) && !stacks->causal_lm &&
                   stack_is_nested(&stacks->stacks[STACK_TEXT]);
    if (!*key.text || (!object && !implied))
        return;
    Stack *stack = &stacks->stacks[id];
    open_stack(stacks, id, id, object, error);
    stack->present &= object || !dimensions_get(&stack->dimensions, "optional");
}

static bool has_towers(const Json *root)
{
    return object_at(root, "vision_config") || object_at(root, "audio_config");
}

void stacks_find(Stacks *stacks, Error *error)
{
    const FamilyTable *table = stacks->table;
    stacks->section = *stacks->type ? family_of_type(table, stacks->type) : -1;
    if (stacks->section < 0 && (has_towers(stacks->root) || text_object(stacks) != stacks->root))
        stacks->section = family_called(table, "unknown_multimodal");
    if (stacks->section >= 0)
        family_take(&stacks->outer, table, stacks->section, "");
    const Json *encoder = object_at(stacks->root, family_item(&stacks->outer, "encoder", 0).text);
    if (encoder && stacks->encoder_only) {
        open_stack(stacks, STACK_TEXT, STACK_ENCODER, encoder, error);
        return;
    }
    open_stack(stacks, STACK_TEXT, STACK_TEXT, text_object(stacks), error);
    for (StackId id = STACK_ENCODER; id < STACK_COUNT; id++)
        find_stack(stacks, id, error);
}

void stacks_free(Stacks *stacks)
{
    for (StackId id = 0; id < STACK_COUNT; id++) {
        dimensions_free(&stacks->stacks[id].dimensions);
        family_free(&stacks->stacks[id].family);
    }
    family_free(&stacks->outer);
}

const char *stack_type(const Stacks *stacks, StackId id)
{
    return json_string(stacks->stacks[id].dimensions.own.object, "model_type", stacks->type);
}

bool stacks_are_bare(Stacks *stacks)
{
    Dimensions *text = &stacks->stacks[STACK_TEXT].dimensions;
    return !dimensions_get(text, "predicts_words") && !dimensions_get(text, "labels");
}

bool stack_is_nested(const Stack *stack)
{
    return stack->dimensions.own.object != stack->dimensions.outer.object;
}
