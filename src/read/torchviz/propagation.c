#include "read/torchviz/propagation.h"

#include "base/text.h"
#include "read/torchviz/label.h"

#include <math.h>

static TensorShape first_stated(const GradNode *op, const char *const *names)
{
    TensorShape shape = {0};
    for (; *names && !shape.known; names++)
        shape = op_argument(op, *names);
    return shape;
}

TensorShape op_stated_data(const GradNode *op)
{
    static const char *const names[] = {"input", "self", "mat1", "batch1", "query", NULL};
    /* With one operand, what such an operation saves is the other argument. */
    bool ambiguous = op->kind == KIND_BROADCAST && (op->operand_count != 2 || op->data != 0);
    return ambiguous || op->kind == KIND_UNKNOWN || op->kind == KIND_SCATTER ||
                   op->kind == KIND_EMBEDDING
               ? (TensorShape){0}
               : first_stated(op, names);
}

TensorShape op_stated_factor(const GradNode *op)
{
    static const char *const names[] = {"weight", "mat2", "batch2", "key", NULL};
    return first_stated(op, names);
}

/* The largest weight behind an operand. */
static TensorShape weight_shape(const Graph *graph, const GradNode *op, int operand)
{
    const GradNode *producer = graph_producer(graph, op, operand);
    return producer ? producer->kernel : op->operands[operand].shape;
}

static void find_kernel(const Graph *graph, GradNode *op)
{
    if (!op->of_weights) {
        op->kernel = op_stated_factor(op);
        if (!op->kernel.known && graph_is_weight(graph, op, op->factor))
            op->kernel = weight_shape(graph, op, op->factor);
        return;
    }
    for (int o = 0; o < op->operand_count; o++) {
        TensorShape shape = weight_shape(graph, op, o);
        if (shape_elements(&shape) >= shape_elements(&op->kernel))
            op->kernel = shape;
    }
    if (op->kind == KIND_TRANSPOSE)
        op->kernel = shape_swapped(op->kernel, -1, -2);
    if (op->data >= 0) { /* a product of two weights */
        TensorShape left = weight_shape(graph, op, op->data),
                    right = weight_shape(graph, op, op->factor);
        op->kernel = shape_with(left, -1, shape_dim(&right, -1));
    }
}

static void state(const Graph *graph, const GradNode *op, int operand, TensorShape shape)
{
    GradNode *producer = graph_producer(graph, op, operand);
    if (producer && shape.known && !producer->stated.known)
        producer->stated = shape;
}

static void state_own_result(GradNode *op)
{
    static const char *const results[] = {"result", "output", NULL};
    bool pools = op->kind == KIND_POOL || op->kind == KIND_ADAPTIVE_POOL;
    TensorShape result = pools ? op_argument(op, "result1") : first_stated(op, results);
    if (op->kind == KIND_RECURRENT)
        result = op_argument(op, "result0");
    if (op->kind == KIND_SAME && !result.known)
        result = op_stated_data(op);
    if (result.known && op->kind != KIND_UNKNOWN)
        op->stated = result;
}

static void state_arguments(Graph *graph, GradNode *op)
{
    TensorShape data = op_stated_data(op);
    state(graph, op, op->of_weights && op->data < 0 ? 0 : op->data, data);
    if (op_is_product(op))
        state(graph, op, op->factor, op_stated_factor(op));
    if (op->kind == KIND_BROADCAST && op->operand_count == 2)
        state(graph, op, 1, op_argument(op, "other"));
    if (op->kind == KIND_ATTENTION && op->operand_count >= 3) {
        state(graph, op, 1, op_argument(op, "key"));
        state(graph, op, 2, op_argument(op, "value"));
    }
    graph->has_inner_shapes |= data.known;
}

static int data_operands(const Graph *graph, const GradNode *op)
{
    int count = 0;
    for (int o = 0; o < op->operand_count; o++)
        count += !graph_is_weight(graph, op, o);
    return count;
}

bool op_rearranges(const GradNode *op)
{
    return op->kind == KIND_RESHAPE || op->kind == KIND_TRANSPOSE || op->kind == KIND_SQUEEZE ||
           op->kind == KIND_UNSQUEEZE;
}

static bool keeps_shape(const Graph *graph, const GradNode *op)
{
    if (op->kind == KIND_ADD || op->kind == KIND_BROADCAST)
        return data_operands(graph, op) == 1;
    return op->kind == KIND_SAME || op->kind == KIND_CHANNEL_NORM || op->kind == KIND_FEATURE_NORM;
}

static TensorShape before_transposing(const GradNode *op)
{
    TensorShape order = label_numbers(op->label, "dims"), shape = op->stated;
    if (label_has(op->label, "dim0"))
        return shape_swapped(shape, shape_axis(&shape, label_number(op->label, "dim0", 0, 0)),
                             shape_axis(&shape, label_number(op->label, "dim1", 0, 0)));
    for (int i = 0; i < order.rank; i++)
        shape = shape_with(shape, shape_axis(&shape, order.dims[i]), op->stated.dims[i]);
    return order.known && order.rank == shape.rank ? shape : (TensorShape){0};
}

static void pass_shape_back(const Graph *graph, const GradNode *op)
{
    if (keeps_shape(graph, op))
        state(graph, op, op->data, op->stated);
    else if (op->kind == KIND_TRANSPOSE)
        state(graph, op, op->data, before_transposing(op));
}

/* ConvolutionBackward0 stands for both. A transposed kernel is (in, out, ...). */
static bool is_transposed(const Graph *graph, const GradNode *op)
{
    if (op->is->traits & IS_TRANSPOSED || label_has(op->label, "transposed"))
        return op->is->traits & IS_TRANSPOSED || label_is_true(op->label, "transposed");
    double first = shape_dim(&op->kernel, 0), second = shape_dim(&op->kernel, 1);
    double channels = op->bias >= 0 ? op->operands[op->bias].shape.dims[0] : op->wanted_channels;
    if (first != second)
        return channels == second && (op->bias >= 0 || shape_dim(&op->kernel, -1) > 1);
    /* A decoder meets its skip connection just after it has doubled the size. */
    double side = shape_dim(&op->kernel, -1);
    return (side == 2 || side == 4) && op->uses &&
           graph->ops[op->first_user].kind == KIND_CONCATENATE;
}

static void want(const Graph *graph, const GradNode *op, double channels, double features)
{
    for (int o = 0; o < op->operand_count; o++) {
        GradNode *producer =
            o == op->data || op->kind == KIND_ADD ? graph_producer(graph, op, o) : NULL;
        if (producer && channels)
            producer->wanted_channels = channels;
        if (producer && features)
            producer->wanted_features = features;
    }
}

double op_groups(const GradNode *op)
{
    return fmax(1, label_number(op->label, "groups", 0, 1));
}

double op_wants_channels(const GradNode *op)
{
    if (op->kind == KIND_CHANNEL_NORM)
        return op->bias >= 0 ? op->operands[op->bias].shape.dims[0] : op->wanted_channels;
    if (op->kernel.rank < 3)
        return 0;
    return op->kernel.dims[!op->transposed] * (op->transposed ? 1 : op_groups(op));
}

double op_wants_features(const GradNode *op)
{
    if (op->kind == KIND_FEATURE_NORM)
        return op->bias >= 0 ? op->operands[op->bias].shape.dims[0] : op->wanted_features;
    if (op->kind == KIND_DENSE || op->kind == KIND_RECURRENT)
        return op->kernel.known ? shape_dim(&op->kernel, -1) : 0;
    return op->kernel.known ? shape_dim(&op->kernel, op->kernel.rank > 1 ? -2 : -1) : 0;
}

bool op_joins_flattened(const Graph *graph, const GradNode *op)
{
    const GradNode *producer = graph_producer(graph, op, op->data);
    return op->kind == KIND_CONCATENATE && producer && producer->kind == KIND_RESHAPE &&
           !op->wanted_channels;
}

static void pass_wants_back(const Graph *graph, const GradNode *op)
{
    switch (op->kind) {
    case KIND_CONVOLUTION:
        want(graph, op, op_wants_channels(op) == 1 ? op->kernel.dims[0] : op_wants_channels(op), 0);
        break;
    case KIND_CHANNEL_NORM:
        want(graph, op, op_wants_channels(op), op->wanted_features);
        break;
    case KIND_FEATURE_NORM:
    case KIND_MATMUL:
    case KIND_BATCHED_MATMUL:
    case KIND_DENSE:
    case KIND_RECURRENT:
        want(graph, op, 0, op_wants_features(op));
        break;
    case KIND_POOL:
    case KIND_AVERAGE_POOL:
    case KIND_ADAPTIVE_POOL:
    case KIND_UPSAMPLE:
    case KIND_PAD:
        want(graph, op, op->wanted_channels, 0);
        break;
    default:
        if (keeps_shape(graph, op) || op->kind == KIND_ADD || op->kind == KIND_SCATTER ||
            op_rearranges(op))
            want(graph, op, op->wanted_channels, op->wanted_features);
    }
}

void propagation_run(Graph *graph)
{
    for (int i = 0; i < graph->op_count; i++) {
        find_kernel(graph, &graph->ops[i]);
        state_own_result(&graph->ops[i]);
        state_arguments(graph, &graph->ops[i]);
    }
    for (int i = graph->op_count - 1; i >= 0; i--) {
        GradNode *op = &graph->ops[i];
        if (op->stated.known)
            pass_shape_back(graph, op);
        if (op->kind == KIND_CONVOLUTION) {
            if (op->stated.rank >= 3)
                op->wanted_channels = op->stated.dims[1];
            op->transposed = is_transposed(graph, op);
        }
        /* avg_pool2d(x, 7) before the classifier is a global pool. */
        if (op->kind == KIND_AVERAGE_POOL && op->wanted_features &&
            !label_has(op->label, "kernel_size"))
            op->kind = KIND_ADAPTIVE_POOL;
        pass_wants_back(graph, op);
    }
}
