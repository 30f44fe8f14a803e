#include "optimize/lattice_graph.h"

#include "base/alloc.h"
#include "base/scramble.h"

#include <math.h>
#include <string.h>

/* What is needed of a node only while the lattice is built. */
typedef struct {
    uint64_t key;
    int parent, added; /* it is that node and that position */
    int lowest;        /* the first position that it lacks */
    Crossing crossing; /* of its cut */
    int parted;        /* forbidden cuts that it makes */
} Derivation;

typedef struct {
    Lattice *lattice;
    const Model *model;
    int window;
    Derivation *derivations;
    int *table; /* of nodes, by key; those before `level_first` count as empty */
    size_t table_size;
    int level_first;  /* the first node of the level that is being listed */
    int *segment_end; /* by position: the next pin */
} Builder;

static int degree(const Adjacency *edges, int layer)
{
    return edges->first[layer + 1] - edges->first[layer];
}

static bool costs_nothing(const Setup *setup, int layer)
{
    const Load *load = setup_least_load(setup, layer);
    return load_ms(load) + load->parameter_bytes + load->saved_bytes + load->replayed_bytes +
               load->workspace_bytes ==
           0;
}

static bool is_idle_source(const Setup *setup, int layer)
{
    return !degree(&setup->model->producers, layer) && degree(&setup->model->consumers, layer) &&
           costs_nothing(setup, layer) && !(setup->sizes[layer].output_bytes > 0);
}

/* A dead end of one producer, such as an unused part of a tuple, or a source of nothing. Each would
 * double the number of cuts, and no plan is the worse for keeping it with its neighbour. */
static bool is_idle(const Setup *setup, int layer)
{
    const Model *model = setup->model;
    if (degree(&model->producers, layer) != 1)
        return is_idle_source(setup, layer);
    return !degree(&model->consumers, layer) && costs_nothing(setup, layer) &&
           !is_idle_source(setup, model->producers.layers[model->producers.first[layer]]);
}

static void choose_layers(Builder *builder, const int *order, bool lean)
{
    Lattice *lattice = builder->lattice;
    const Problem *problem = lattice->problem;
    int all = builder->model->layer_count;
    lean &= !problem->pin_count && !problem->has_forbidden && !builder->model->tie_count &&
            problem->setup.variants.count == 1;
    lattice->order = NEW(int, all);
    lattice->positions = NEW(int, all);
    for (int i = 0; i < all; i++) {
        bool idle = lean && is_idle(&problem->setup, order[i]);
        lattice->positions[order[i]] = idle ? -1 : lattice->count;
        if (!idle)
            lattice->order[lattice->count++] = order[i];
    }
    builder->segment_end = NEW(int, lattice->count + 1);
    for (int i = lattice->count, end = i; i >= 0; i--) {
        builder->segment_end[i] = end;
        if (i && i < lattice->count &&
            problem->segments[lattice->order[i]] != problem->segments[lattice->order[i - 1]])
            end = i;
    }
}

/* Whether the node holds all of a layer's neighbours that are in play. */
static bool holds_all(const Lattice *lattice, int node, const Adjacency *edges, int layer)
{
    for (int e = edges->first[layer + 1] - 1; e >= edges->first[layer]; e--)
        if (!lattice_holds(lattice, node, lattice->positions[edges->layers[e]]))
            return false;
    return true;
}

static void count_output(const Builder *builder, int node, int layer, int sign)
{
    Crossing *crossing = &builder->derivations[node].crossing;
    Traffic *cut = &builder->lattice->nodes[node].cut;
    crossing_add(crossing, cut, setup_output(&builder->lattice->problem->setup, layer), sign);
    crossing_settle(*crossing, cut);
}

static void count_parted(const Builder *builder, int node, int layer)
{
    const Lattice *lattice = builder->lattice;
    const Model *model = builder->model;
    const bool *forbidden = lattice->problem->base.forbidden;
    int *parted = &builder->derivations[node].parted, partner = plan_partner(model, layer);
    if (forbidden[layer] && partner >= 0)
        *parted += lattice_holds(lattice, node, lattice->positions[partner]) ? -1 : 1;
    for (int e = model->producers.first[layer]; e < model->producers.first[layer + 1]; e++) {
        int producer = model->producers.layers[e];
        *parted -= forbidden[producer] && plan_partner(model, producer) == layer;
    }
    if (layer && forbidden[layer - 1] && !degree(&model->consumers, layer - 1))
        *parted += lattice_holds(lattice, node, lattice->positions[layer - 1]) ? -1 : 1;
}

/* Turns a copy of its parent into the node with that position added. */
static void settle_node(const Builder *builder, int node, int position)
{
    const Lattice *lattice = builder->lattice;
    const Model *model = builder->model;
    Node *own = &lattice->nodes[node];
    Derivation *derivation = &builder->derivations[node];
    int layer = lattice->order[position];
    own->level++;
    const Variants *variants = &lattice->problem->setup.variants;
    for (int v = 0; v < variants->count; v++) {
        Load *load = lattice_node_load(lattice, v, node);
        *load = *lattice_node_load(lattice, v, derivation->parent);
        load_add(load, &variants->items[v].costs[layer].load);
    }
    if (!holds_all(lattice, node, &model->consumers, layer))
        count_output(builder, node, layer, 1);
    for (int e = model->producers.first[layer]; e < model->producers.first[layer + 1]; e++)
        if (holds_all(lattice, node, &model->consumers, model->producers.layers[e]))
            count_output(builder, node, model->producers.layers[e], -1);
    if (lattice->problem->has_forbidden)
        count_parted(builder, node, layer);
    while (derivation->lowest < lattice->count && lattice_holds(lattice, node, derivation->lowest))
        derivation->lowest++;
    own->can_cut = !derivation->parted;
    own->must_cut = builder->segment_end[position] == derivation->lowest;
}

static int *find_slot(const Builder *builder, uint64_t key, int base, const uint64_t *bits)
{
    const Lattice *lattice = builder->lattice;
    for (size_t i = key;; i++) {
        int *slot = &builder->table[i & (builder->table_size - 1)], node = *slot;
        if (node < builder->level_first ||
            (builder->derivations[node].key == key && lattice->nodes[node].base == base &&
             memcmp(lattice->bits + (size_t)node * lattice->words, bits,
                    lattice->words * sizeof *bits) == 0))
            return slot;
    }
}

static void enlarge_table(Builder *builder)
{
    const Lattice *lattice = builder->lattice;
    free(builder->table);
    builder->table_size *= 4;
    builder->table = NEW(int, builder->table_size);
    for (int node = builder->level_first; node < lattice->node_count; node++)
        *find_slot(builder, builder->derivations[node].key, lattice->nodes[node].base,
                   lattice->bits + (size_t)node * lattice->words) = node;
}

/* The node that has this position as well. There is room for it. */
static int grow(Builder *builder, int parent, int position)
{
    Lattice *lattice = builder->lattice;
    int words = lattice->words, node = lattice->node_count, base = lattice->nodes[parent].base;
    uint64_t *bits = lattice->bits + (size_t)node * words;
    memcpy(bits, lattice->bits + (size_t)parent * words, words * sizeof *bits);
    bits[(position - base) / 64] |= (uint64_t)1 << (position - base) % 64;
    for (; bits[0] == UINT64_MAX; base += 64) {
        memmove(bits, bits + 1, (words - 1) * sizeof *bits);
        bits[words - 1] = 0;
    }
    uint64_t key = builder->derivations[parent].key ^ scramble(position);
    if (4 * (size_t)(node - builder->level_first) >= builder->table_size)
        enlarge_table(builder);
    int *slot = find_slot(builder, key, base, bits);
    if (*slot >= builder->level_first)
        return *slot;
    *slot = lattice->node_count++;
    lattice->nodes[node] = lattice->nodes[parent];
    lattice->nodes[node].base = base;
    Derivation *derivation = &builder->derivations[node];
    *derivation = builder->derivations[parent];
    derivation->key = key;
    derivation->parent = parent;
    derivation->added = position;
    settle_node(builder, node, position);
    return node;
}

static int limit_of(const Builder *builder, int node)
{
    int lowest = builder->derivations[node].lowest;
    return MIN(lowest + builder->window, builder->segment_end[lowest]);
}

static void add_step(Lattice *lattice, int position)
{
    APPEND(lattice->steps, lattice->step_count, (Step){.node = -1, .first = position});
}

/* The layers that a node can take are its parent's, the consumers that its last layer has freed,
 * and those that the window has moved over. */
static void list_steps(Builder *builder, int node)
{
    Lattice *lattice = builder->lattice;
    const Model *model = builder->model;
    const Derivation *derivation = &builder->derivations[node];
    int seen = node ? limit_of(builder, derivation->parent) : 0;
    lattice->nodes[node].first_step = lattice->step_count;
    if (node) {
        const Node *parent = &lattice->nodes[derivation->parent];
        int layer = lattice->order[derivation->added];
        for (int s = parent[0].first_step; s < parent[1].first_step; s++)
            if (lattice->steps[s].first != derivation->added)
                add_step(lattice, lattice->steps[s].first);
        for (int e = model->consumers.first[layer]; e < model->consumers.first[layer + 1]; e++) {
            int consumer = model->consumers.layers[e], position = lattice->positions[consumer];
            if (position < 0 || !holds_all(lattice, node, &model->producers, consumer))
                continue;
            if (position < seen)
                add_step(lattice, position);
            lattice->complete &= position < derivation->lowest + builder->window;
        }
    }
    for (int position = seen; position < limit_of(builder, node); position++)
        if (holds_all(lattice, node, &model->producers, lattice->order[position]))
            add_step(lattice, position);
}

static bool list_nodes(Builder *builder, Problem *problem, int most)
{
    Lattice *lattice = builder->lattice;
    lattice->node_count = 1;
    lattice->complete = true;
    for (int position = builder->window; position < lattice->count; position++)
        lattice->complete &=
            !holds_all(lattice, 0, &builder->model->producers, lattice->order[position]);
    for (int node = 0; node < lattice->node_count; node++) {
        if (node == builder->level_first || !node)
            builder->level_first = lattice->node_count;
        list_steps(builder, node);
        for (int s = lattice->nodes[node].first_step; s < lattice->step_count; s++) {
            if (lattice->node_count == most || problem_spend(problem, 2))
                return false;
            lattice->steps[s].node = grow(builder, node, lattice->steps[s].first);
        }
    }
    lattice->nodes[lattice->node_count].first_step = lattice->step_count;
    return true;
}

/* As many as can be searched in the time allowed, and as fit in some hundreds of MB. */
static int most_nodes(const Problem *problem, int words, double share)
{
    double most = CLAMP(share * problem->request->time_limit_s * 150000, 20000, 1000000);
    return (int)fmin(most + 4.0 * problem->base.layer_count,
                     2e7 / (words + problem->setup.variants.least * sizeof(Load) / 8.0));
}

/* Only the first item is cleared: pages that are never touched cost nothing. */
static void *room_for(size_t count, size_t size)
{
    return memset(alloc_resize(NULL, count * size, 1), 0, size);
}

bool lattice_of_graph(Lattice *lattice, Problem *problem, const int *order, int window, Reach reach)
{
    *lattice = (Lattice){problem};
    Builder builder = {lattice, problem->setup.model, window, .table_size = 256};
    choose_layers(&builder, order, reach.lean);
    lattice->words = MIN(window, lattice->count) / 64 + 2;
    int most = most_nodes(problem, lattice->words, reach.share);
    builder.table = NEW(int, builder.table_size);
    builder.derivations = room_for(most, sizeof(Derivation));
    lattice->nodes = room_for(most + 1, sizeof(Node));
    lattice->loads = room_for(most, problem->setup.variants.least * sizeof(Load));
    lattice->bits = room_for(most, lattice->words * sizeof(uint64_t));
    bool ok = list_nodes(&builder, problem, most);
    free(builder.table);
    free(builder.derivations);
    free(builder.segment_end);
    if (!ok)
        lattice_free(lattice);
    return ok;
}

bool lattice_of_all(Lattice *lattice, Problem *problem, Reach reach)
{
    if (problem->is_chain) {
        lattice_of_order(lattice, problem, problem->base.order, MAX_LAYERS + 1);
        return true;
    }
    /* A narrow window keeps the sets of a very long model small. */
    for (int window = 2000;; window *= 8) {
        bool narrow = window == 2000 && problem->base.layer_count > window;
        if (!lattice_of_graph(lattice, problem, problem->base.order, narrow ? 63 : window, reach))
            return false;
        if (lattice->complete)
            return true;
        lattice_free(lattice);
    }
}
