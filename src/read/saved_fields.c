#include "read/saved_fields.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

static bool take_number(const Json *given, const char *key, double *value, Error *error)
{
    if (given->type != JSON_NUMBER)
        return fail(error, "%s is not a number", key);
    if (given->number >= 0 && given->number < 1e29) {
        *value = given->number;
        return true;
    }
    return parse_number(format_exact(given->number).text, value, error) ||
           fail_at(error, "%s", key);
}

bool saved_take_figure(const Json *object, const char *key, double *value, Error *error)
{
    const Json *given = json_get(object, key);
    return !given || take_number(given, key, value, error);
}

static bool take_amounts(const Json *given, const char *key, double *values, Error *error)
{
    if (given->type != JSON_ARRAY || json_count(given) > FIELD_TERMS)
        return fail(error, "%s is not a list of up to %d numbers", key, FIELD_TERMS);
    for (int i = 0; i < json_count(given); i++)
        if (!take_number(json_item(given, i), key, &values[i], error))
            return false;
    return true;
}

static bool take_choice(const Json *given, const SavedField *field, int *value, Error *error)
{
    const char *name = given->type == JSON_STRING ? given->string : "(not a string)";
    for (*value = 0; field_choice(field->type, *value); ++*value)
        if (text_equal(field_choice(field->type, *value), name))
            return true;
    return fail(error, "%s '%.40s' is unknown", field->key, name);
}

static bool take_field(const Json *given, const SavedField *field, void *slot, Error *error)
{
    switch (field->type) {
    case FIELD_TEXT:
        if (given->type == JSON_STRING)
            text_replace(slot, given->string);
        return true;
    case FIELD_NUMBER:
    case FIELD_AMOUNT:
        return take_number(given, field->key, slot, error);
    case FIELD_AMOUNTS:
        return take_amounts(given, field->key, slot, error);
    default:
        return take_choice(given, field, slot, error);
    }
}

bool saved_take_fields(const Json *object, const SavedField *fields, void *record, Error *error)
{
    for (const SavedField *field = fields; field->key; field++) {
        const Json *given = json_get(object, field->key);
        void *slot = (char *)record + field->offset;
        if (field->type == FIELD_FLAG)
            *(bool *)slot = json_flag(object, field->key, false);
        else if (given && !take_field(given, field, slot, error))
            return false;
    }
    return true;
}

static bool check_operator(const CapturedOp *item, Error *error)
{
    if (!item->op)
        return fail(error, "it has no op");
    if (item->frozen > item->weights || item->tied > item->weights)
        return fail(error, "frozen and tied are parts of weights, and cannot be more");
    if (item->masked > 1)
        return fail(error, "masked is a share, and cannot be more than 1");
    for (int i = 0; item->kind != OPERATOR_POINTWISE && i < SHAPE_TERMS; i++)
        if (item->shape[i] < 1e-9)
            return fail(error, "its kind needs a shape of %d numbers above 0", SHAPE_TERMS);
    return true;
}

bool saved_take_operator_list(const Json *items, Model *model, Error *error)
{
    if (items->type != JSON_ARRAY || !json_count(items))
        return fail(error, "it is not a list of operators");
    if (!model->element_bytes)
        return fail(error, "operators need the model's precision");
    APPEND(model->operator_lists, model->operator_list_count, (OperatorList){0});
    OperatorList *list = &model->operator_lists[model->operator_list_count - 1];
    model->traits |= HAS_OPERATORS;
    for (int i = 0; i < json_count(items); i++) {
        APPEND(list->items, list->count,
               (CapturedOp){.dtype = MODEL_DTYPE, .weight_dtype = MODEL_DTYPE});
        if (!saved_take_fields(json_item(items, i), operator_fields, &list->items[i], error) ||
            !check_operator(&list->items[i], error))
            return fail_at(error, "operator %d", i);
    }
    return true;
}

static void give_work(Pass *pass, Pass sum)
{
    pass->flops = isnan(pass->flops) ? sum.flops : pass->flops;
    pass->moved_bytes = isnan(pass->moved_bytes) ? sum.moved_bytes : pass->moved_bytes;
}

bool saved_sum_operators(const Model *model, Layer *layer, Error *error)
{
    const OperatorList *list = model_operators(model, layer);
    Pass forward = {0}, backward = {0};
    double weight_bytes = 0;
    for (const CapturedOp *item = list->items; item < list->items + list->count; item++) {
        int dtype = item->weight_dtype == MODEL_DTYPE ? model->usual.precision : item->weight_dtype;
        weight_bytes += item->borrowed ? 0 : item->weights * dtype_bytes(dtype);
        forward.flops += item->flops;
        forward.moved_bytes += size_bytes(item->forward, 1, 1);
        backward.flops += item->no_backward ? 0 : 2 * item->flops;
        backward.moved_bytes += size_bytes(item->backward, 1, 1);
    }
    give_work(&layer->forward, forward);
    give_work(&layer->backward, backward);
    if (fabs(layer->parameter_bytes - weight_bytes) > 0.5)
        return fail(error,
                    "parameter_bytes is %.0f, but its operators' weights have %.0f; to change "
                    "its figures, take its operators away",
                    layer->parameter_bytes, weight_bytes);
    layer->parameter_bytes = weight_bytes;
    return true;
}
