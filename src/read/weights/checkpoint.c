#include "read/weights/checkpoint.h"

#include "base/alloc.h"
#include "base/json_writer.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static char *without_expert_number(const char *name)
{
    const char *experts = strstr(name, "experts.");
    const char *number = experts ? experts + strlen("experts.") : name;
    size_t digits = experts ? strspn(number, "0123456789") : 0;
    return digits ? text_format("%.*s*%s", (int)(number - name), name, number + digits)
                  : text_copy(name);
}

static bool check_tensor(const char *name, const TensorShape *shape, double bytes, Error *error)
{
    if (strlen(name) > MAX_TENSOR_NAME)
        return fail(error, "its name is longer than %d bytes", MAX_TENSOR_NAME);
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(shape->dims[axis] >= 0) || shape->dims[axis] != floor(shape->dims[axis]))
            return fail(error, "%g is no size for a dimension", shape->dims[axis]);
    return (bytes >= 0 && bytes <= MAX_TENSOR_BYTES && shape_elements(shape) <= MAX_TENSOR_BYTES) ||
           fail(error, "its size is absurd: %g elements in %g bytes", shape_elements(shape), bytes);
}

/* Takes over `name`. */
static Tensor *append(Checkpoint *checkpoint, char *name, const char *type, TensorShape shape)
{
    APPEND(checkpoint->tensors, checkpoint->count,
           (Tensor){.name = name, .type = text_copy(type), .shape = shape});
    names_add(&checkpoint->names, name, checkpoint->count - 1);
    Tensor *tensor = &checkpoint->tensors[checkpoint->count - 1];
    for (char *c = tensor->type; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return tensor;
}

bool checkpoint_add(Checkpoint *checkpoint, const char *name, const char *type, TensorShape shape,
                    double bytes, Error *error)
{
    if (++checkpoint->added > MAX_TENSORS)
        return fail(error, "more than the limit of %d tensors", MAX_TENSORS);
    if (!check_tensor(name, &shape, bytes, error))
        return fail_at(error, "tensor '%.80s'", name);
    char *common = without_expert_number(name);
    int known = names_find(&checkpoint->names, common);
    Tensor *tensor = known < 0 ? NULL : &checkpoint->tensors[known];
    if (tensor && text_equal(common, name)) {
        free(common);
        return fail(error, "tensor '%.80s' is there twice", name);
    }
    if (tensor && shape_equal(&tensor->shape, &shape) && strcasecmp(tensor->type, type) == 0)
        free(common);
    else
        tensor = append(checkpoint, common, type, shape);
    tensor->bytes += bytes;
    tensor->count++;
    return true;
}

void checkpoint_note_size(Checkpoint *checkpoint, const char *name, double present, double expected)
{
    if (present < expected && !checkpoint->warnings.count)
        strings_add(&checkpoint->warnings,
                    "%s is not all there (%s of %s), but its header is, and only that is needed",
                    name, format_size(present).text, format_size(expected).text);
}

void checkpoint_free(Checkpoint *checkpoint)
{
    for (int i = 0; i < checkpoint->count; i++) {
        free(checkpoint->tensors[i].name);
        free(checkpoint->tensors[i].type);
    }
    free(checkpoint->tensors);
    names_free(&checkpoint->names);
    free(checkpoint->config);
    free(checkpoint->quantization);
    strings_free(&checkpoint->files);
    strings_free(&checkpoint->warnings);
    *checkpoint = (Checkpoint){0};
}

/* A tensor is a list: these, and then its dimensions. */
enum { ITEM_NAME, ITEM_TYPE, ITEM_BYTES, ITEM_COUNT, ITEM_SHAPE };

char *checkpoint_text(const Checkpoint *checkpoint)
{
    Buffer text = {0};
    JsonWriter json = {&text};
    json_open_object(&json, NULL);
    json_put_flag(&json, "gguf", checkpoint->is_gguf);
    json_put_string(&json, "quantization", checkpoint->quantization);
    json_open_array(&json, "tensors");
    for (const Tensor *tensor = checkpoint->tensors;
         tensor < checkpoint->tensors + checkpoint->count; tensor++) {
        json_open_array(&json, NULL);
        json_put_string(&json, NULL, tensor->name);
        json_put_string(&json, NULL, tensor->type);
        json_put_number(&json, NULL, tensor->bytes);
        json_put_number(&json, NULL, tensor->count);
        for (int axis = 0; axis < tensor->shape.rank; axis++)
            json_put_number(&json, NULL, tensor->shape.dims[axis]);
        json_close_array(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    return buffer_take(&text);
}

static bool take_tensor(Checkpoint *checkpoint, const Json *list, Error *error)
{
    bool ok = list->count >= ITEM_SHAPE;
    for (int i = 0; ok && i < list->count; i++)
        ok = list->items[i].type == (i < ITEM_BYTES ? JSON_STRING : JSON_NUMBER);
    if (!ok ||
        !(list->items[ITEM_COUNT].number >= 1 && list->items[ITEM_COUNT].number <= MAX_TENSORS))
        return fail(error, "expected a name, a type, bytes, a count and dimensions");
    const Json *items = list->items;
    TensorShape shape = SCALAR;
    for (int i = ITEM_SHAPE; i < list->count; i++)
        shape = shape_inserted(shape, shape.rank, items[i].number);
    if (!check_tensor(items[ITEM_NAME].string, &shape, items[ITEM_BYTES].number, error))
        return false;
    Tensor *tensor =
        append(checkpoint, text_copy(items[ITEM_NAME].string), items[ITEM_TYPE].string, shape);
    tensor->bytes = items[ITEM_BYTES].number;
    tensor->count = items[ITEM_COUNT].number;
    return true;
}

bool checkpoint_parse(Checkpoint *checkpoint, const char *text, Error *error)
{
    Json *root = json_parse("checkpoint", text, text, NULL, error);
    const Json *tensors = json_get(root, "tensors");
    bool ok = root != NULL;
    checkpoint->is_gguf = json_flag(root, "gguf", false);
    checkpoint->quantization = text_copy(json_string(root, "quantization", NULL));
    for (int i = 0; ok && i < json_count(tensors); i++)
        ok = take_tensor(checkpoint, json_item(tensors, i), error) ||
             fail_at(error, "checkpoint: tensors[%d]", i);
    json_free(root);
    return ok;
}
