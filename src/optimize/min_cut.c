#include "optimize/min_cut.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

/* The layers before the cut are the source, and those after it the sink. */
enum { SOURCE, SINK };

/* An arc and its reverse differ in the last bit of their index. */
typedef struct {
    int to, next;
    double room;
} Arc;

typedef struct {
    Arc *arcs;
    int arc_count, vertex_count;
    int *first, *tried, *level; /* by vertex */
} Network;

static void add_arc(Network *network, int from, int to, double room)
{
    if (from == to || from == SINK || to == SOURCE)
        return;
    APPEND(network->arcs, network->arc_count, (Arc){to, network->first[from], room});
    network->first[from] = network->arc_count - 1;
    APPEND(network->arcs, network->arc_count, (Arc){from, network->first[to], 0});
    network->first[to] = network->arc_count - 1;
}

/* An output passes through a vertex of its own, so that it is paid once for all its consumers; and
 * no consumer can be cut from its producer backwards. */
static void add_output(Network *network, const Model *model, const int *vertices, int layer,
                       double bytes)
{
    const Adjacency *consumers = &model->consumers;
    int own = vertices[layer], output = -1;
    for (int e = consumers->first[layer]; e < consumers->first[layer + 1]; e++) {
        int consumer = vertices[consumers->layers[e]];
        if (consumer == own)
            continue;
        if (output < 0) {
            output = network->vertex_count++;
            add_arc(network, own, output, bytes);
        }
        add_arc(network, output, consumer, INFINITY);
        add_arc(network, consumer, own, INFINITY);
    }
}

/* False if the sink is out of reach. */
static bool find_levels(Network *network)
{
    int *queue = network->tried, end = 0;
    memset(network->level, 0, network->vertex_count * sizeof(int));
    network->level[SOURCE] = 1;
    queue[end++] = SOURCE;
    for (int i = 0; i < end; i++)
        for (int a = network->first[queue[i]]; a >= 0; a = network->arcs[a].next) {
            const Arc *arc = &network->arcs[a];
            if (arc->room > 0 && !network->level[arc->to]) {
                network->level[arc->to] = network->level[queue[i]] + 1;
                queue[end++] = arc->to;
            }
        }
    memcpy(network->tried, network->first, network->vertex_count * sizeof(int));
    return network->level[SINK];
}

static double augment(Network *network, const int *way, int length)
{
    double flow = INFINITY;
    for (int i = 0; i < length; i++)
        flow = MIN(flow, network->arcs[way[i]].room);
    for (int i = 0; i < length; i++) {
        network->arcs[way[i]].room -= flow;
        network->arcs[way[i] ^ 1].room += flow;
    }
    return flow;
}

/* Fills every shortest way to the sink. */
static double block(Network *network)
{
    int *way = NEW(int, network->vertex_count), length = 0;
    double flow = 0;
    while (length || network->tried[SOURCE] >= 0) {
        int at = length ? network->arcs[way[length - 1]].to : SOURCE, a = network->tried[at];
        if (at == SINK) {
            flow += augment(network, way, length);
            length = 0;
        } else if (a < 0) {
            network->level[at] = 0;
            length--;
        } else if (network->arcs[a].room > 0 &&
                   network->level[network->arcs[a].to] == network->level[at] + 1) {
            way[length++] = a;
        } else {
            network->tried[at] = network->arcs[a].next;
        }
    }
    free(way);
    return flow;
}

double min_cut_bytes(const Model *model, unsigned char *sides, const double *bytes)
{
    size_t most = 2 * (size_t)model->layer_count + 2;
    int *vertices = NEW(int, model->layer_count), *lists = NEW(int, 3 * most);
    Network network = {
        .vertex_count = 2, .first = lists, .tried = lists + most, .level = lists + 2 * most};
    memset(network.first, -1, most * sizeof(int));
    for (int layer = 0; layer < model->layer_count; layer++)
        vertices[layer] = sides[layer] == BEFORE_CUT  ? SOURCE
                          : sides[layer] == AFTER_CUT ? SINK
                                                      : network.vertex_count++;
    for (int layer = 0; layer < model->layer_count; layer++)
        if (vertices[layer] != SINK)
            add_output(&network, model, vertices, layer, bytes[layer]);
    add_arc(&network, SOURCE, SINK, 0); /* so that there is one */
    double flow = 0;
    while (find_levels(&network))
        flow += block(&network);
    for (int layer = 0; layer < model->layer_count; layer++)
        if (side_is_open(sides[layer]))
            sides[layer] = network.level[vertices[layer]] ? OPEN_BEFORE : OPEN_AFTER;
    free(network.arcs);
    free(lists);
    free(vertices);
    return flow;
}
