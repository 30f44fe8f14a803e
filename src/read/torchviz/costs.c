#include "read/torchviz/costs.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/median.h"

#include <math.h>

/* Fused attention computes the scores again. */
static const double ATTENTION_BACKWARD_RATIO = 2.5;

static double bytes_of(const TensorShape *shape)
{
    return ELEMENT_BYTES * shape_elements(shape);
}

/* All the parts of a split are its output. */
static double output_bytes(const GradNode *op)
{
    return bytes_of(op->kind == KIND_SPLIT || op->kind == KIND_UNBIND ? &op->in.shape
                                                                      : &op->out.shape);
}

static double operand_bytes(const Inference *inference, const GradNode *op)
{
    double bytes = op->data < 0 && !op->of_weights ? bytes_of(&op->in.shape) : 0;
    for (int o = 0; o < op->operand_count; o++) {
        Value operand = inference_operand(inference, op, o);
        bytes += bytes_of(&operand.shape);
    }
    return bytes + (op->factor < 0 ? bytes_of(&op->second) : 0);
}

/* A product of the forward's size for each side that needs a gradient. */
static double backward_ratio(const GradNode *op)
{
    if (op->kind == KIND_ATTENTION)
        return ATTENTION_BACKWARD_RATIO;
    return op->kind == KIND_RECURRENT ? 2 : (op->data >= 0) + (op->factor >= 0);
}

/* Networks spread their work evenly, so this stands in for a frozen convolution's. NAN if no
 * kernel is drawn at all. */
static double median_convolution_flops(const Graph *graph)
{
    double *flops = NEW(double, graph->op_count);
    int count = 0;
    for (int i = 0; i < graph->op_count; i++)
        if (graph->ops[i].kind == KIND_CONVOLUTION && !isnan(graph->ops[i].flops))
            flops[count++] = graph->ops[i].flops;
    double median = median_of(flops, count);
    free(flops);
    return median;
}

static void fill_passes(const Inference *inference, const GradNode *op, double usual_flops,
                        Layer *layer)
{
    double in = operand_bytes(inference, op), out = layer->output_bytes;
    double forward = in + out, backward = 2 * in + out;
    if (op->is->traits & IS_VIEW) {
        forward = backward = 0;
    } else if (op->kind == KIND_EMBEDDING) { /* only the gradient is as large as the table */
        forward = 2 * out;
        backward = in + out;
    } else if (op->kind == KIND_REGIONS || op->kind == KIND_GATHER) {
        forward = 2 * out;
    } else if (op->kind == KIND_CHANNEL_NORM) { /* one sweep for the statistics */
        forward += in;
        backward += in + out;
    } else if (op->kind == KIND_ADD) { /* the gradient is passed on as it is */
        backward = op->operand_count > 1 ? out : 0;
    }
    layer->forward.flops = isnan(op->flops) ? usual_flops : op->flops;
    layer->backward.flops = layer->forward.flops * backward_ratio(op);
    layer->forward.moved_bytes = forward;
    layer->backward.moved_bytes = backward;
}

static bool keeps_operand(const GradNode *op, int operand)
{
    if (op->is->traits & KEEPS_INPUTS)
        return true;
    return op->is->traits & KEEPS_FACTORS &&
           (op->kind == KIND_BROADCAST ? op->operand_count > 1
                                       : operand != op->bias && op->data >= 0 && op->factor >= 0);
}

/* What an operation keeps that no other made: its input, a mask, indices. */
static double own_kept_bytes(const Graph *graph, const GradNode *op, bool *counted)
{
    double bytes = op->is->extra_kept * bytes_of(&op->out.shape);
    if (!graph_producer(graph, op, op->data) && !op->of_weights &&
        op->is->traits & (KEEPS_INPUTS | KEEPS_FACTORS))
        bytes += bytes_of(&op->in.shape);
    for (int i = 0; i < op->saved_count && op->kind == KIND_BROADCAST && op->operand_count == 1;
         i++)
        if (text_equal(op->saved[i].name, "other") && !counted[op->saved[i].node]) {
            counted[op->saved[i].node] = true;
            bytes += bytes_of(&op->saved[i].shape);
        }
    return bytes;
}

/* A tensor that autograd keeps counts once, with the layer that made it. */
static void fill_saved(const Graph *graph, Layer *layers)
{
    bool *kept = NEW(bool, graph->op_count), *counted = NEW(bool, graph->node_count);
    for (int i = graph->op_count - 1; i >= 0; i--) {
        const GradNode *op = &graph->ops[i];
        bool is_view = op->is->traits & IS_VIEW;
        kept[i] |= (op->is->traits & KEEPS_OUTPUT) != 0;
        for (int o = 0; o < op->operand_count; o++)
            if (op->operands[o].op >= 0)
                kept[op->operands[o].op] |= is_view ? kept[i] : keeps_operand(op, o);
        layers[i].saved_bytes =
            own_kept_bytes(graph, op, counted) + (kept[i] && !is_view ? layers[i].output_bytes : 0);
    }
    free(kept);
    free(counted);
}

void costs_fill(const Inference *inference, Layer *layers)
{
    const Graph *graph = inference->graph;
    double usual_flops = median_convolution_flops(graph);
    for (int i = 0; i < graph->op_count; i++) {
        layers[i].output_bytes = output_bytes(&graph->ops[i]);
        fill_passes(inference, &graph->ops[i], usual_flops, &layers[i]);
    }
    fill_saved(graph, layers);
}
