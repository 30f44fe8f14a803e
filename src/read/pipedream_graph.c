#include "read/pipedream_graph.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "model/topological_sort.h"
#include "read/stages.h"

#include <string.h>

const char *const pipedream_keys[] = {PIPEDREAM_FIRST_KEY, "backward_compute_time",
                                      "activation_size", "parameter_size"};

static const char *skip(const char *at, const char *characters)
{
    return at + strspn(at, characters);
}

static bool take_key(const char **at, const char *key)
{
    if (!text_starts(*at, key))
        return false;
    const char *equals = skip(*at + strlen(key), " \t");
    if (*equals == '=')
        *at = skip(equals + 1, " \t");
    return *equals == '=';
}

static bool take_number(const char **at, double *value, Error *error)
{
    size_t length = strcspn(*at, " \t\n,;]");
    char *text = text_slice(*at, length);
    bool ok = length ? parse_number(text, value, error)
                     : fail(error, "the value is missing; is the file truncated?");
    free(text);
    *at += length;
    return ok;
}

/* A number, or [a; b], which is a sum. */
static bool take_value(const char **at, double *value, Error *error)
{
    if (**at != '[')
        return take_number(at, value, error);
    *value = 0;
    for (*at = skip(*at + 1, " \t"); **at != ']'; *at = skip(*at, " \t;,")) {
        double part;
        if (!take_number(at, &part, error))
            return false;
        *value += part;
    }
    ++*at;
    return true;
}

bool pipedream_parse_figures(const char **at, PipedreamNode *node, Error *error)
{
    double *values[] = {&node->forward_ms, &node->backward_ms, &node->activation_bytes,
                        &node->parameter_bytes};
    for (int i = 0; i < PIPEDREAM_FIGURES; i++) {
        *at = skip(*at, ", \t\n");
        if (!take_key(at, pipedream_keys[i]))
            return fail(error, "%.60s has no %s; is the file truncated?", node->id,
                        pipedream_keys[i]);
        if (!take_value(at, values[i], error))
            return fail_at(error, "%s of %.60s", pipedream_keys[i], node->id);
    }
    const char *more = skip(*at, " \t,-");
    node->stage = -1;
    if (!take_key(&more, "stage_id"))
        return true;
    size_t length = strcspn(more, " \t\n]");
    char *text = text_slice(more, length);
    bool ok = parse_count(text, 0, MAX_LAYERS, &node->stage, error) ||
              fail_at(error, "stage_id of %.60s", node->id);
    free(text);
    *at = more + length;
    return ok;
}

/* Node numbers are execution order. Ids of another form keep the file's order. */
static int compare_execution(const void *a, const void *b)
{
    const PipedreamNode *left = *(PipedreamNode *const *)a, *right = *(PipedreamNode *const *)b;
    return strverscmp(left->id, right->id);
}

static bool is_numbered(const char *id, const char *like)
{
    size_t stem = strcspn(like, "0123456789");
    return strncmp(id, like, stem) == 0 && id[stem] && !*skip(id + stem, "0123456789");
}

static const PipedreamNode **execution_order(const PipedreamGraph *graph)
{
    const PipedreamNode **order = NEW(const PipedreamNode *, graph->node_count);
    bool numbered = true;
    for (int i = 0; i < graph->node_count; i++) {
        order[i] = &graph->nodes[i];
        numbered &= is_numbered(graph->nodes[i].id, graph->nodes[0].id);
    }
    if (numbered)
        qsort(order, graph->node_count, sizeof *order, compare_execution);
    return order;
}

static void add_layer(Model *model, const PipedreamNode *node)
{
    Layer *layer = model_add_layer(model, node->id, node->description);
    layer->forward.ms = node->forward_ms;
    layer->backward.ms = node->backward_ms;
    layer->output_bytes = node->activation_bytes;
    layer->parameter_bytes = node->parameter_bytes;
    layer->saved_bytes = op_makes_no_tensor(node->description) ? 0 : node->activation_bytes;
    layer->stage = node->stage;
    layer->line = node->line;
}

/* PipeDream generates code from the order of a node's edges, so an export must give it back. */
static void keep_operands(const PipedreamGraph *graph, const int *layer_of, Model *model)
{
    Strings *operands = NEW(Strings, graph->node_count);
    for (int e = 0; e < graph->edge_count; e++)
        strings_add(&operands[graph->edges[e].to], "%s", graph->nodes[graph->edges[e].from].id);
    for (int n = 0; n < graph->node_count; n++) {
        if (operands[n].count > 1)
            model->layers[layer_of[n]].operands = strings_join(&operands[n], " ");
        strings_free(&operands[n]);
    }
    free(operands);
}

static void add_graph(const PipedreamGraph *graph, Model *model)
{
    bool *fed = NEW(bool, graph->node_count), *loads = NEW(bool, graph->node_count);
    int *index = NEW(int, graph->node_count); /* among the layers, or among the inputs */
    for (int e = 0; e < graph->edge_count; e++)
        fed[graph->edges[e].to] = true;
    const PipedreamNode **order = execution_order(graph);
    for (int i = 0; i < graph->node_count; i++) {
        const PipedreamNode *node = order[i];
        int n = (int)(node - graph->nodes);
        loads[n] = !fed[n] && text_starts(node->description, "Input");
        index[n] = loads[n] ? model->input_count : model->layer_count;
        if (!loads[n]) {
            add_layer(model, node);
            continue;
        }
        Input *input = model_add_input(model, node->id, node->description);
        input->load_ms = node->forward_ms;
        input->bytes = node->activation_bytes;
    }
    for (int e = 0; e < graph->edge_count; e++) {
        int from = index[graph->edges[e].from], to = index[graph->edges[e].to];
        if (loads[graph->edges[e].from])
            APPEND(model->inputs[from].layers, model->inputs[from].layer_count, to);
        else
            model_add_edge(model, from, to);
    }
    keep_operands(graph, index, model);
    free(fed);
    free(loads);
    free(index);
    free(order);
}

bool pipedream_build(const PipedreamGraph *graph, Reading *reading, Error *error)
{
    add_graph(graph, reading->model);
    return model_finish(reading->model, reading->name, error) &&
           reading_take_stages(reading, "stage_id", error);
}

void pipedream_graph_free(PipedreamGraph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        free(graph->nodes[i].id);
        free(graph->nodes[i].description);
    }
    free(graph->nodes);
    free(graph->edges);
}
