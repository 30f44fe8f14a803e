#include "model/topological_sort.h"

#include "base/alloc.h"
#include "base/text.h"
#include "settings/settings.h"

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int compare_edges(const void *a, const void *b)
{
    const Edge *left = a, *right = b;
    return left->from != right->from ? left->from - right->from : left->to - right->to;
}

static void build_adjacency(const Model *model, Adjacency *adjacency, bool forward)
{
    free(adjacency->first);
    free(adjacency->layers);
    int *first = adjacency->first = NEW(int, model->layer_count + 2);
    adjacency->layers = NEW(int, model->edge_count);
    for (int e = 0; e < model->edge_count; e++)
        first[2 + (forward ? model->edges[e].from : model->edges[e].to)]++;
    for (int i = 2; i < model->layer_count + 2; i++)
        first[i] += first[i - 1];
    for (int e = 0; e < model->edge_count; e++) {
        Edge edge = model->edges[e];
        adjacency->layers[first[1 + (forward ? edge.from : edge.to)]++] =
            forward ? edge.to : edge.from;
    }
}

static void index_edges(Model *model)
{
    if (model->edge_count)
        qsort(model->edges, model->edge_count, sizeof(Edge), compare_edges);
    int distinct = 0;
    for (int e = 0; e < model->edge_count; e++)
        if (!distinct || compare_edges(&model->edges[distinct - 1], &model->edges[e]) != 0)
            model->edges[distinct++] = model->edges[e];
    model->edge_count = distinct;
    build_adjacency(model, &model->consumers, true);
    build_adjacency(model, &model->producers, false);
}

static bool fail_at_layer(const char *file, const Layer *layer, Error *error)
{
    return layer->line ? fail_at(error, "%s:%d", file, layer->line) : fail_at(error, "%s", file);
}

static bool index_ids(Model *model, const char *file, Error *error)
{
    names_free(&model->ids);
    for (int i = 0; i < model->layer_count; i++)
        if (names_add(&model->ids, model->layers[i].id, i) != i) {
            error_set(error, STATUS_BAD_INPUT, "'%.80s' is repeated: ids must be unique",
                      model->layers[i].id);
            return fail_at_layer(file, &model->layers[i], error);
        }
    return true;
}

static bool fail_cycle(const Model *model, const int *cycle, int length, const char *file,
                       Error *error)
{
    enum { SHOWN = 6 };
    Buffer path = {0};
    for (int i = 0; i < MIN(length, SHOWN); i++) /* each is a producer of the one before it */
        buffer_printf(&path, "%.60s -> ", model->layers[cycle[(length - i) % length]].id);
    error_set(error, STATUS_BAD_INPUT, "the graph has a cycle: %s%s%.60s", buffer_text(&path),
              length > SHOWN ? "... -> " : "", model->layers[cycle[0]].id);
    buffer_free(&path);
    return fail_at_layer(file, &model->layers[cycle[0]], error);
}

/* Goes through the layers in order, placing each one's unplaced producers just before it. */
static bool place_layers(const Model *model, int *place, const char *file, Error *error)
{
    enum { UNSEEN = -1, OPEN = -2 };
    int *stack = NEW(int, model->layer_count);
    int *next = COPY(model->producers.first, model->layer_count);
    int placed = 0, depth = 0;
    bool ok = true;
    for (int i = 0; i < model->layer_count; i++)
        place[i] = UNSEEN;
    for (int root = 0; ok && root < model->layer_count; root++) {
        if (place[root] == UNSEEN)
            stack[depth++] = root;
        while (ok && depth) {
            int layer = stack[depth - 1];
            place[layer] = OPEN;
            if (next[layer] == model->producers.first[layer + 1]) {
                place[layer] = placed++;
                depth--;
                continue;
            }
            int producer = model->producers.layers[next[layer]++];
            if (place[producer] == UNSEEN) {
                stack[depth++] = producer;
            } else if (place[producer] == OPEN) {
                int start = depth - 1;
                while (stack[start] != producer)
                    start--;
                ok = fail_cycle(model, stack + start, depth - start, file, error);
            }
        }
    }
    free(stack);
    free(next);
    return ok;
}

static void renumber_set(int *layers, int *count, const int *place)
{
    for (int i = 0; i < *count; i++)
        layers[i] = place[layers[i]];
    if (*count)
        qsort(layers, *count, sizeof *layers, compare_ints);
    int distinct = 0;
    for (int i = 0; i < *count; i++)
        if (!distinct || layers[distinct - 1] != layers[i])
            layers[distinct++] = layers[i];
    *count = distinct;
}

static void renumber(Model *model, const int *place)
{
    for (int i = 0; i < model->tie_count; i++)
        renumber_set(model->ties[i].layers, &model->ties[i].layer_count, place);
    for (int i = 0; i < model->input_count; i++)
        renumber_set(model->inputs[i].layers, &model->inputs[i].layer_count, place);
    bool moved = false;
    for (int i = 0; i < model->layer_count; i++)
        moved |= place[i] != i;
    if (!moved)
        return;
    Layer *before = COPY(model->layers, model->layer_count);
    for (int i = 0; i < model->layer_count; i++)
        model->layers[place[i]] = before[i];
    free(before);
    for (int e = 0; e < model->edge_count; e++)
        model->edges[e] = (Edge){place[model->edges[e].from], place[model->edges[e].to]};
    index_edges(model);
    index_ids(model, "", NULL);
}

static void sum_ties(Model *model)
{
    for (int i = 0; i < model->layer_count; i++)
        model->layers[i].tied_bytes = 0;
    for (int t = 0; t < model->tie_count; t++)
        for (int i = 0; i < model->ties[t].layer_count; i++)
            model->layers[model->ties[t].layers[i]].tied_bytes += model->ties[t].bytes;
}

bool model_finish(Model *model, const char *file, Error *error)
{
    if (!model->layer_count)
        return fail(error, "%s: there are no layers", file);
    if (model->layer_count > MAX_LAYERS)
        return fail(error, "%s: more than %d layers", file, MAX_LAYERS);
    if (!index_ids(model, file, error))
        return false;
    index_edges(model);
    int *place = NEW(int, model->layer_count);
    bool ok = place_layers(model, place, file, error);
    if (ok) {
        renumber(model, place);
        sum_ties(model);
    }
    free(place);
    return ok;
}
