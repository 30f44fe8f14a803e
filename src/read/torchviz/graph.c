#include "read/torchviz/graph.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "read/torchviz/label.h"

#include <math.h>

typedef enum { UNSEEN, OPEN, DONE } Visit;

typedef struct {
    bool is_tensor, is_used;
    int *sources, source_count; /* in the order of the arguments */
    int *saved, saved_count;
    int uses, next_source;
    Visit visit;
    bool next_is_double; /* of the two parts of a weight */
    Operand stands_for;  /* neither an op nor a leaf if it stands for nothing */
} DrawnNode;

typedef struct {
    const DotGraph *dot;
    DrawnNode *nodes;
    Graph *graph;
    Names first_of_name; /* looking an operator up is slow */
} GraphBuilder;

static bool is_accumulator(const DotNode *node)
{
    return text_starts(text_skip_space(node->label), "AccumulateGrad");
}

static bool check_node(const DotNode *node, const TensorShape *shape, Error *error)
{
    if (!*node->label || text_equal(node->label, "\\N"))
        return fail(error, "an edge names the unknown node %.60s", node->id);
    if (!shape->known && text_equal(node->fillcolor, "lightblue"))
        return fail(error, "the label of the parameter %.60s does not end in a shape", node->id);
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0)
            return fail(error, "the shape of %.60s has a negative or enormous size", node->id);
    return true;
}

/* Older versions join a saved tensor to its operation by an ordinary edge. */
static void add_edge(GraphBuilder *builder, const DotEdge *edge)
{
    DrawnNode *from = &builder->nodes[edge->from], *to = &builder->nodes[edge->to];
    const DotNode *dot = builder->dot->nodes;
    bool orange = text_equal(dot[edge->from].fillcolor, "orange");
    if (from->is_tensor && to->is_tensor)
        return;
    if (from->is_tensor && (edge->undirected || (orange && !is_accumulator(&dot[edge->to])))) {
        APPEND(to->saved, to->saved_count, edge->from);
    } else if (to->is_tensor && edge->undirected) {
        APPEND(from->saved, from->saved_count, edge->to);
    } else {
        APPEND(to->sources, to->source_count, edge->from);
        from->is_used = true;
        from->uses += !to->is_tensor;
    }
}

/* A tensor that is saved twice has the name from its last use, so its place says more. */
static void add_saved(const GraphBuilder *builder, const DrawnNode *node, GradNode *op)
{
    Strings keys = label_saved_keys(op->label);
    for (int i = 0; i < node->saved_count; i++) {
        const char *label = builder->dot->nodes[node->saved[i]].label;
        const char *name = keys.count == node->saved_count ? keys.items[i]
                           : node->saved_count == 2        ? op->is->saves[i]
                                                           : NULL;
        APPEND(op->saved, op->saved_count,
               (Saved){name ? text_copy(name) : label_tensor_name(label), label_tensor_shape(label),
                       node->saved[i]});
    }
    strings_free(&keys);
}

/* Cross-attention splits one weight into that of the queries and that of the keys and values. */
static bool splits_projections(const GradNode *view, int uses)
{
    const TensorShape *shape = &view->operands[0].shape;
    return text_starts(view->name, "SplitWithSizes") && uses == 2 &&
           fmod(shape_dim(shape, 0), 3) == 0 &&
           (shape->rank == 1 || shape_dim(shape, 0) == 3 * shape_dim(shape, 1));
}

static Operand folded(const GradNode *view, int uses)
{
    Operand weight = view->operands[0];
    TensorShape *shape = &weight.shape;
    if (view->kind == KIND_TRANSPOSE && shape->rank <= 3) {
        *shape = shape_swapped(*shape, -1, -2);
        weight.transposed = !weight.transposed;
    } else if (view->kind == KIND_SPLIT) {
        int parts = splits_projections(view, uses) ? 3 : uses;
        *shape = shape_with(*shape, 0, ceil(shape_dim(shape, 0) / parts));
    } else if (view->kind == KIND_SELECT || view->kind == KIND_UNBIND) {
        *shape = shape_without(*shape, 0);
    }
    weight.reshaped |= view->kind != KIND_TRANSPOSE && view->kind != KIND_SAME;
    return weight;
}

static void free_op(GradNode *op)
{
    for (int i = 0; i < op->saved_count; i++)
        free(op->saved[i].name);
    free(op->saved);
    free(op->operands);
    free(op->name);
}

static void place_operation(GraphBuilder *builder, DrawnNode *node, const DotNode *dot)
{
    Graph *graph = builder->graph;
    GradNode op = {.id = dot->id,
                   .label = dot->label,
                   .name = label_operator_name(dot->label),
                   .line = dot->line};
    int earlier = names_find(&builder->first_of_name, op.name);
    op.is = earlier >= 0 ? graph->ops[earlier].is : operator_find(op.name);
    op.kind = op.is->kind;
    for (int i = 0; i < node->source_count; i++) {
        DrawnNode *source = &builder->nodes[node->sources[i]];
        Operand *operand = &source->stands_for;
        if (operand->op >= 0 || operand->leaf >= 0)
            APPEND(op.operands, op.operand_count, *operand);
        if (source->next_is_double)
            operand->shape.dims[0] *= 2;
    }
    if (op.is->traits & FOLDS && op.operand_count == 1 && op.operands[0].leaf >= 0 && node->uses) {
        node->stands_for = folded(&op, node->uses);
        node->next_is_double = splits_projections(&op, node->uses);
        free_op(&op);
        return;
    }
    add_saved(builder, node, &op);
    node->stands_for.op = graph->op_count;
    names_add(&builder->first_of_name, op.name, graph->op_count);
    APPEND(graph->ops, graph->op_count, op);
}

static void place_tensor(GraphBuilder *builder, DrawnNode *node, const DotNode *dot)
{
    Graph *graph = builder->graph;
    TensorShape shape = label_tensor_shape(dot->label);
    if (node->source_count) {
        int op = builder->nodes[node->sources[0]].stands_for.op;
        if (op >= 0)
            graph->ops[op].stated = shape;
    } else if (node->is_used) {
        /* A parameter that is drawn again as a saved tensor loses its name. */
        bool named = !text_equal(dot->fillcolor, "orange");
        node->stands_for = (Operand){-1, graph->leaf_count, shape};
        APPEND(graph->leaves, graph->leaf_count,
               (Leaf){dot->id, named ? label_tensor_name(dot->label) : text_copy(""), shape});
    }
}

static void place_node(GraphBuilder *builder, int index)
{
    DrawnNode *node = &builder->nodes[index];
    const DotNode *dot = &builder->dot->nodes[index];
    node->stands_for = (Operand){-1, -1};
    if (node->is_tensor)
        place_tensor(builder, node, dot);
    else if (is_accumulator(dot) && node->source_count)
        node->stands_for = builder->nodes[node->sources[0]].stands_for;
    else if (!is_accumulator(dot) && !text_equal(dot->label, "NoneType"))
        place_operation(builder, node, dot);
}

/* Arguments are computed from left to right, and then the operation. Returns a node that is on a
 * cycle, or -1. */
static int place_from(GraphBuilder *builder, int root, int *stack)
{
    int depth = 0;
    for (stack[depth++] = root; depth;) {
        DrawnNode *node = &builder->nodes[stack[depth - 1]];
        node->visit = OPEN;
        if (node->next_source == node->source_count) {
            node->visit = DONE;
            place_node(builder, stack[--depth]);
            continue;
        }
        int source = node->sources[node->next_source++];
        if (builder->nodes[source].visit == OPEN)
            return source;
        if (builder->nodes[source].visit == UNSEEN)
            stack[depth++] = source;
    }
    return -1;
}

static bool place_nodes(GraphBuilder *builder, const char *file, Error *error)
{
    const DotGraph *dot = builder->dot;
    int *stack = NEW(int, dot->node_count), cycle = -1;
    /* From the outputs; only a cycle leaves anything for the second round. */
    for (int round = 0; round < 2; round++)
        for (int i = 0; cycle < 0 && i < dot->node_count; i++)
            if (builder->nodes[i].visit == UNSEEN && (round || !builder->nodes[i].is_used))
                cycle = place_from(builder, i, stack);
    free(stack);
    return cycle < 0 || fail(error, "%s:%d: the graph has a cycle through node %.60s", file,
                             dot->nodes[cycle].line, dot->nodes[cycle].id);
}

bool graph_build(DotGraph *dot, const char *file, Graph *graph, Error *error)
{
    *graph = (Graph){.node_count = dot->node_count};
    GraphBuilder builder = {dot, NEW(DrawnNode, dot->node_count), graph};
    bool ok = true;
    for (int i = 0; ok && i < dot->node_count; i++) {
        label_tidy(dot->nodes[i].label);
        TensorShape shape = label_tensor_shape(dot->nodes[i].label);
        builder.nodes[i].is_tensor = shape.known;
        ok = check_node(&dot->nodes[i], &shape, error) ||
             fail_at(error, "%s:%d", file, dot->nodes[i].line);
    }
    for (int e = 0; ok && e < dot->edge_count; e++)
        add_edge(&builder, &dot->edges[e]);
    ok = ok && place_nodes(&builder, file, error);
    for (int i = 0; i < dot->node_count; i++) {
        free(builder.nodes[i].sources);
        free(builder.nodes[i].saved);
    }
    free(builder.nodes);
    names_free(&builder.first_of_name);
    return ok;
}

void graph_free(Graph *graph)
{
    for (int i = 0; i < graph->op_count; i++)
        free_op(&graph->ops[i]);
    for (int i = 0; i < graph->leaf_count; i++)
        free(graph->leaves[i].name);
    free(graph->ops);
    free(graph->leaves);
    *graph = (Graph){0};
}

bool op_is_product(const GradNode *op)
{
    return op->kind == KIND_MATMUL || op->kind == KIND_BATCHED_MATMUL;
}

GradNode *graph_producer(const Graph *graph, const GradNode *op, int operand)
{
    int index = operand >= 0 && operand < op->operand_count ? op->operands[operand].op : -1;
    return index >= 0 ? &graph->ops[index] : NULL;
}

bool graph_is_weight(const Graph *graph, const GradNode *op, int operand)
{
    if (operand < 0)
        return false;
    const GradNode *producer = graph_producer(graph, op, operand);
    return producer ? producer->of_weights : !graph->leaves[op->operands[operand].leaf].is_input;
}

TensorShape op_argument(const GradNode *op, const char *name)
{
    for (int i = 0; i < op->saved_count; i++)
        if (text_equal(op->saved[i].name, name))
            return op->saved[i].shape;
    if (text_equal(op->label, op->name))
        return (TensorShape){0};
    TensorShape shape = label_numbers(op->label, label_of("%s_sym_sizes", name).text);
    shape = shape.known ? shape : label_numbers(op->label, label_of("%s_sizes", name).text);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] < 0)
            return (TensorShape){0};
    return shape;
}
