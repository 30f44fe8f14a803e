#include "read/config/dimensions.h"

#include "base/alloc.h"
#include "base/rule.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { MAX_SIZE = 1 << 24, MAX_BLOCKS = 4096, ANY_BLOCK = -1 };

struct RuleResult {
    char *name;
    int value;
    int block;    /* that it holds for, or ANY_BLOCK */
    bool pending; /* it is being worked out */
};

/* One rule being worked out. */
typedef struct {
    Dimensions *dimensions;
    DimensionKind kind;
    bool by_block;
    Label given, missing; /* the rule's last key that the file has, and its first that it lacks */
    Label defaulted;      /* its last that took a default */
} Evaluation;

/* Unlike json_get(), it finds a null, which turns off what a default would turn on. */
static const Json *member(const Json *object, const char *key)
{
    for (int i = json_count(object) - 1; i >= 0; i--)
        if (text_equal(json_item(object, i)->key, key))
            return json_item(object, i);
    return NULL;
}

static double refuse(Dimensions *dimensions, const char *key, const char *cause)
{
    if (!dimensions->failed)
        error_set(dimensions->error, STATUS_BAD_INPUT, "%s: %s", key, cause);
    dimensions->failed = true;
    return NAN;
}

/* A list of numbers names blocks. One of strings gives each block's attention, and holds where that
 * is windowed. */
static double list_value(Dimensions *dimensions, const Json *list)
{
    if (!list->count || list->items[0].type == JSON_NUMBER) {
        bool listed = false;
        for (int i = 0; i < list->count; i++)
            listed |=
                list->items[i].type == JSON_NUMBER && list->items[i].number == dimensions->block;
        return listed;
    }
    /* A config that was lengthened by hand repeats its pattern. */
    const Json *item = &list->items[dimensions->block % list->count];
    const char *type = item->type == JSON_STRING ? item->string : "";
    if (text_equal(type, "full_attention") || text_equal(type, "global"))
        return 0;
    if (text_equal(type, "sliding_attention") || text_equal(type, "chunked_attention") ||
        text_equal(type, "local"))
        return 1;
    return refuse(dimensions, list->key, label_of("'%.20s' is not supported", type).text);
}

static double key_value(Evaluation *evaluation, const char *name)
{
    Dimensions *dimensions = evaluation->dimensions;
    const char *key = name + 1;
    const Json *json = member(dimensions->text, key);
    if (!json && text_equal(key, "tie_word_embeddings"))
        json = member(dimensions->root, key);
    if (!json) {
        const char *usual = family_entry(dimensions->family, name);
        if (usual)
            evaluation->defaulted = label_of("%s", key);
        else if (!evaluation->missing.text[0])
            evaluation->missing = label_of("%s", key);
        return usual ? strtod(usual, NULL) : NAN;
    }
    evaluation->given = label_of("%s", key);
    if (json->type == JSON_NUMBER)
        return json->number;
    if (json->type == JSON_ARRAY && evaluation->kind == DIMENSION_FLAG) {
        evaluation->by_block = true;
        return list_value(dimensions, json);
    }
    if (json->type == JSON_NULL)
        return evaluation->kind == DIMENSION_FLAG ? NAN : 0;
    if (json->type == JSON_TRUE || json->type == JSON_FALSE)
        return json->type == JSON_TRUE;
    double number;
    if (json->type == JSON_STRING && parse_number(json->string, &number, NULL))
        return number;
    return refuse(dimensions, key, "expected a number, true or false");
}

static RuleResult result_of(Dimensions *dimensions, const char *name);

static double look_up(void *context, const char *name)
{
    Evaluation *evaluation = context;
    if (*name == '.')
        return key_value(evaluation, name);
    if (text_equal(name, "block")) {
        evaluation->by_block = true;
        return evaluation->dimensions->block;
    }
    RuleResult result = result_of(evaluation->dimensions, name);
    evaluation->by_block |= result.block != ANY_BLOCK;
    return result.value;
}

static int checked(const Evaluation *evaluation, const Dimension *dimension, double value)
{
    Dimensions *dimensions = evaluation->dimensions;
    const char *defaulted = evaluation->defaulted.text;
    int least = dimension->kind != DIMENSION_COUNT,
        most = dimension->most ? dimension->most : MAX_SIZE;
    if (dimensions->failed || dimension->kind == DIMENSION_FLAG)
        return !dimensions->failed && rule_holds(value);
    dimensions->failed = true;
    if (*defaulted && dimension->kind == DIMENSION_DEFINING && dimensions->text == dimensions->root)
        return fail(dimensions->error, "%s is missing", defaulted);
    if (isnan(value) && evaluation->missing.text[0])
        return fail(dimensions->error, "%s is missing", evaluation->missing.text);
    if (!(value >= least && value <= most && value == floor(value)))
        return fail(dimensions->error, "%s: %g is not a whole number from %d to %d",
                    evaluation->given.text[0] ? evaluation->given.text : dimension->name, value,
                    least, most);
    dimensions->failed = false;
    if (*defaulted && dimension->kind != DIMENSION_COUNT)
        strings_add_once(&dimensions->assumed, "%s %.0f", defaulted, value);
    return (int)value;
}

static int result_index(Dimensions *dimensions, const char *name)
{
    int index = names_find(&dimensions->index, name);
    if (index >= 0)
        return index;
    APPEND(dimensions->results, dimensions->result_count,
           (RuleResult){.name = text_copy(name), .block = MAX_BLOCKS});
    index = dimensions->result_count - 1;
    return names_add(&dimensions->index, dimensions->results[index].name, index);
}

/* A rule that is no part's dimension is a flag. */
static Dimension dimension_called(const char *name)
{
    if (text_equal(name, "blocks"))
        return (Dimension){name, DIMENSION_DEFINING, MAX_BLOCKS};
    const Dimension *known = part_dimension_find(name);
    return known ? *known : (Dimension){name, DIMENSION_FLAG};
}

static RuleResult result_of(Dimensions *dimensions, const char *name)
{
    int index = result_index(dimensions, name);
    RuleResult known = dimensions->results[index];
    if (known.block == ANY_BLOCK || known.block == dimensions->block)
        return known;
    const char *rule = family_entry(dimensions->family, name);
    if (known.pending || (!rule && !part_dimension_find(name)))
        refuse(dimensions, name, known.pending ? "its rule needs itself" : "no such rule");
    if (dimensions->failed)
        return (RuleResult){0};
    Dimension dimension = dimension_called(name);
    Evaluation evaluation = {.dimensions = dimensions, .kind = dimension.kind};
    dimensions->results[index].pending = true;
    double value = rule ? rule_value(rule, look_up, &evaluation) : 0;
    known.value = checked(&evaluation, &dimension, value);
    known.block = evaluation.by_block ? dimensions->block : ANY_BLOCK;
    dimensions->results[index] = known;
    return known;
}

int dimensions_get(Dimensions *dimensions, const char *name)
{
    return result_of(dimensions, name).value;
}

void dimensions_put(Dimensions *dimensions, const char *name, int value)
{
    int index = result_index(dimensions, name);
    dimensions->results[index].value = value;
    dimensions->results[index].block = ANY_BLOCK;
}

static void add_part(Dimensions *dimensions, const char *name, PartList *parts)
{
    Part part = {.type = part_type_find(name)};
    if (!part.type || parts->count == MAX_PARTS) {
        refuse(dimensions, name, part.type ? "too many parts" : "no such part");
        return;
    }
    for (int d = 0; d < part.type->dimension_count; d++)
        part.dimensions[d] = dimensions_get(dimensions, part.type->dimensions[d].name);
    if (!dimensions->failed && part.type->check)
        dimensions->failed = !part.type->check(part.dimensions, dimensions->error);
    parts->items[parts->count++] = part;
}

PartList dimensions_parts(Dimensions *dimensions, const char *entry)
{
    PartList parts = {0};
    Strings items = strings_split(family_entry(dimensions->family, entry), ",");
    for (int i = 0; i < items.count; i++) {
        char *condition = strstr(items.items[i], " if ");
        Evaluation evaluation = {.dimensions = dimensions, .kind = DIMENSION_FLAG};
        if (condition)
            *condition = '\0';
        if (!condition || rule_holds(rule_value(condition + strlen(" if "), look_up, &evaluation)))
            add_part(dimensions, items.items[i], &parts);
    }
    strings_free(&items);
    return parts;
}

void dimensions_free(Dimensions *dimensions)
{
    for (int i = 0; i < dimensions->result_count; i++)
        free(dimensions->results[i].name);
    free(dimensions->results);
    names_free(&dimensions->index);
    strings_free(&dimensions->assumed);
}
