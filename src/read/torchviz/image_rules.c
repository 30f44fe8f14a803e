/* The shapes of convolutions, pools and other operations on images. */
#include "read/torchviz/inference.h"
#include "read/torchviz/label.h"
#include "read/torchviz/propagation.h"

#include <math.h>

enum { USUAL_STEM_CHANNELS = 64, USUAL_REGIONS = 512, USUAL_REGION_SIDE = 7 };

typedef struct {
    double size, stride, padding, dilation;
} KernelWindow;

static TensorShape square_image(double batch, double channels, double pixels, int rank)
{
    TensorShape shape = SHAPE(batch, channels);
    while (shape.rank < rank)
        shape = shape_inserted(shape, -1, fmax(1, round(pow(pixels, 1.0 / (rank - 2)))));
    return shape;
}

/* Undoes a view whose shape is not stated. */
static Value as_image(Value value, double channels, int rank)
{
    const TensorShape *shape = &value.shape;
    if (shape->rank == rank && (value.exact || value.layout == LAYOUT_IMAGE))
        return (Value){*shape, LAYOUT_IMAGE, value.exact};
    double pixels = shape_elements_from(shape, 1) / fmax(channels, 1);
    return (Value){square_image(shape_dim(shape, 0), channels, pixels, rank), LAYOUT_IMAGE};
}

static KernelWindow stated_window(const GradNode *op, int axis, double size)
{
    return (KernelWindow){.size = size,
                          .stride = fmax(1, label_number(op->label, "stride", axis, size)),
                          .padding = label_number(op->label, "padding", axis, 0),
                          .dilation = label_number(op->label, "dilation", axis, 1)};
}

static double slide(double side, KernelWindow window, bool round_up)
{
    double steps =
        (side + 2 * window.padding - window.dilation * (window.size - 1) - 1) / window.stride;
    return fmax(1, (round_up ? ceil(steps) : floor(steps)) + 1);
}

static double stated_side(const GradNode *op, int axis, double side)
{
    KernelWindow window = stated_window(op, axis, shape_dim(&op->kernel, 2 + axis));
    if (!op->transposed)
        return slide(side, window, false);
    return fmax(1, (side - 1) * window.stride - 2 * window.padding +
                       window.dilation * (window.size - 1) +
                       label_number(op->label, "output_padding", axis, 0) + 1);
}

static double guessed_side(const Inference *inference, const GradNode *op, int axis, double side)
{
    double size = shape_dim(&op->kernel, 2 + axis);
    /* Video networks keep their frames in the stem. */
    double stride = size < shape_dim(&op->kernel, -1) && op->kernel.rank == 5 ? 1 : op->stride;
    if (op->transposed)
        return side == 1 ? size : side * stride;
    if (inference->unpadded || size == stride || (side == size && fmod(size, 2) == 0))
        return slide(side,
                     (KernelWindow){.size = size, .stride = stride, .padding = 0, .dilation = 1},
                     false);
    return ceil(side / stride);
}

static double output_channels(const GradNode *op)
{
    if (op->kernel.rank >= 3)
        return op->transposed ? op->kernel.dims[1] * op_groups(op) : op->kernel.dims[0];
    if (op->bias >= 0)
        return op->operands[op->bias].shape.dims[0];
    return op->wanted_channels ? op->wanted_channels
                               : fmax(shape_dim(&op->in.shape, 1), USUAL_STEM_CHANNELS);
}

Value rule_convolution(Inference *inference, GradNode *op)
{
    bool has_kernel = op->kernel.rank >= 3;
    double channels = op_wants_channels(op);
    if (has_kernel)
        op->in = as_image(op->in, channels == 1 ? op->kernel.dims[0] : channels, op->kernel.rank);
    Value out = {shape_with(op->in.shape, 1, output_channels(op)), LAYOUT_IMAGE, op->in.exact};
    bool is_stated = has_kernel && label_has(op->label, "stride");
    for (int axis = 0; axis + 2 < out.shape.rank; axis++) {
        double *side = &out.shape.dims[2 + axis];
        if (is_stated && !op->transposed &&
            *side + 2 * label_number(op->label, "padding", axis, 0) <
                shape_dim(&op->kernel, 2 + axis))
            inference_misfit(inference, op, 2);
        *side = is_stated ? stated_side(op, axis, *side) : guessed_side(inference, op, axis, *side);
    }
    const TensorShape *swept = op->transposed     ? &op->in.shape
                               : op->stated.known ? &op->stated
                                                  : &out.shape;
    op->second = op->kernel;
    op->flops = has_kernel ? 2 * shape_elements(swept) * shape_elements_from(&op->kernel, 1) : NAN;
    inference->guesses[GUESS_FROZEN] += !has_kernel;
    return is_stated ? out : inference_guess(inference, op, GUESS_WINDOW, out);
}

/* max_pool1d(x, x.size(2)): the pool is flattened for a layer that has room only for its channels.
 * Alone and over an image, that more likely tells of a small input, unless the user gave one. */
static bool pools_everything(const Inference *inference, const GradNode *op)
{
    enum { MOST_BETWEEN = 8 };
    const GradNode *next = op;
    int views = 0;
    for (int step = 0; next->uses && step < MOST_BETWEEN; step++) {
        next = &inference->graph->ops[next->first_user];
        if (next->kind == KIND_SQUEEZE || next->kind == KIND_RESHAPE)
            views++;
        else if (next->kind != KIND_SAME)
            break;
    }
    double channels = shape_dim(&op->in.shape, 1);
    if (next->kind == KIND_CONCATENATE)
        return views && next->wanted_features > channels &&
               next->wanted_features < 2 * channels * next->operand_count;
    bool of_sequence = op->in.shape.rank == 3; /* whose pool has a squeeze of its own */
    return op->wanted_features == channels && next->kind != KIND_TRANSPOSE &&
           (of_sequence ? views > 1 : views && inference->given.known);
}

Value rule_pool(Inference *inference, GradNode *op)
{
    TensorShape sizes = label_numbers(op->label, "kernel_size");
    Value out = op->in;
    if (!sizes.rank && pools_everything(inference, op)) {
        out.shape =
            square_image(shape_dim(&out.shape, 0), shape_dim(&out.shape, 1), 1, out.shape.rank);
        return inference_guess(inference, op, GUESS_WINDOW, out);
    }
    int axes = sizes.rank > 1 ? sizes.rank : out.shape.rank - 2;
    for (int axis = 0; axis < axes; axis++) {
        KernelWindow window = {
            .size = op->stride, .stride = op->stride, .padding = 0, .dilation = 1};
        if (sizes.rank)
            window = stated_window(op, axis, label_number(op->label, "kernel_size", axis, 1));
        out.shape = shape_with(out.shape, axis - axes,
                               slide(shape_dim(&out.shape, axis - axes), window,
                                     label_is_true(op->label, "ceil_mode")));
    }
    return sizes.rank ? out : inference_guess(inference, op, GUESS_WINDOW, out);
}

/* The pixels that the next weight calls for, if they make a square. */
static double wanted_pixels(const GradNode *op, double channels, double otherwise)
{
    double side = sqrt(op->wanted_features / fmax(channels, 1));
    return side >= 1 && side == floor(side) ? side * side : otherwise;
}

Value rule_adaptive_pool(Inference *inference, GradNode *op)
{
    (void)inference;
    const TensorShape *in = &op->in.shape;
    double channels = shape_dim(in, 1);
    return (Value){
        square_image(shape_dim(in, 0), channels, wanted_pixels(op, channels, 1), in->rank),
        LAYOUT_IMAGE};
}

static Value scaled(Value value, double factor)
{
    for (int axis = 2; axis < value.shape.rank; axis++)
        value.shape.dims[axis] *= factor;
    return value;
}

Value rule_upsample(Inference *inference, GradNode *op)
{
    TensorShape sizes = label_numbers(op->label, "output_size");
    if (!sizes.rank)
        return inference_guess(inference, op, GUESS_WINDOW, scaled(op->in, 2));
    Value out = op->in;
    for (int axis = -sizes.rank; axis < 0; axis++)
        out.shape = shape_with(out.shape, axis, fmax(1, shape_dim(&sizes, axis)));
    return out;
}

Value rule_pixel_shuffle(Inference *inference, GradNode *op)
{
    double channels = shape_dim(&op->in.shape, 1);
    double factor = op->wanted_channels ? round(sqrt(channels / op->wanted_channels)) : 2;
    factor = fmax(1, label_number(op->label, "upscale_factor", 0, factor));
    Value out = scaled(op->in, factor);
    out.shape = shape_with(out.shape, 1, ceil(channels / (factor * factor)));
    return label_has(op->label, "upscale_factor")
               ? out
               : inference_guess(inference, op, GUESS_WINDOW, out);
}

/* Where the padding is not stated, the convolution after it is taken to keep the size. */
Value rule_pad(Inference *inference, GradNode *op)
{
    (void)inference;
    TensorShape pads = label_numbers(op->label, label_has(op->label, "pad") ? "pad" : "padding");
    Value out = op->in;
    for (int i = 0; i < pads.rank; i++) {
        int axis = -1 - i / 2;
        out.shape =
            shape_with(out.shape, axis, fmax(0, shape_dim(&out.shape, axis) + pads.dims[i]));
    }
    out.exact &= pads.known;
    return out;
}

/* RoIAlign saves its boxes, one to a row. */
Value rule_regions(Inference *inference, GradNode *op)
{
    double regions = USUAL_REGIONS * shape_dim(&op->in.shape, 0);
    double channels = shape_dim(&op->in.shape, 1);
    if (op->saved_count && op->saved[0].shape.rank == 2)
        regions = op->saved[0].shape.dims[0];
    double pixels = wanted_pixels(op, channels, USUAL_REGION_SIDE * USUAL_REGION_SIDE);
    Value out = {square_image(regions, channels, pixels, 4), LAYOUT_IMAGE};
    return inference_guess(inference, op, GUESS_PART, out);
}
