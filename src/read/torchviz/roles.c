#include "read/torchviz/roles.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

enum { LARGEST_KERNEL_SIDE = 64 };

/* Of a leaf; -1 for an operation. */
static int rank_of(const GradNode *op, int operand)
{
    return operand < op->operand_count && op->operands[operand].leaf >= 0
               ? op->operands[operand].shape.rank
               : -1;
}

static bool has_bias(const GradNode *op)
{
    return op->is->traits & HAS_BIAS &&
           (op->operand_count == 3 || rank_of(op, 0) == 0 || rank_of(op, 0) == 1);
}

static bool named_like_an_input(const char *name)
{
    static const char *const words[] = {"input", "image", "img", "data"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return text_equal(name, "x") || text_equal(name, "X");
}

/* Whether the leaf that is an operation's first argument is data that was given requires_grad. */
static bool looks_like_input(const GradNode *op, int first, const Leaf *leaf,
                             const TensorShape *input_shape, bool most_are_named)
{
    if (strchr(leaf->name, '.') || strcasestr(leaf->name, "weight") ||
        strcasestr(leaf->name, "bias") || op->kind == KIND_EMBEDDING || leaf->shape.rank < 2)
        return false;
    if (named_like_an_input(leaf->name) || (!*leaf->name && most_are_named))
        return true;
    if (op->kind == KIND_CONVOLUTION)
        return rank_of(op, 1) >= 3 || shape_dim(&leaf->shape, -1) > LARGEST_KERNEL_SIDE;
    if (op_is_product(op))
        return first + 1 < op->operand_count && op->operands[first + 1].transposed;
    bool has_weights = op->kind == KIND_CHANNEL_NORM || op->kind == KIND_FEATURE_NORM ||
                       op->kind == KIND_RECURRENT;
    return shape_equal(&leaf->shape, input_shape) || (has_weights && leaf->shape.rank >= 3);
}

static void find_inputs(Graph *graph, const TensorShape *input_shape)
{
    int named = 0;
    for (int i = 0; i < graph->leaf_count; i++)
        named += *graph->leaves[i].name != '\0';
    for (int i = 0; i < graph->op_count; i++) {
        const GradNode *op = &graph->ops[i];
        int first = has_bias(op);
        bool is_source = first < op->operand_count;
        for (int o = 0; o < op->operand_count; o++)
            is_source &= op->operands[o].op < 0;
        if (!is_source || (op->operands[first].transposed && op_is_product(op)))
            continue;
        Leaf *leaf = &graph->leaves[op->operands[first].leaf];
        /* With show_saved, a weight that is saved may have lost its name. */
        bool nameless_counts = 2 * named > graph->leaf_count && !op->saved_count;
        leaf->is_input |= looks_like_input(op, first, leaf, input_shape, nameless_counts);
    }
}

static void assign_product(const Graph *graph, GradNode *op)
{
    int first = has_bias(op), sides = op->operand_count - first;
    op->bias = first - 1;
    if (sides >= 2) {
        op->data = first;
        op->factor = first + 1;
    } else if (sides == 1) {
        /* Each side is saved for the gradient of the other. */
        bool right = graph_is_weight(graph, op, first) ||
                     (op->saved_count == 1 && !text_ends(op->saved[0].name, "2") &&
                      op->kind == KIND_BATCHED_MATMUL);
        op->data = right ? -1 : first;
        op->factor = right ? first : -1;
    }
    op->of_weights = sides >= 2 && rank_of(op, first) >= 2 && graph_is_weight(graph, op, first) &&
                     graph_is_weight(graph, op, first + 1);
}

/* The data is the first operand that is no weight; the kernel is the first weight but a vector. */
static void assign_by_content(const Graph *graph, GradNode *op)
{
    for (int o = op->operand_count - 1; o >= 0; o--) {
        if (!graph_is_weight(graph, op, o))
            op->data = o;
        else if (rank_of(op, o) == 1)
            op->bias = o;
        else
            op->factor = o;
    }
    /* A kernel that is computed from data, as in a hypernetwork. */
    if (op->kind == KIND_CONVOLUTION && op->factor < 0 && graph_producer(graph, op, 1) &&
        op->data == 0)
        op->factor = 1;
    /* What precedes the kernel is data, even if only a weight was seen to go into it. */
    if (op->kind == KIND_CONVOLUTION && op->factor == 0 && rank_of(op, 1) >= 3)
        op->factor = 1;
}

static bool takes_unseen_data(Kind kind)
{
    return kind == KIND_CONVOLUTION || kind == KIND_EMBEDDING || kind == KIND_CHANNEL_NORM ||
           kind == KIND_FEATURE_NORM || kind == KIND_DENSE || kind == KIND_RECURRENT;
}

static void count_uses(Graph *graph, int index)
{
    const GradNode *op = &graph->ops[index];
    for (int o = 0; o < op->operand_count; o++) {
        GradNode *producer = graph_producer(graph, op, o);
        if (!producer) {
            graph->leaves[op->operands[o].leaf].uses++;
            continue;
        }
        if (!producer->uses++)
            producer->first_user = index;
        producer->selects += op->kind == KIND_SELECT;
        producer->slices += op->kind == KIND_SLICE;
    }
}

void roles_assign(Graph *graph, const TensorShape *input_shape)
{
    find_inputs(graph, input_shape);
    for (int i = 0; i < graph->op_count; i++) {
        GradNode *op = &graph->ops[i];
        op->data = op->factor = op->bias = op->first_user = -1;
        count_uses(graph, i);
        if (op_is_product(op)) {
            assign_product(graph, op);
            continue;
        }
        assign_by_content(graph, op);
        if (op->kind == KIND_UNKNOWN && op->factor >= 0 && rank_of(op, op->factor) == 2)
            op->kind = KIND_DENSE;
        op->of_weights = op->data < 0 && op->operand_count && !takes_unseen_data(op->kind);
    }
}
