#include "read/config/stack_parts.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/config/part_rules.h"

#include <limits.h>
#include <string.h>

static PartRules rules_of(Dimensions *dimensions, const char *entry)
{
    PartRules rules = {0};
    const Family *family = dimensions->own.family;
    if (!dimensions->failed &&
        !part_rules_parse(family_entry(family, entry), &rules, dimensions->error))
        dimensions->failed = !fail_at(dimensions->error, "family %s: %s", family->name, entry);
    return rules;
}

static PartList outer_parts(Dimensions *dimensions, const char *entry, Sequence sequence)
{
    PartList parts = {.sequence = sequence, .outside_blocks = true};
    PartRules rules = rules_of(dimensions, entry);
    if (!dimensions->failed)
        part_rules_apply(&rules, dimensions, &parts);
    part_rules_free(&rules);
    return parts;
}

/* What the towers made, while a later block is still to read it. */
static int carried_source(Dimensions *dimensions)
{
    if (!dimensions_get(dimensions, "carries_source"))
        return 0;
    double elements = (double)dimensions_get(dimensions, "source_length") *
                      dimensions_get(dimensions, "source_width");
    return (int)MIN(elements, INT_MAX);
}

/* A block that borrows does so from the last one of its kind that does not. No cut can come between
 * the two. */
static void join_borrowers(Dimensions *dimensions, StackParts *parts)
{
    int *lent = NEW(int, parts->block_count);
    for (int block = 0; block < parts->block_count && !dimensions->failed; block++) {
        dimensions->block = block;
        int kind = 1 + dimensions_get(dimensions, "borrowed_kind"), lender = block - 1;
        if (!dimensions_get(dimensions, "borrows")) {
            lent[block] = kind;
            continue;
        }
        while (lender >= 0 && lent[lender] != kind)
            lender--;
        if (lender < 0)
            dimensions->failed = !fail(
                dimensions->error,
                "block %d shares an earlier block's keys or indexer, but none has them", block);
        for (int i = block; i > lender; i--)
            parts->blocks[i].joined = true;
    }
    free(lent);
}

static void list_blocks(Dimensions *dimensions, Sequence sequence, StackParts *parts)
{
    PartRules rules = rules_of(dimensions, "block_parts");
    parts->block_count = rules.count ? dimensions_get(dimensions, "blocks") : 0;
    parts->blocks = NEW(PartList, parts->block_count);
    for (int block = 0; block < parts->block_count && !dimensions->failed; block++) {
        PartList *list = &parts->blocks[block];
        dimensions->block = block;
        list->sequence = sequence;
        list->carried_width = dimensions_get(dimensions, "block_carries");
        list->carried_elements = carried_source(dimensions);
        part_rules_apply(&rules, dimensions, list);
    }
    part_rules_free(&rules);
    join_borrowers(dimensions, parts);
    dimensions->block = 0;
}

StackParts stack_parts(Dimensions *dimensions, Sequence sequence)
{
    StackParts parts = {.embedding = outer_parts(dimensions, "embedding_parts", sequence)};
    parts.embedding.carried_width = dimensions_get(dimensions, "embedding_carries");
    parts.embedding.carried_elements = carried_source(dimensions);
    list_blocks(dimensions, sequence, &parts);
    parts.head = outer_parts(dimensions, "head_parts", sequence);
    sequence.length = dimensions_get(dimensions, "tokens");
    parts.projector = outer_parts(dimensions, "projector_parts", sequence);
    parts.projector.projects = true;
    parts.head.ordinary = dimensions_get(dimensions, "ordinary");
    return parts;
}

char *stack_module(const char *module, bool bare)
{
    const char *dot = strchr(module, '.');
    return text_copy(!bare ? module : dot ? dot + 1 : "");
}

char *stack_inner_path(const Stack *stack, const char *inner, bool bare)
{
    Label usual = family_item(&stack->family, "paths", PATH_BASE);
    const char *module = family_entry(&stack->family, "module");
    char *base = stack_module(module ? module : usual.text, bare);
    char *path = text_format("%s%s%s", base, *base && *inner ? "." : "", inner);
    free(base);
    return path;
}

char *stack_path(const Stack *stack, PathId id, bool bare)
{
    if (id == PATH_BASE)
        return stack_inner_path(stack, "", bare);
    Label own = family_item(&stack->family, "paths", id);
    if (!*own.text)
        return NULL;
    if (id != PATH_OUTPUT)
        return stack_inner_path(stack, own.text, bare);
    const char *output = family_entry(&stack->family, "output_module");
    return text_copy(output ? output : own.text);
}

char *stack_projector_path(const Stack *stack, bool bare)
{
    const char *module = family_entry(&stack->family, "projector_module");
    return module && *module ? stack_module(module, bare) : NULL;
}
