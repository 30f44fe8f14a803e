#include "model/fields.h"

const LayerField layer_fields[] = {
    {"name", FIELD_TEXT, offsetof(Layer, name)},
    {"path", FIELD_TEXT, offsetof(Layer, path)},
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
    {"parameter_bytes", FIELD_NUMBER, offsetof(Layer, parameter_bytes)},
    {"saved_bytes", FIELD_NUMBER, offsetof(Layer, saved_bytes)},
    {NULL},
};
