#include "base/json.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    Json *root;
    Json *open[JSON_MAX_DEPTH];
    int depth;
    char *key;
} TreeBuilder;

static bool build(void *context, JsonType type, const char *text, size_t length, Error *error)
{
    TreeBuilder *builder = context;
    if (type == JSON_END) {
        builder->depth--;
        return true;
    }
    if (type == JSON_KEY) {
        builder->key = text_slice(text, length);
        return true;
    }
    bool container = type == JSON_ARRAY || type == JSON_OBJECT;
    if (!builder->depth && !container)
        return fail(error, "expected a JSON object");
    Json *value = builder->root;
    if (builder->depth) {
        Json *parent = builder->open[builder->depth - 1];
        APPEND(parent->items, parent->count, (Json){.items = NULL});
        value = &parent->items[parent->count - 1];
    }
    value->type = type;
    value->key = builder->key;
    builder->key = NULL;
    if (type == JSON_NUMBER)
        value->number = json_digits_value(text, length);
    else if (type == JSON_STRING)
        value->string = text_slice(text, length);
    else if (container)
        builder->open[builder->depth++] = value;
    return true;
}

Json *json_parse(const char *name, const char *text, const char *start, const char **end,
                 Error *error)
{
    TreeBuilder builder = {.root = NEW(Json, 1)};
    JsonStream *stream = json_stream_new(build, &builder);
    size_t used;
    bool ok = json_stream_feed(stream, start, strlen(start), &used, error) &&
              (json_stream_done(stream) || fail(error, "the JSON is truncated"));
    if (!ok)
        error_prefix(error, "%s:%ld", name,
                     text_line_of(text, start) + json_stream_line(stream) - 1);
    if (end)
        *end = start + used;
    json_stream_free(stream);
    free(builder.key);
    if (ok)
        return builder.root;
    json_free(builder.root);
    return NULL;
}

static void free_contents(Json *json)
{
    free(json->key);
    if (json->type == JSON_STRING)
        free(json->string);
    if (json->type != JSON_ARRAY && json->type != JSON_OBJECT)
        return;
    for (int i = 0; i < json->count; i++)
        free_contents(&json->items[i]);
    free(json->items);
}

void json_free(Json *json)
{
    if (json)
        free_contents(json);
    free(json);
}

const Json *json_get(const Json *object, const char *key)
{
    for (int i = json_count(object) - 1; i >= 0; i--)
        if (text_equal(object->items[i].key, key))
            return object->items[i].type == JSON_NULL ? NULL : &object->items[i];
    return NULL;
}

int json_count(const Json *json)
{
    return json ? json->count : 0;
}

const Json *json_item(const Json *json, int index)
{
    return index >= 0 && index < json_count(json) ? &json->items[index] : NULL;
}

double json_number(const Json *object, const char *key, double otherwise)
{
    const Json *value = json_get(object, key);
    return value && value->type == JSON_NUMBER ? value->number : otherwise;
}

const char *json_string(const Json *object, const char *key, const char *otherwise)
{
    const Json *value = json_get(object, key);
    return value && value->type == JSON_STRING ? value->string : otherwise;
}

bool json_flag(const Json *object, const char *key, bool otherwise)
{
    const Json *value = json_get(object, key);
    if (!value || (value->type != JSON_TRUE && value->type != JSON_FALSE))
        return otherwise;
    return value->type == JSON_TRUE;
}
