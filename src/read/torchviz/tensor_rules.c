/* The shapes of operations that rearrange, take apart, join or reduce tensors. */
#include "read/torchviz/inference.h"
#include "read/torchviz/label.h"
#include "read/torchviz/propagation.h"

#include <math.h>

/* Queries, keys and values, or the gates of a recurrent cell. */
enum { MOST_FUSED_PARTS = 4 };

static Value inexact(Value value)
{
    value.exact = false;
    return value;
}

/* The axis that an attribute names, or -1. It means nothing unless the shape is exact. */
static int stated_axis(const GradNode *op, const char *key)
{
    TensorShape axis = label_numbers(op->label, key);
    return op->in.exact && axis.rank == 1 ? shape_axis(&op->in.shape, axis.dims[0]) : -1;
}

static Value with_shape(Value value, TensorShape shape)
{
    value.shape = shape;
    return value;
}

static Value combined(Value a, Value b)
{
    TensorShape both = a.exact && b.exact ? shape_broadcast(&a.shape, &b.shape) : (TensorShape){0};
    double excess = shape_elements(&b.shape) - shape_elements(&a.shape);
    Value larger =
        excess > 0 || (excess == 0 && !a.exact && (b.exact || b.layout == LAYOUT_IMAGE)) ? b : a;
    return both.known ? with_shape(larger, both) : larger;
}

/* With an axis of positions, even if there is only one. */
static Value as_sequence(Value value)
{
    value = value_as_rows(value);
    return value.shape.rank == 2 ? with_shape(value, shape_inserted(value.shape, 1, 1)) : value;
}

/* A table of positions that is added says how many there are. */
static void check_positions(Inference *inference, const GradNode *op, Value table)
{
    TensorShape data = as_sequence(op->in).shape;
    if (op->kind == KIND_ADD && table.exact && !op->in.exact && table.shape.rank == 3 &&
        data.rank == 3 && table.shape.dims[2] == data.dims[2] && table.shape.dims[1] > 1 &&
        table.shape.dims[1] != data.dims[1])
        inference_misfit(inference, op, table.shape.dims[1] / data.dims[1]);
}

Value rule_broadcast(Inference *inference, GradNode *op)
{
    Value out = op->in;
    for (int o = 0; o < op->operand_count; o++) {
        Value operand = inference_operand(inference, op, o);
        if (op->of_weights || !graph_is_weight(inference->graph, op, o))
            out = combined(out, operand);
        else
            check_positions(inference, op, operand);
    }
    TensorShape other = op_argument(op, "other");
    if (other.known && out.exact)
        out = combined(out, (Value){other, out.layout, true});
    return op->kind == KIND_UNKNOWN ? inexact(out) : out;
}

static Value guess_reduction(const GradNode *op)
{
    Value out = op->in;
    double width = shape_dim(&out.shape, value_width_axis(&out));
    bool keeps_width = op->wanted_features == width || op->wanted_channels == width;
    if (!op->uses)
        return (Value){SCALAR};
    if (out.layout != LAYOUT_IMAGE)
        return with_shape(out, keeps_width && out.shape.rank >= 3 ? SHAPE(out.shape.dims[0], width)
                                                                  : shape_with(out.shape, -1, 1));
    /* Of all reductions of an image, only a mean is usually over its pixels. */
    if (!keeps_width && !(op->is->traits & AVERAGES))
        return with_shape(out, shape_with(out.shape, 1, 1));
    for (int axis = 2; axis < out.shape.rank; axis++)
        out.shape.dims[axis] = 1;
    return out;
}

Value rule_reduce(Inference *inference, GradNode *op)
{
    TensorShape axes = label_numbers(op->label, "dim");
    if (!op->in.exact || !axes.rank) {
        bool is_total = op->in.exact && label_has(op->label, "self_sym_numel") && !axes.known;
        return is_total ? (Value){SCALAR, .exact = true}
                        : inference_guess(inference, op, GUESS_PART, guess_reduction(op));
    }
    Value out = op->in;
    for (int axis = op->in.shape.rank - 1; axis >= 0; axis--)
        for (int i = 0; i < axes.rank; i++)
            if (shape_axis(&op->in.shape, axes.dims[i]) == axis)
                out.shape = label_is_true(op->label, "keepdim") ? shape_with(out.shape, axis, 1)
                                                                : shape_without(out.shape, axis);
    return out;
}

Value rule_reshape(Inference *inference, GradNode *op)
{
    (void)inference;
    return inexact(op->in);
}

Value rule_transpose(Inference *inference, GradNode *op)
{
    (void)inference;
    Value out = op->in;
    TensorShape order = label_numbers(op->label, "dims");
    if (stated_axis(op, "dim0") >= 0 && stated_axis(op, "dim1") >= 0)
        out.shape = shape_swapped(out.shape, stated_axis(op, "dim0"), stated_axis(op, "dim1"));
    else if (out.exact && order.rank && order.rank == out.shape.rank)
        for (int i = 0; i < order.rank; i++)
            out.shape.dims[i] = shape_dim(&op->in.shape, shape_axis(&out.shape, order.dims[i]));
    else
        return (Value){out.shape, out.layout, .permuted = true, .width = out.width};
    out.layout = out.layout == LAYOUT_IMAGE ? LAYOUT_ROWS : out.layout;
    return out;
}

Value rule_squeeze(Inference *inference, GradNode *op)
{
    (void)inference;
    int axis = stated_axis(op, "dim");
    if (axis < 0 || op->in.shape.dims[axis] != 1)
        return axis < 0 ? inexact(op->in) : op->in;
    return with_shape(op->in, shape_without(op->in.shape, axis));
}

static int new_axis(const GradNode *op)
{
    return (int)fmax(-MAX_RANK, fmin(label_number(op->label, "dim", 0, 0), MAX_RANK));
}

Value rule_unsqueeze(Inference *inference, GradNode *op)
{
    (void)inference;
    if (!op->in.exact || !label_has(op->label, "dim"))
        return inexact(op->in);
    return with_shape(op->in, shape_inserted(op->in.shape, new_axis(op), 1));
}

static Value divided(Value value, int axis, double parts)
{
    double size = ceil(shape_dim(&value.shape, axis) / fmax(parts, 1));
    return with_shape(value, shape_with(value.shape, axis, size));
}

/* One of its parts. */
Value rule_split(Inference *inference, GradNode *op)
{
    int axis = stated_axis(op, "dim");
    double size = label_number(op->label, "split_size", 0, 0);
    if (axis >= 0 && size > 0)
        return with_shape(op->in, shape_with(op->in.shape, axis, size));
    Value part = divided(op->in, axis >= 0 ? axis : value_width_axis(&op->in), op->uses);
    return inference_guess(inference, op, GUESS_PART, part);
}

/* One of `parts` tensors that are taken from the same. */
static Value guess_part(Value whole, int parts)
{
    const TensorShape *shape = &whole.shape;
    if (parts > 1 && parts <= MOST_FUSED_PARTS &&
        fmod(shape_dim(shape, value_width_axis(&whole)), parts) == 0)
        return divided(whole, value_width_axis(&whole), parts);
    for (int axis = 0; axis < shape->rank && parts > 1; axis++)
        if (shape->dims[axis] == parts)
            return (Value){shape_without(*shape, axis)};
    /* The first or the last position of a sequence. */
    return (Value){shape_without(*shape, shape->rank == 3 ? 1 : shape->rank == 2 ? -1 : 0)};
}

Value rule_select(Inference *inference, GradNode *op)
{
    int axis = stated_axis(op, "dim");
    if (axis >= 0)
        return (Value){shape_without(op->in.shape, axis), LAYOUT_ROWS, true};
    const GradNode *producer = graph_producer(inference->graph, op, 0);
    int parts = op->kind == KIND_UNBIND ? op->uses : producer ? producer->selects : 1;
    return inference_guess(inference, op, GUESS_PART, guess_part(op->in, parts));
}

static double slice_bound(const GradNode *op, const char *key, double otherwise, double size)
{
    double bound = label_number(op->label, key, 0, otherwise);
    return fmax(0, fmin(bound < 0 ? bound + size : bound, size));
}

Value rule_slice(Inference *inference, GradNode *op)
{
    int axis = stated_axis(op, "dim");
    if (axis < 0) {
        const GradNode *producer = graph_producer(inference->graph, op, 0);
        Value part = divided(op->in, value_width_axis(&op->in), producer ? producer->slices : 1);
        return inference_guess(inference, op, GUESS_PART, part);
    }
    double size = op->in.shape.dims[axis];
    double length = slice_bound(op, "end", size, size) - slice_bound(op, "start", 0, size);
    length = ceil(fmax(length, 0) / fmax(1, label_number(op->label, "step", 0, 1)));
    return with_shape(op->in, shape_with(op->in.shape, axis, length));
}

Value rule_gather(Inference *inference, GradNode *op)
{
    return inference_guess(inference, op, GUESS_PART, op->in);
}

/* Detectors fill one tensor with the regions of each level in turn. */
Value rule_scatter(Inference *inference, GradNode *op)
{
    Value out = inexact(rule_broadcast(inference, op));
    if (op->operand_count != 2 || out.layout != LAYOUT_IMAGE)
        return out;
    Value more = inference_operand(inference, op, 1);
    double regions = shape_dim(&op->in.shape, 0), added = shape_dim(&more.shape, 0);
    if (regions != inference->batch || added != inference->batch)
        out.shape = shape_with(out.shape, 0, regions + added);
    return out;
}

/* Along the width, unless the next weight wants the width as it is or a learned token is added. */
static Value guess_concatenation(const Inference *inference, const GradNode *op)
{
    Value out = op->in;
    double each = 0, tokens = 0;
    for (int o = 0; o < op->operand_count; o++) {
        TensorShape shape = inference_operand(inference, op, o).shape;
        if (graph_is_weight(inference->graph, op, o) && !op->of_weights)
            tokens += shape_elements(&shape);
        else
            each += shape_elements(&shape) / fmax(shape_dim(&out.shape, 0), 1);
    }
    int axis = value_width_axis(&out);
    if (tokens || (shape_dim(&out.shape, axis) == op->wanted_features && out.shape.rank >= 3)) {
        out = as_sequence(out);
        axis = 1;
    } else if (out.layout == LAYOUT_IMAGE && !out.exact &&
               op_joins_flattened(inference->graph, op)) {
        return (Value){SHAPE(shape_dim(&out.shape, 0), each)};
    }
    if (out.shape.rank < 2)
        return (Value){SHAPE(each * fmax(shape_dim(&out.shape, 0), 1))};
    double others = shape_elements_from(&out.shape, 1) / fmax(shape_dim(&out.shape, axis), 1);
    return with_shape(out, shape_with(out.shape, axis, round((each + tokens) / fmax(others, 1))));
}

Value rule_concatenate(Inference *inference, GradNode *op)
{
    int axis = stated_axis(op, "dim");
    double size = 0;
    for (int o = 0; o < op->operand_count && axis >= 0; o++) {
        Value operand = inference_operand(inference, op, o);
        size += shape_dim(&operand.shape, axis);
        axis = operand.exact ? axis : -1;
    }
    if (axis < 0)
        return inference_guess(inference, op, GUESS_PART, guess_concatenation(inference, op));
    return with_shape(op->in, shape_with(op->in.shape, axis, size));
}

Value rule_stack(Inference *inference, GradNode *op)
{
    bool is_stated = op->in.exact && label_has(op->label, "dim");
    /* The steps of a loop become the positions of a sequence. */
    int usual = op->in.shape.rank == 2 && op->in.shape.dims[0] == inference->batch;
    TensorShape shape =
        shape_inserted(op->in.shape, is_stated ? new_axis(op) : usual, op->operand_count);
    return (Value){shape, LAYOUT_ROWS, is_stated};
}
