#include "read/torchviz/inference.h"

#include "read/torchviz/propagation.h"

#include <math.h>

enum { USUAL_CHANNELS = 3, WIDE = 64, VERY_WIDE = 256, VOLUME_SHRINKAGE = 4 };

static Value rule_same(Inference *inference, GradNode *op)
{
    (void)inference;
    return op->in;
}

static Value rule_loss(Inference *inference, GradNode *op)
{
    (void)inference, (void)op;
    return (Value){SCALAR};
}

static Rule *const rules[KIND_COUNT] = {
    [KIND_UNKNOWN] = rule_broadcast,
    [KIND_SAME] = rule_same,
    [KIND_ADD] = rule_broadcast,
    [KIND_BROADCAST] = rule_broadcast,
    [KIND_CHANNEL_NORM] = rule_same,
    [KIND_FEATURE_NORM] = rule_same,
    [KIND_CONVOLUTION] = rule_convolution,
    [KIND_POOL] = rule_pool,
    [KIND_AVERAGE_POOL] = rule_pool,
    [KIND_ADAPTIVE_POOL] = rule_adaptive_pool,
    [KIND_UPSAMPLE] = rule_upsample,
    [KIND_PIXEL_SHUFFLE] = rule_pixel_shuffle,
    [KIND_PAD] = rule_pad,
    [KIND_REGIONS] = rule_regions,
    [KIND_MATMUL] = rule_product,
    [KIND_BATCHED_MATMUL] = rule_product,
    [KIND_DENSE] = rule_dense,
    [KIND_RECURRENT] = rule_dense,
    [KIND_ATTENTION] = rule_attention,
    [KIND_EMBEDDING] = rule_embedding,
    [KIND_REDUCE] = rule_reduce,
    [KIND_LOSS] = rule_loss,
    [KIND_RESHAPE] = rule_reshape,
    [KIND_TRANSPOSE] = rule_transpose,
    [KIND_SQUEEZE] = rule_squeeze,
    [KIND_UNSQUEEZE] = rule_unsqueeze,
    [KIND_SPLIT] = rule_split,
    [KIND_UNBIND] = rule_select,
    [KIND_SELECT] = rule_select,
    [KIND_SLICE] = rule_slice,
    [KIND_GATHER] = rule_gather,
    [KIND_SCATTER] = rule_scatter,
    [KIND_CONCATENATE] = rule_concatenate,
    [KIND_STACK] = rule_stack,
};

Value value_as_rows(Value value)
{
    const TensorShape *shape = &value.shape;
    if (value.layout != LAYOUT_IMAGE)
        return value;
    TensorShape rows =
        SHAPE(shape_dim(shape, 0), shape_elements_from(shape, 2), shape_dim(shape, 1));
    return (Value){rows.dims[1] == 1 ? shape_without(rows, 1) : rows};
}

int value_width_axis(const Value *value)
{
    return value->layout == LAYOUT_IMAGE ? 1 : -1;
}

Value inference_guess(Inference *inference, const GradNode *op, GuessKind kind, Value value)
{
    inference->guesses[kind] += !op->stated.known;
    value.exact = false;
    return value;
}

void inference_misfit(Inference *inference, const GradNode *op, double ratio)
{
    if (!inference->misfits++) {
        inference->first_misfit = op;
        inference->first_ratio = ratio;
    }
}

Value inference_operand(const Inference *inference, const GradNode *op, int operand)
{
    const GradNode *producer = graph_producer(inference->graph, op, operand);
    if (producer)
        return producer->out;
    const Operand *leaf = &op->operands[operand];
    Value value = {leaf->shape, .exact = !leaf->reshaped};
    if (graph_is_weight(inference->graph, op, operand))
        return value;
    value.layout =
        value.shape.rank >= 4 || op->kind == KIND_CONVOLUTION ? LAYOUT_IMAGE : LAYOUT_ROWS;
    if (inference->given.rank == value.shape.rank &&
        shape_dim(&inference->given, value_width_axis(&value)) ==
            shape_dim(&value.shape, value_width_axis(&value)))
        value.shape = inference->given;
    else if (!inference->graph->has_inner_shapes && !leaf->transposed)
        value.shape = shape_with(value.shape, 0, inference->batch);
    return value;
}

/* If the first layers are frozen, the first that is drawn sees a smaller and wider image. */
static TensorShape source_image(const Inference *inference, const GradNode *op, double channels)
{
    const TensorShape *given = &inference->given;
    int rank = op->kernel.rank >= 3 ? op->kernel.rank : given->rank >= 3 ? given->rank : 4;
    if (given->rank == rank && (!channels || given->dims[1] == channels))
        return *given;
    double shrunk = channels >= VERY_WIDE ? 16 : channels >= WIDE ? 4 : 1;
    if (op->kind == KIND_CHANNEL_NORM && shrunk == 4) /* of the stem, before its pool */
        shrunk = 2;
    double side = inference->side / shrunk / (rank > 4 ? VOLUME_SHRINKAGE : 1);
    TensorShape shape = SHAPE(inference->batch, channels ? channels : USUAL_CHANNELS);
    while (shape.rank < rank)
        shape = shape_inserted(shape, -1, op->transposed ? 1 : ceil(side));
    return shape;
}

/* A weight that is used at each step of a sequence sees one position at a time. */
static bool is_in_loop(const Graph *graph, const GradNode *op)
{
    int leaf = op->factor >= 0 ? op->operands[op->factor].leaf : -1;
    return leaf >= 0 && graph->leaves[leaf].uses > 3;
}

static TensorShape source_rows(const Inference *inference, const GradNode *op, double features)
{
    const TensorShape *given = &inference->given;
    if (op->kind == KIND_EMBEDDING) {
        TensorShape rows = SHAPE(inference->batch);
        return inference->positions ? shape_inserted(rows, 1, inference->positions) : rows;
    }
    if (given->rank >= 2 && (!features || shape_dim(given, -1) == features ||
                             shape_elements_from(given, 1) == features))
        return *given;
    TensorShape rows = SHAPE(inference->batch, fmax(features, 1));
    return inference->positions && !is_in_loop(inference->graph, op)
               ? shape_inserted(rows, 1, inference->positions)
               : rows;
}

/* The data of an operation that the graph shows none for. */
static Value source_of(Inference *inference, const GradNode *op)
{
    bool convolves = op->kind == KIND_CONVOLUTION;
    bool is_image = convolves || (op->kind == KIND_CHANNEL_NORM && !op->wanted_features);
    double features = op->kind == KIND_CHANNEL_NORM ? op_wants_channels(op) : op_wants_features(op);
    TensorShape shape = is_image
                            ? source_image(inference, op, op_wants_channels(op))
                            : source_rows(inference, op, features ? features : op->wanted_features);
    bool as_given = shape_equal(&shape, &inference->given);
    inference->given_was_used |= as_given;
    inference->side_was_used |= is_image && !as_given;
    bool told = op->stated.known && inference->graph->has_inner_shapes;
    if (!as_given && !told && !inference->guesses[GUESS_INPUT]++)
        inference->first_guessed_input = shape;
    return (Value){shape, is_image ? LAYOUT_IMAGE : LAYOUT_ROWS,
                   as_given || (is_image && inference->graph->has_inner_shapes)};
}

static Value as_stated(Value inferred, const TensorShape *stated)
{
    if (inferred.layout == LAYOUT_IMAGE && stated->rank != inferred.shape.rank &&
        shape_dim(stated, 1) != shape_dim(&inferred.shape, 1))
        inferred.layout = LAYOUT_ROWS;
    if (stated->rank < 3)
        inferred.layout = LAYOUT_ROWS;
    inferred.shape = *stated;
    inferred.exact = true;
    return inferred;
}

static Value data_of(Inference *inference, const GradNode *op)
{
    TensorShape stated =
        op->kind == KIND_EMBEDDING ? op_argument(op, "indices") : op_stated_data(op);
    int operand = op->of_weights && op->data < 0 ? 0 : op->data;
    /* In x @ W, x is data even if only a weight was seen to go into it. */
    if (!op->of_weights && graph_is_weight(inference->graph, op, operand) &&
        graph_is_weight(inference->graph, op, op->factor))
        operand = -1;
    if (operand < 0 && !stated.known)
        return source_of(inference, op);
    Value value = {stated, op->kind == KIND_CONVOLUTION ? LAYOUT_IMAGE : LAYOUT_ROWS};
    if (operand >= 0)
        value = inference_operand(inference, op, operand);
    inference->given_was_used |=
        shape_equal(stated.known ? &stated : &value.shape, &inference->given);
    return stated.known ? as_stated(value, &stated) : value;
}

/* Whether a wrong size here means a wrong input or stride. Other rules can err by themselves. */
static bool tells_of_input(const GradNode *op)
{
    bool follows_input =
        op->kind == KIND_CONVOLUTION || op->kind == KIND_POOL || op->kind == KIND_AVERAGE_POOL ||
        op->kind == KIND_PIXEL_SHUFFLE || op->kind == KIND_SAME || op->kind == KIND_ADD ||
        op->kind == KIND_BROADCAST || op->kind == KIND_CHANNEL_NORM || op->kind == KIND_CONCATENATE;
    return follows_input && op->out.layout == LAYOUT_IMAGE && op->stated.rank >= 3 &&
           !op_stated_data(op).known;
}

static void infer(Inference *inference, GradNode *op)
{
    op->flops = 0;
    op->second = (TensorShape){0};
    op->in = data_of(inference, op);
    op->out = rules[op->kind](inference, op);
    if (!op->stated.known)
        return;
    double right = shape_elements(&op->stated), inferred = shape_elements(&op->out.shape);
    if (right != inferred && tells_of_input(op))
        inference_misfit(inference, op, right / inferred);
    op->out = as_stated(op->out, &op->stated);
}

void inference_run(Inference *inference)
{
    for (int i = 0; i < inference->graph->op_count; i++)
        infer(inference, &inference->graph->ops[i]);
}
