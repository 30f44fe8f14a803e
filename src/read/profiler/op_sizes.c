#include "read/profiler/op_sizes.h"

#include <math.h>

static double or_zero(double count)
{
    return isnan(count) ? 0 : count;
}

static bool is_transposed(const OpName *op)
{
    return op_is(op, "convtranspose* convolutiontranspose*");
}

static void size_conv(const OpName *op, const Shapes *shapes, OpSizes *sizes)
{
    sizes->weights = sizes->parameters = NAN;
    if (sizes->input.rank >= 3)
        sizes->batch = sizes->input.dims[0];
    if (shapes->of[1].rank < 3)
        return;
    sizes->weight = shapes->of[1];
    sizes->fan_out = sizes->weight.dims[is_transposed(op)];
    sizes->fan_in = sizes->weight.dims[!is_transposed(op)];
    sizes->weights = shape_size(&sizes->weight);
    sizes->parameters = sizes->weights + (shapes->of[2].rank == 1 ? shapes->of[2].dims[0] : 0);
}

static void size_product(const OpName *op, const Shapes *shapes, OpSizes *sizes)
{
    bool linear = op_is(op, "linear fc dense"), bias_first = op_is(op, "addmm* baddbmm");
    const TensorShape *weight = &shapes->of[1 + bias_first],
                      *bias = &shapes->of[bias_first ? 0 : 2];
    sizes->input = shapes->of[bias_first];
    sizes->weight = *weight;
    bool layer = linear || op_is(op, "addmm*");
    sizes->weights = layer || op_is(op, "mm") ? NAN : 0;
    sizes->parameters = layer ? NAN : 0;
    if (weight->rank < 2)
        return;
    sizes->fan_in = weight->dims[weight->rank - 2 + linear];
    sizes->fan_out = weight->dims[weight->rank - 1 - linear];
    sizes->output = shape_size(&sizes->input) / sizes->fan_in * sizes->fan_out;
    sizes->weights = weight->rank == 2 ? shape_size(weight) : 0;
    if (layer)
        sizes->parameters = sizes->weights + (bias->rank == 1 ? bias->dims[0] : 0);
    if (layer && sizes->input.rank >= 2)
        sizes->batch = sizes->input.dims[0];
}

static void size_embedding(const Shapes *shapes, OpSizes *sizes)
{
    sizes->input = shapes->of[1];
    sizes->weights = sizes->parameters = NAN;
    if (shapes->of[0].rank != 2)
        return;
    sizes->weight = shapes->of[0];
    sizes->fan_in = sizes->weight.dims[0];
    sizes->fan_out = sizes->weight.dims[1];
    sizes->weights = sizes->parameters = shape_size(&sizes->weight);
    sizes->output = shape_size(&sizes->input) * sizes->fan_out;
    if (sizes->input.rank >= 2)
        sizes->batch = sizes->input.dims[0];
}

/* The scale and the shift come first among the operands, and a batch norm's statistics after. */
static void size_norm(const OpName *op, const Shapes *shapes, OpSizes *sizes)
{
    int scale = op_is(op, "batchnorm* syncbatchnorm*") || shapes->of[1].rank ? 1 : 2;
    sizes->weight = shapes->of[scale];
    sizes->output = shape_size(&sizes->input);
    sizes->weights = sizes->fan_out = shape_size(&sizes->weight);
    sizes->parameters = or_zero(sizes->weights) * (op_is(op, "rmsnorm") ? 1 : 2);
    if (!sizes->input.rank)
        sizes->parameters = NAN;
}

static double largest_operand(const Shapes *shapes)
{
    return fmax(shape_size(&shapes->of[0]), shape_size(&shapes->of[1]));
}

OpSizes op_sizes(const OpName *op, const Shapes *shapes)
{
    OpSizes sizes = {shapes->of[0], .fan_in = NAN, .fan_out = NAN, .output = NAN, .batch = NAN};
    if (op->kind == NAME_CONV)
        size_conv(op, shapes, &sizes);
    else if (op->kind == NAME_LINEAR)
        size_product(op, shapes, &sizes);
    else if (op->kind == NAME_EMBEDDING)
        size_embedding(shapes, &sizes);
    else if (op->kind == NAME_NORM)
        size_norm(op, shapes, &sizes);
    else if (op->kind == NAME_LOSS && sizes.input.rank)
        sizes.output = 1;
    else if (op->kind == NAME_POINTWISE || op_is(op, "view reshape flatten transpose permute to "
                                                     "contiguous clone"))
        sizes.output = shape_size(&sizes.input);
    else if (op_is(op, "add sub rsub mul div pow neg sqrt rsqrt exp log erf where maskedfill"))
        sizes.output = largest_operand(shapes);
    return sizes;
}

bool op_could_give(const OpSizes *conv, const TensorShape *output)
{
    return output->rank >= 3 && output->rank == conv->input.rank &&
           output->dims[0] == conv->batch && output->dims[1] == conv->fan_out;
}

double op_flops(const OpName *op, const OpSizes *sizes, double output)
{
    if (op->kind == NAME_LINEAR)
        return 2 * output * sizes->fan_in;
    if (op->kind == NAME_CONV && is_transposed(op))
        return 2 * shape_size(&sizes->input) * sizes->weights / sizes->fan_in;
    if (op->kind == NAME_CONV)
        return 2 * output * sizes->weights / sizes->fan_out;
    const TensorShape *query = &sizes->input;
    if (op_is(op, "scaleddot*") && query->rank >= 3) /* taking the keys to be as many */
        return 4 * shape_size(query) * query->dims[query->rank - 2];
    return query->rank ? 0 : NAN;
}
