#include "optimize/slabs.h"

#include "base/alloc.h"

#include <math.h>

enum { MOST_SLABS = 2048, SLABS_PER_NODE = 4 };
/* Pairs of stages to try: for one period, and beyond which memory is left out. */
static const double MOST_PAIRS = 2e7, MOST_PAIRS_IN_TURN = 2e6;
static const double ROUNDING = TOLERANCE / 16;

/* The stages from the first on, with a given total of replicas. */
typedef struct {
    Problem *problem;
    const Setup *setup;
    const Packing *packing;
    const Slabs *slabs;
    int slots;
    bool counts_memory;
    int *starts; /* by replicas before it, then by choice: a stage's last first slab, or -1 */
} Advance;

/* Elsewhere a stage's cost depends on its number, or does not grow with each figure of its load. */
static bool can_bound(const Problem *problem)
{
    const Setup *setup = &problem->setup;
    return problem->replicas.count <= 1 && setup->hardware.rank_count == 1 &&
           !setup->hardware.cut_count && !setup->model->tie_count && !(setup->traits & HAS_EXPERTS);
}

static double count_pairs(int slots, Counts choices)
{
    return (double)slots * choices.count * choices.count;
}

static void add_node(Slab *slab, bool is_first, const Node *node)
{
    /* Only the sum of the passes matters, and it is alike throughout a slab. */
    Load load = node->load;
    load.forward_ms = load_ms(&load);
    load.backward_ms = load.weight_ms = 0;
    if (is_first)
        *slab = (Slab){.least = load, .most = load, .cut = node->cut};
    load_lower(&slab->least, &load);
    load_raise(&slab->most, &load);
    slab->cut.bytes = MIN(slab->cut.bytes, node->cut.bytes);
}

Slabs slabs_of(const Lattice *lattice, int slots, Counts choices)
{
    double total_ms = load_ms(&lattice->nodes[lattice->node_count - 1].load);
    if (count_pairs(slots, choices) > MOST_PAIRS || choices.count > lattice->node_count ||
        !(total_ms > 0) || !can_bound(lattice->problem))
        return (Slabs){0};
    int count = MIN(MOST_SLABS, SLABS_PER_NODE * lattice->node_count);
    int *slab_of = NEW(int, count); /* by share of the time; shares without nodes have none */
    for (int node = 0; node < lattice->node_count; node++)
        slab_of[band_at(load_ms(&lattice->nodes[node].load), total_ms, count)] = 1;
    Slabs slabs = {0};
    for (int share = 0; share < count; share++)
        slab_of[share] = slab_of[share] ? slabs.count++ : -1;
    slabs.items = NEW(Slab, slabs.count);
    bool *used = NEW(bool, slabs.count);
    for (const Node *node = lattice->nodes; node < lattice->nodes + lattice->node_count; node++) {
        int s = slab_of[band_at(load_ms(&node->load), total_ms, count)];
        add_node(&slabs.items[s], !used[s], node);
        used[s] = true;
    }
    for (int s = 1, back = slabs.count - 2; back >= 0; s++, back--) {
        load_raise(&slabs.items[s].most, &slabs.items[s - 1].most);
        load_lower(&slabs.items[back].least, &slabs.items[back + 1].least);
    }
    free(slab_of);
    free(used);
    return slabs;
}

static bool can_span(const Advance *advance, const Placement *placement, int in_flight, int first,
                     int last)
{
    const Packing *packing = advance->packing;
    const Slab *slabs = advance->slabs->items;
    Load before = slabs[first].most;
    load_lower(&before, &slabs[last].least);
    Load load = load_between(&before, &slabs[last].least);
    return stage_period_ms(advance->setup, placement, &load, 0, 1) <=
               packing->period_ms * (1 + ROUNDING) &&
           (!advance->counts_memory ||
            memory_of_stage(advance->setup, &load, 0, 0, in_flight, placement->replicas, 0).total <=
                (placement->budget_bytes + packing->slack_bytes) * (1 + ROUNDING));
}

/* The last slab in which a stage can end. */
static int find_end(Advance *advance, const Placement *placement, int before, int first)
{
    int in_flight = stage_in_flight(placement->replicas, advance->slots - before);
    int low = first, high = advance->slabs->count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (can_span(advance, placement, in_flight, first, middle))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Lets each stage that can follow this one start as late as their boundary allows. */
static void start_next(Advance *advance, const Placement *placement, int before, int end)
{
    const Setup *setup = advance->setup;
    const Packing *packing = advance->packing;
    Counts choices = packing->choices;
    int used = before + placement->replicas, *starts = &advance->starts[used * choices.count];
    for (int c = 0; c < choices.count && used + choices.items[c] <= advance->slots; c++) {
        if (end <= starts[c])
            continue;
        RankGpus to = {
            0, {(int)mesh_gpus(setup->mesh, used), (int)mesh_gpus(setup->mesh, choices.items[c])}};
        Link link = hardware_cut_link(&setup->hardware, 1, placement_gpus(placement), to);
        int start = end;
        while (start > starts[c] &&
               boundary_period_ms(stage_transfer(setup, link, advance->slabs->items[start].cut),
                                  placement->replicas, choices.items[c]) > packing->period_ms)
            start--;
        starts[c] = start;
        problem_spend(advance->problem, 1 + (end - start) / 4);
    }
}

/* False if time runs out. */
static bool raise_bounds(Advance *advance, double *most_ms)
{
    const Setup *setup = advance->setup;
    const Slab *slabs = advance->slabs->items;
    Counts choices = advance->packing->choices;
    for (int i = 0; i < (advance->slots + 1) * choices.count; i++)
        advance->starts[i] = i < choices.count ? 0 : -1;
    for (int before = 0; before < advance->slots; before++)
        for (int c = 0; c < choices.count && before + choices.items[c] <= advance->slots; c++) {
            int first = advance->starts[before * choices.count + c];
            int after = advance->slots - before;
            if (first < 0)
                continue;
            most_ms[after] = fmax(most_ms[after], before ? load_ms(&slabs[first].most) : 0);
            Placement placement =
                placement_at(setup, 0, (int)mesh_gpus(setup->mesh, before), choices.items[c]);
            int end = find_end(advance, &placement, before, first);
            start_next(advance, &placement, before, end);
            if (after == placement.replicas || advance->packing->mode == PACK_FEWEST)
                most_ms[0] = fmax(most_ms[0], load_ms(&slabs[end].most));
            if (problem_spend(advance->problem, 10))
                return false;
        }
    return true;
}

double *slabs_most_before_ms(const Slabs *slabs, Problem *problem, const Packing *packing)
{
    if (!slabs->count)
        return NULL;
    int slots = packing->slots;
    double *most_ms = NEW(double, slots + 1);
    /* The total of replicas matters to the first stages only for the micro-batches in flight. */
    bool any_total = packing->mode == PACK_FEWEST, limited = isfinite(packing->slack_bytes);
    bool in_turn =
        any_total && limited && slots * count_pairs(slots, packing->choices) <= MOST_PAIRS_IN_TURN;
    Advance advance = {.problem = problem,
                       .counts_memory = limited && (in_turn || !any_total),
                       .setup = &problem->setup,
                       .packing = packing,
                       .slabs = slabs,
                       .starts = NEW(int, (size_t)(slots + 1) * packing->choices.count)};
    for (int after = 0; after <= slots; after++)
        most_ms[after] = -INFINITY;
    bool whole = true;
    for (advance.slots = in_turn ? 1 : slots; whole && advance.slots <= slots; advance.slots++)
        whole = raise_bounds(&advance, most_ms);
    for (int after = slots - 1; any_total && !in_turn && after >= 0; after--)
        most_ms[after] = fmax(most_ms[after], most_ms[after + 1]);
    free(advance.starts);
    if (whole)
        return most_ms;
    free(most_ms);
    return NULL;
}
