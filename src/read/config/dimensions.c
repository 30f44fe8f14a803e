#include "read/config/dimensions.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/config/rule.h"

#include <math.h>
#include <string.h>

enum { MAX_SIZE = 1 << 24 };

typedef enum {
    FIELD_FLAG,
    FIELD_COUNT,    /* may be 0 */
    FIELD_SIZE,     /* above 0; the user is told of a default */
    FIELD_DEFINING, /* only a nested config may leave it to a default */
} FieldKind;

typedef struct {
    const char *name;
    size_t offset;
    FieldKind kind;
} Field;

#define FIELD(name, kind)                                                                          \
    {                                                                                              \
#name, offsetof(Transformer, name), FIELD_##kind                                           \
    }

/* A rule may use the fields before its own. */
/* clang-format off */
static const Field fields[] = {
    FIELD(blocks, DEFINING), FIELD(hidden, DEFINING), FIELD(heads, DEFINING),
    FIELD(vocabulary, SIZE), FIELD(embedding_width, SIZE), FIELD(ffn, SIZE),
    FIELD(max_positions, COUNT), FIELD(positions, COUNT), FIELD(token_types, COUNT),
    FIELD(q_rank, COUNT), FIELD(kv_rank, COUNT), FIELD(rope_dim, COUNT),
    FIELD(kv_heads, SIZE), FIELD(head_dim, SIZE), FIELD(value_dim, SIZE),
    FIELD(window, COUNT), FIELD(qk_norm_weights, COUNT),
    FIELD(experts, COUNT), FIELD(top_k, COUNT), FIELD(expert_ffn, COUNT), FIELD(shared_ffn, COUNT),
    FIELD(block_norms, SIZE), FIELD(norm_vectors, COUNT),
    FIELD(causal, FLAG), FIELD(rotary, FLAG), FIELD(tied, FLAG), FIELD(gated, FLAG),
    FIELD(rms_norm, FLAG), FIELD(qkv_bias, FLAG), FIELD(output_bias, FLAG), FIELD(mlp_bias, FLAG),
    FIELD(router_bias, FLAG), FIELD(head_bias, FLAG), FIELD(sinks, FLAG), FIELD(shared_gate, FLAG),
    FIELD(embedding_norm, FLAG), FIELD(final_norm, FLAG), FIELD(encoder_head, FLAG),
    FIELD(attention_dropout, FLAG), FIELD(hidden_dropout, FLAG),
};
/* clang-format on */

typedef struct {
    const Family *family;
    const Json *root, *text;
    Transformer *transformer;
    int block;            /* -1 in a rule for the whole model */
    Label given, missing; /* the rule's last key that the file has, and its first that it lacks */
    Label defaulted;      /* its last that took a default */
    bool failed;
    Error *error;
} Scope;

/* Unlike json_get(), it finds a null, which turns off what a default would turn on. */
static const Json *member(const Json *object, const char *key)
{
    for (int i = json_count(object) - 1; i >= 0; i--)
        if (text_equal(json_item(object, i)->key, key))
            return json_item(object, i);
    return NULL;
}

static double refuse(Scope *scope, const char *key, const char *cause)
{
    if (!scope->failed)
        error_set(scope->error, STATUS_BAD_INPUT, "%s: %s", key, cause);
    scope->failed = true;
    return NAN;
}

/* A list of numbers names blocks. One of strings gives each block's attention, and holds where that
 * is windowed. */
static double list_value(Scope *scope, const Json *list)
{
    if (!list->count || list->items[0].type == JSON_NUMBER) {
        bool listed = false;
        for (int i = 0; i < list->count; i++)
            listed |= list->items[i].type == JSON_NUMBER && list->items[i].number == scope->block;
        return listed;
    }
    /* A config that was lengthened by hand repeats its pattern. */
    const Json *item = &list->items[scope->block % list->count];
    const char *type = item->type == JSON_STRING ? item->string : "";
    if (text_equal(type, "full_attention") || text_equal(type, "global"))
        return 0;
    if (text_equal(type, "sliding_attention") || text_equal(type, "chunked_attention") ||
        text_equal(type, "local"))
        return 1;
    return refuse(scope, list->key, label_of("'%.20s' is not supported", type).text);
}

static double key_value(Scope *scope, const char *name)
{
    const char *key = name + 1;
    const Json *json = member(scope->text, key);
    if (!json && text_equal(key, "tie_word_embeddings"))
        json = member(scope->root, key);
    if (!json) {
        const char *usual = family_entry(scope->family, name);
        if (usual)
            scope->defaulted = label_of("%s", key);
        else if (!scope->missing.text[0])
            scope->missing = label_of("%s", key);
        return usual ? strtod(usual, NULL) : NAN;
    }
    scope->given = label_of("%s", key);
    if (json->type == JSON_NUMBER)
        return json->number;
    if (json->type == JSON_ARRAY && scope->block >= 0)
        return list_value(scope, json);
    if (json->type == JSON_NULL)
        return scope->block >= 0 ? NAN : 0;
    if (json->type == JSON_TRUE || json->type == JSON_FALSE)
        return json->type == JSON_TRUE;
    double number;
    if (json->type == JSON_STRING && parse_number(json->string, &number, NULL))
        return number;
    return refuse(scope, key, "expected a number, true or false");
}

static double look_up(void *context, const char *name)
{
    Scope *scope = context;
    if (*name == '.')
        return key_value(scope, name);
    for (const Field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (text_equal(field->name, name)) {
            const void *value = (const char *)scope->transformer + field->offset;
            return field->kind == FIELD_FLAG ? *(const bool *)value : *(const int *)value;
        }
    return text_equal(name, "block") ? scope->block : refuse(scope, name, "unknown field");
}

static double evaluate(Scope *scope, const char *name)
{
    const char *rule = family_entry(scope->family, name);
    scope->given = scope->missing = scope->defaulted = (Label){0};
    return rule ? rule_value(rule, look_up, scope) : 0;
}

static bool read_field(Scope *scope, const Field *field, Strings *assumed)
{
    void *slot = (char *)scope->transformer + field->offset;
    double value = evaluate(scope, field->name);
    if (scope->failed)
        return false;
    if (field->kind == FIELD_FLAG) {
        *(bool *)slot = rule_holds(value);
        return true;
    }
    const char *defaulted = scope->defaulted.text;
    if (*defaulted && field->kind == FIELD_DEFINING && scope->text == scope->root)
        return fail(scope->error, "%s is missing", defaulted);
    if (isnan(value) && scope->missing.text[0])
        return fail(scope->error, "%s is missing", scope->missing.text);
    int least = field->kind != FIELD_COUNT, most = field == fields ? MAX_BLOCKS : MAX_SIZE;
    if (!(value >= least && value <= most && value == floor(value)))
        return fail(scope->error, "%s: %g is not a whole number from %d to %d",
                    scope->given.text[0] ? scope->given.text : field->name, value, least, most);
    if (*defaulted && field->kind != FIELD_COUNT)
        strings_add(assumed, "%s %.0f", defaulted, value);
    *(int *)slot = (int)value;
    return true;
}

static bool read_block_kinds(Scope *scope)
{
    Transformer *transformer = scope->transformer;
    for (scope->block = 0; scope->block < transformer->blocks; scope->block++) {
        bool sparse = rule_holds(evaluate(scope, "sparse")) && transformer->experts;
        bool windowed = rule_holds(evaluate(scope, "windowed")) && transformer->window;
        transformer->block_kinds[scope->block] = sparse * BLOCK_SPARSE + windowed * BLOCK_WINDOWED;
    }
    if (!transformer_count_blocks(transformer, BLOCK_WINDOWED))
        transformer->window = 0;
    if (!transformer_count_blocks(transformer, BLOCK_SPARSE))
        transformer->experts = transformer->top_k = transformer->expert_ffn =
            transformer->shared_ffn = 0;
    return !scope->failed;
}

static bool check_dimensions(const Transformer *transformer, Error *error)
{
    if (transformer->heads % transformer->kv_heads)
        return fail(error, "%d attention heads cannot share %d key-value heads equally",
                    transformer->heads, transformer->kv_heads);
    if (transformer->experts && (!transformer->top_k || transformer->top_k > transformer->experts))
        return fail(error, "num_experts_per_tok: %d is not from 1 to the %d experts",
                    transformer->top_k, transformer->experts);
    if (transformer->experts && !transformer->expert_ffn)
        return fail(error, "moe_intermediate_size: the experts have no width");
    return transformer->block_norms <= 4 ||
           fail(error, "a block cannot have %d norms", transformer->block_norms);
}

bool dimensions_read(const Family *family, const Json *root, const Json *text,
                     Transformer *transformer, Strings *assumed, Error *error)
{
    Scope scope = {family, root, text, transformer, .block = -1, .error = error};
    transformer->family = label_of("%s", family->name);
    for (int i = 0; i < COUNT_OF(fields); i++)
        if (!read_field(&scope, &fields[i], assumed))
            return false;
    return read_block_kinds(&scope) && check_dimensions(transformer, error);
}
