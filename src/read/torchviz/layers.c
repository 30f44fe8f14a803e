#include "read/torchviz/layers.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/torchviz/costs.h"

#include <string.h>

typedef struct {
    int *layers, count;
} Users;

static const Leaf *parameter_of(const Graph *graph, const GradNode *op, int operand)
{
    int leaf = op->operands[operand].leaf;
    return leaf >= 0 && !graph->leaves[leaf].is_input ? &graph->leaves[leaf] : NULL;
}

/* The largest, and of equals the first; or NULL. */
static const Leaf *main_parameter(const Graph *graph, const GradNode *op)
{
    const Leaf *best = NULL;
    for (int o = 0; o < op->operand_count; o++) {
        const Leaf *leaf = parameter_of(graph, op, o);
        if (leaf && (!best || leaf->shape.rank > best->shape.rank ||
                     shape_elements(&leaf->shape) > shape_elements(&best->shape)))
            best = leaf;
    }
    return best;
}

/* "fc" for fc.weight, if the operation is all of that module; else NULL. */
static char *module_of(const GradNode *op, const Leaf *parameter)
{
    static const char suffix[] = ".weight";
    bool is_a_step = op->of_weights || op->kind == KIND_ADD || op->kind == KIND_BROADCAST;
    if (is_a_step || !text_ends(parameter->name, suffix))
        return NULL;
    return text_slice(parameter->name, strlen(parameter->name) - strlen(suffix));
}

/* A weight that is shared has the name that it got where it was first used. */
static void name_layer(Layer *layer, const GradNode *op, const Leaf *parameter, bool is_first_user)
{
    char *title = operator_title(op->name), *module = parameter ? module_of(op, parameter) : NULL;
    Buffer name = {0};
    if (parameter && *parameter->name) {
        buffer_puts(&name, module ? module : parameter->name);
        if (!is_first_user)
            buffer_printf(&name, " (%s)", title);
    } else {
        buffer_puts(&name, *title ? title : op->id);
        buffer_puts(&name, parameter && parameter->shape.rank ? " " : "");
        shape_write(&name, parameter ? &parameter->shape : &SCALAR, "x");
    }
    free(layer->name);
    layer->name = buffer_take(&name);
    layer->path = is_first_user && module && *module ? text_copy(module) : NULL;
    free(module);
    free(title);
}

static void add_shape(Buffer *list, TensorShape shape)
{
    buffer_puts(list, list->length ? ", [" : "[[");
    shape_write(list, &shape, ", ");
    buffer_putc(list, ']');
}

static TensorShape shape_of(const Inference *inference, const GradNode *op, int operand)
{
    return operand >= 0 ? inference_operand(inference, op, operand).shape : (TensorShape){0};
}

static void add_product_shapes(Buffer *list, const Inference *inference, const GradNode *op)
{
    TensorShape left = op->second.known ? op->in.shape : (TensorShape){0};
    if (op->kind == KIND_MATMUL && left.rank > 2) {
        TensorShape rows = shape_without(left, -1);
        left = SHAPE(shape_elements(&rows), shape_dim(&left, -1));
    }
    if (op->is->traits & HAS_BIAS)
        add_shape(list, shape_of(inference, op, op->bias));
    add_shape(list, left);
    add_shape(list, op->second);
}

/* In the order of ATen's arguments, as the profiler writes them. */
static char *operand_shapes(const Inference *inference, const GradNode *op)
{
    Buffer list = {0};
    if (op_is_product(op)) {
        add_product_shapes(&list, inference, op);
    } else if (op->kind == KIND_CONVOLUTION) {
        add_shape(&list, op->in.shape);
        add_shape(&list, op->second);
        add_shape(&list, shape_of(inference, op, op->bias));
    } else if (op->kind == KIND_EMBEDDING) {
        add_shape(&list, op->second);
        add_shape(&list, op->in.shape);
    } else {
        if (!op->operand_count || (op->data < 0 && !op->of_weights))
            add_shape(&list, op->in.shape);
        for (int o = 0; o < op->operand_count; o++)
            add_shape(&list, o == op->data ? op->in.shape : shape_of(inference, op, o));
    }
    buffer_putc(&list, ']');
    return buffer_take(&list);
}

static void add_layer(const Inference *inference, const GradNode *op, Users *users, Model *model)
{
    const Graph *graph = inference->graph;
    int index = model->layer_count;
    Layer *layer = model_add_layer(model, op->id, "");
    layer->op = text_copy(op->name);
    layer->shapes = operand_shapes(inference, op);
    layer->line = op->line;
    layer->parameter_bytes = 0;
    for (int o = 0; o < op->operand_count; o++) {
        if (op->operands[o].op >= 0) {
            model_add_edge(model, op->operands[o].op, index);
            continue;
        }
        Users *of_leaf = &users[op->operands[o].leaf];
        if (of_leaf->count && of_leaf->layers[of_leaf->count - 1] == index)
            continue;
        APPEND(of_leaf->layers, of_leaf->count, index);
        const Leaf *parameter = parameter_of(graph, op, o);
        layer->parameter_bytes += parameter ? ELEMENT_BYTES * shape_elements(&parameter->shape) : 0;
    }
    const Leaf *parameter = main_parameter(graph, op);
    name_layer(layer, op, parameter, parameter && users[parameter - graph->leaves].count == 1);
}

/* Takes over the users. */
static void add_leaf(const Leaf *leaf, Users users, Model *model)
{
    const char *name = *leaf->name ? leaf->name : leaf->id;
    double elements = shape_elements(&leaf->shape);
    if (leaf->is_input) {
        Input *input = model_add_input(model, leaf->id, name);
        input->bytes = ELEMENT_BYTES * elements;
        input->layers = users.layers;
        input->layer_count = users.count;
        return;
    }
    model->parameters += users.count ? elements : 0;
    if (users.count < 2) {
        free(users.layers);
        return;
    }
    Tie *tie = model_add_tie(model, name, ELEMENT_BYTES * elements);
    tie->layers = users.layers;
    tie->layer_count = users.count;
}

void layers_add(const Inference *inference, Model *model)
{
    const Graph *graph = inference->graph;
    Users *users = NEW(Users, graph->leaf_count);
    model->parameters = 0;
    model->element_bytes = ELEMENT_BYTES;
    for (int i = 0; i < graph->op_count; i++)
        add_layer(inference, &graph->ops[i], users, model);
    for (int i = 0; i < graph->leaf_count; i++)
        add_leaf(&graph->leaves[i], users[i], model);
    free(users);
    costs_fill(inference, model->layers);
}
