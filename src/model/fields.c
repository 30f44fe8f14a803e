#include "model/fields.h"

const SavedField layer_fields[] = {
    {"name", FIELD_TEXT, offsetof(Layer, name)},
    {"path", FIELD_TEXT, offsetof(Layer, path)},
    {"modules", FIELD_TEXT, offsetof(Layer, modules)},
    {"op", FIELD_TEXT, offsetof(Layer, op)},
    {"shapes", FIELD_TEXT, offsetof(Layer, shapes)},
    {"operands", FIELD_TEXT, offsetof(Layer, operands)},
    {"forward_ms", FIELD_NUMBER, offsetof(Layer, forward.ms)},
    {"forward_estimated", FIELD_FLAG, offsetof(Layer, forward.estimated)},
    {"forward_flops", FIELD_NUMBER, offsetof(Layer, forward.flops)},
    {"forward_moved_bytes", FIELD_NUMBER, offsetof(Layer, forward.moved_bytes)},
    {"backward_ms", FIELD_NUMBER, offsetof(Layer, backward.ms)},
    {"backward_estimated", FIELD_FLAG, offsetof(Layer, backward.estimated)},
    {"backward_flops", FIELD_NUMBER, offsetof(Layer, backward.flops)},
    {"backward_moved_bytes", FIELD_NUMBER, offsetof(Layer, backward.moved_bytes)},
    {"output_bytes", FIELD_NUMBER, offsetof(Layer, output_bytes)},
    {"fixed_output_bytes", FIELD_AMOUNT, offsetof(Layer, fixed_output_bytes)},
    {"parameter_bytes", FIELD_NUMBER, offsetof(Layer, parameter_bytes)},
    {"saved_bytes", FIELD_NUMBER, offsetof(Layer, saved_bytes)},
    {NULL},
};

_Static_assert(+SIZE_TERMS == FIELD_TERMS && +SHAPE_TERMS == FIELD_TERMS, "each is one field");

const SavedField operator_fields[] = {
    {"op", FIELD_TEXT, offsetof(CapturedOp, op)},
    {"name", FIELD_TEXT, offsetof(CapturedOp, name)},
    {"shapes", FIELD_TEXT, offsetof(CapturedOp, shapes)},
    {"kind", FIELD_KIND, offsetof(CapturedOp, kind)},
    {"dtype", FIELD_DTYPE, offsetof(CapturedOp, dtype)},
    {"shape", FIELD_AMOUNTS, offsetof(CapturedOp, shape)},
    {"flops", FIELD_AMOUNT, offsetof(CapturedOp, flops)},
    {"masked", FIELD_AMOUNT, offsetof(CapturedOp, masked)},
    {"forward", FIELD_AMOUNTS, offsetof(CapturedOp, forward)},
    {"backward", FIELD_AMOUNTS, offsetof(CapturedOp, backward)},
    {"saved", FIELD_AMOUNTS, offsetof(CapturedOp, saved)},
    {"result", FIELD_AMOUNTS, offsetof(CapturedOp, result)},
    {"weights", FIELD_AMOUNT, offsetof(CapturedOp, weights)},
    {"frozen", FIELD_AMOUNT, offsetof(CapturedOp, frozen)},
    {"tied", FIELD_AMOUNT, offsetof(CapturedOp, tied)},
    {"weight_dtype", FIELD_DTYPE, offsetof(CapturedOp, weight_dtype)},
    {"borrowed", FIELD_FLAG, offsetof(CapturedOp, borrowed)},
    {"unbatched", FIELD_FLAG, offsetof(CapturedOp, unbatched)},
    {"no_backward", FIELD_FLAG, offsetof(CapturedOp, no_backward)},
    {"recomputed", FIELD_FLAG, offsetof(CapturedOp, recomputed)},
    {NULL},
};

const char *field_choice(FieldType type, int value)
{
    static const char *const kinds[OPERATOR_KINDS] = {[OPERATOR_POINTWISE] = "pointwise",
                                                      [OPERATOR_PRODUCT] = "product",
                                                      [OPERATOR_ATTENTION] = "attention",
                                                      [OPERATOR_CONVOLUTION] = "convolution"};
    if (value < 0 || value >= (type == FIELD_KIND ? OPERATOR_KINDS : DTYPE_COUNT))
        return NULL;
    return type == FIELD_KIND ? kinds[value] : dtypes[value].name;
}
