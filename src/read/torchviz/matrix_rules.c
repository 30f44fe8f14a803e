/* The shapes of matrix products, attention and embeddings. */
#include "read/torchviz/inference.h"
#include "read/torchviz/propagation.h"

#include <math.h>

enum { USUAL_HEAD_WIDTH = 64, MOST_PIXELS_ATTENDED = 2048, USUAL_WINDOW_PIXELS = 49 };

/* An image may also be read along its last axis, or a column at a time. */
static bool divides_into_rows(const Value *value, double features)
{
    const TensorShape *shape = &value->shape;
    if (value->layout != LAYOUT_IMAGE)
        return fmod(shape_elements_from(shape, 1), features) == 0;
    if (shape->rank == 3)
        return shape->dims[2] == features;
    return value->permuted && shape_dim(shape, 1) * shape_dim(shape, 2) == features;
}

/* The data as rows of this many features, undoing views whose shapes are not stated. */
static Value as_rows_of(Inference *inference, const GradNode *op, double features)
{
    Value value = op->in;
    const TensorShape *shape = &value.shape;
    bool is_image = value.layout == LAYOUT_IMAGE;
    if (shape_dim(shape, -1) == features && (value.exact || !is_image))
        return (Value){*shape, LAYOUT_ROWS, value.exact};
    double batch = shape_dim(shape, 0), each = shape_elements_from(shape, 1);
    if (is_image && value.permuted && shape_dim(shape, 1) == features)
        return value_as_rows(value);
    /* Patches are merged into rows before they are normalized. */
    const GradNode *producer = graph_producer(inference->graph, op, op->data);
    if (producer && op_rearranges(producer))
        producer = graph_producer(inference->graph, producer, 0);
    if (producer && producer->kind == KIND_FEATURE_NORM)
        value.layout = LAYOUT_ROWS;
    if (each > features && divides_into_rows(&value, features))
        return (Value){SHAPE(batch, each / features, features)};
    if (each != features)
        inference_misfit(inference, op, features / each);
    if (is_image || each == features || shape->rank < 2)
        return (Value){SHAPE(batch, features)};
    return (Value){shape_with(*shape, -1, features)};
}

static Value times_matrix(Inference *inference, GradNode *op, TensorShape matrix)
{
    if (matrix.rank < 2)
        matrix = shape_inserted(matrix, -1, 1);
    op->in = as_rows_of(inference, op, shape_dim(&matrix, -2));
    op->second = matrix;
    op->flops = 2 * shape_elements(&op->in.shape) * shape_dim(&matrix, -1);
    return (Value){shape_with(op->in.shape, -1, shape_dim(&matrix, -1)), LAYOUT_ROWS, op->in.exact};
}

static Value times_frozen_matrix(Inference *inference, GradNode *op)
{
    op->in = value_as_rows(op->in);
    double in = shape_dim(&op->in.shape, -1), out = op->wanted_features ? op->wanted_features : in;
    if (op->bias >= 0 && op->operands[op->bias].leaf >= 0)
        out = shape_dim(&op->operands[op->bias].shape, -1);
    if (op->stated.known)
        out = shape_dim(&op->stated, -1);
    inference->guesses[GUESS_FROZEN]++;
    return times_matrix(inference, op, SHAPE(in, out));
}

/* Attention over a large image is done in windows. */
static double likely_keys(const Inference *inference, const Value *keys)
{
    double count = shape_dim(&keys->shape, -2);
    return !keys->exact && inference->of_pixels && count > MOST_PIXELS_ATTENDED
               ? USUAL_WINDOW_PIXELS
               : count;
}

/* Queries times keys, and then scores times values. */
static Value guess_attention(Inference *inference, GradNode *op, Value right)
{
    Value left = value_as_rows(op->in), out;
    double batch = shape_dim(&left.shape, 0), queries = shape_dim(&left.shape, -2);
    if (left.layout == LAYOUT_SCORES) {
        out =
            (Value){SHAPE(batch, queries, op->wanted_features ? op->wanted_features : left.width)};
        op->flops = 2 * shape_elements(&out.shape) * shape_dim(&left.shape, -1);
    } else {
        double width = shape_dim(&left.shape, -1), keys = likely_keys(inference, &right);
        double heads = fmod(width, USUAL_HEAD_WIDTH) == 0 ? width / USUAL_HEAD_WIDTH : 1;
        out = (Value){SHAPE(batch, heads, queries, keys), LAYOUT_SCORES, .width = width};
        if (left.shape.rank < 3 || op->kind == KIND_MATMUL)
            out = (Value){shape_with(left.shape, -1, keys)};
        op->flops = 2 * shape_elements(&left.shape) * keys;
    }
    if (op->stated.known && inference->graph->has_inner_shapes)
        op->flops = 2 * shape_elements(&op->in.shape) * shape_dim(&op->stated, -1);
    return inference_guess(inference, op, GUESS_HEADS, out);
}

Value rule_product(Inference *inference, GradNode *op)
{
    const Graph *graph = inference->graph;
    if (op->of_weights)
        return times_matrix(inference, op, inference_operand(inference, op, op->factor).shape);
    if (op->kernel.known)
        return times_matrix(inference, op, op->kernel);
    Value right = op->factor >= 0 ? inference_operand(inference, op, op->factor) : op->in;
    if (op->factor >= 0 && op->in.exact && right.exact && right.shape.rank == op->in.shape.rank &&
        shape_dim(&right.shape, -2) == shape_dim(&op->in.shape, -1))
        return times_matrix(inference, op, right.shape);
    if (graph_is_weight(graph, op, op->data) && op->factor >= 0) { /* W @ x */
        TensorShape matrix = shape_swapped(op->in.shape, -1, -2);
        op->in = right;
        return times_matrix(inference, op, matrix);
    }
    if (op->factor < 0 && op->kind == KIND_MATMUL)
        return times_frozen_matrix(inference, op);
    return guess_attention(inference, op, value_as_rows(right));
}

Value rule_dense(Inference *inference, GradNode *op)
{
    if (!op->kernel.known)
        return times_frozen_matrix(inference, op);
    double elements = 0, width = 0;
    int matrices = 0;
    for (int o = 0; o < op->operand_count; o++) {
        const TensorShape *shape = &op->operands[o].shape;
        if (shape->rank != 2 || !graph_is_weight(inference->graph, op, o))
            continue;
        elements += shape_elements(shape);
        /* A recurrent layer's last matrix takes the hidden state. */
        width = shape->dims[op->kind == KIND_RECURRENT];
        matrices++;
    }
    Value out = times_matrix(inference, op, shape_swapped(op->kernel, -1, -2));
    if (matrices < 2)
        return out;
    op->flops = 2 * shape_elements(&out.shape) / fmax(shape_dim(&out.shape, -1), 1) * elements;
    /* A bidirectional one is twice as wide. */
    out.shape = shape_with(out.shape, -1, op->wanted_features == 2 * width ? 2 * width : width);
    return out;
}

Value rule_attention(Inference *inference, GradNode *op)
{
    Value queries = op->in.exact ? op->in : value_as_rows(op->in);
    Value keys = {op_stated_factor(op), .exact = true};
    if (!keys.shape.known)
        keys = op->operand_count >= 3 ? inference_operand(inference, op, 1) : queries;
    keys = keys.exact ? keys : value_as_rows(keys);
    /* The projection that follows knows the width better than guessed slices do. */
    if (!inference->graph->has_inner_shapes && op->wanted_features)
        queries.shape = shape_with(queries.shape, -1, op->wanted_features);
    op->flops = 4 * shape_elements(&queries.shape) * likely_keys(inference, &keys);
    return queries;
}

Value rule_embedding(Inference *inference, GradNode *op)
{
    (void)inference;
    op->second = op->kernel;
    return (Value){shape_inserted(op->in.shape, -1, shape_dim(&op->kernel, -1)), LAYOUT_ROWS,
                   op->in.exact};
}
