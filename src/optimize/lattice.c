#include "optimize/lattice.h"

#include "base/alloc.h"
#include "base/scramble.h"
#include "optimize/places.h"

#include <math.h>

void lattice_free(Lattice *lattice)
{
    free(lattice->order);
    free(lattice->positions);
    free(lattice->nodes);
    free(lattice->steps);
    free(lattice->workspaces);
    free(lattice->loads);
    free(lattice->bits);
    *lattice = (Lattice){0};
}

/* The place that a coarse lattice takes after `from`: of those about `stride` on, by count or by
 * time, the cheapest to cut. */
static int next_coarse_place(const PrefixSums *sums, const Places *places, int from, int most)
{
    const int *at = places->positions;
    double stride_ms = 2 * load_ms(&sums->least_before[sums->layer_count]) / most;
    int last = from + 1, stride = 2 * places->count / most + 1;
    while (last < MIN(from + stride, places->reach[from]) &&
           load_ms(&sums->least_before[at[last + 1]]) - load_ms(&sums->least_before[at[from]]) <=
               stride_ms)
        last++;
    int cheapest = last;
    for (int place = last - 1; last != places->reach[from] && place > (from + last) / 2; place--)
        if (sums->cuts[at[place]].bytes < sums->cuts[at[cheapest]].bytes)
            cheapest = place;
    return cheapest;
}

static void copy_variants(Lattice *lattice, const PrefixSums *sums)
{
    int others = sums->setup->variants.least;
    lattice->loads = NEW(Load, (size_t)lattice->node_count * others);
    for (int v = 0; v < others; v++)
        for (int node = 0; node < lattice->node_count; node++)
            *lattice_node_load(lattice, v, node) =
                sums->variants[v].before[lattice->nodes[node].base];
}

static double largest_workspace(const Lattice *lattice, int variant, int first, int end)
{
    const LayerCost *costs = lattice->problem->setup.variants.items[variant].costs;
    double bytes = 0;
    for (int i = first; i < end; i++)
        bytes = MAX(bytes, costs[lattice->order[i]].load.workspace_bytes);
    return bytes;
}

void lattice_of_order(Lattice *lattice, const Problem *problem, const int *order, int most)
{
    int count = problem->base.layer_count;
    Plan listing = {.layer_count = count, .order = COPY(order, count)};
    PrefixSums sums = prefix_sums_build(&problem->setup, &listing);
    Places places = problem_places(problem, order, count);
    *lattice = (Lattice){.problem = problem,
                         .order = listing.order,
                         .count = count,
                         .positions = plan_positions(&listing),
                         .nodes = NEW(Node, places.count + 1),
                         .workspaces = NEW(double, places.count),
                         .complete = problem->is_chain && places.count <= most};
    bool pinned = false;
    for (int place = 0, next;; place = next) {
        int first = places.positions[place], level = lattice->node_count++;
        lattice->nodes[level] = (Node){.load = sums.least_before[first],
                                       .cut = sums.cuts[first],
                                       .first_step = level,
                                       .level = level,
                                       .base = first,
                                       .can_cut = true,
                                       .must_cut = pinned};
        if (first == count)
            break;
        next = places.count <= most ? place + 1 : next_coarse_place(&sums, &places, place, most);
        pinned = next == places.reach[place];
        int end = places.positions[next];
        APPEND(lattice->steps, lattice->step_count, (Step){.node = level + 1, .first = first});
        lattice->workspaces[level] =
            largest_workspace(lattice, problem->setup.variants.least, first, end);
    }
    lattice->nodes[lattice->node_count].first_step = lattice->step_count;
    copy_variants(lattice, &sums);
    places_free(&places);
    prefix_sums_free(&sums);
}

bool lattice_holds(const Lattice *lattice, int node, int position)
{
    int bit = position - lattice->nodes[node].base;
    return bit < 0 || (bit < 64 * lattice->words &&
                       lattice->bits[(size_t)node * lattice->words + bit / 64] >> bit % 64 & 1);
}

bool lattice_within(const Lattice *lattice, int from, int to)
{
    int end = MIN(lattice->count, lattice->nodes[from].base + 64 * lattice->words);
    for (int position = lattice->nodes[to].base; position < end; position++)
        if (lattice_holds(lattice, from, position) && !lattice_holds(lattice, to, position))
            return false;
    return true;
}

Load *lattice_node_load(const Lattice *lattice, int variant, int node)
{
    int others = lattice->problem->setup.variants.least;
    return variant == others ? &lattice->nodes[node].load
                             : &lattice->loads[(size_t)node * others + variant];
}

/* Returns a bit for each shared weight that is used both within the stage and before it. */
static uint64_t drop_copies(const Lattice *lattice, int from, int to, Load *load)
{
    const Setup *setup = &lattice->problem->setup;
    uint64_t bits = 0;
    for (int t = 0; t < setup->model->tie_count; t++) {
        const Tie *tie = &setup->model->ties[t];
        int inside = 0, before = 0;
        for (int i = 0; i < tie->layer_count; i++) {
            int position = lattice->positions[tie->layers[i]];
            bool earlier = lattice_holds(lattice, from, position);
            before += earlier;
            inside += !earlier && lattice_holds(lattice, to, position);
        }
        if (inside > 1)
            load_drop_copies(load, setup->ties[t], inside - 1);
        if (inside && before)
            bits ^= t < 62 ? (uint64_t)4 << t : scramble(t);
    }
    return bits;
}

Load lattice_load(const Lattice *lattice, int variant, int from, int to, uint64_t *kind)
{
    Load load = load_between(lattice_node_load(lattice, variant, from),
                             lattice_node_load(lattice, variant, to));
    /* A collective's latency is paid with the first byte. */
    *kind = (load.trained_parameters > load.expert_parameters) + 2 * (load.expert_parameters > 0);
    if (lattice->problem->setup.model->tie_count)
        *kind ^= drop_copies(lattice, from, to, &load);
    return load;
}

int lattice_step_end(const Lattice *lattice, const Step *step)
{
    return lattice->words ? step->first + 1 : lattice->nodes[step->node].base;
}

double lattice_step_workspace(const Lattice *lattice, int variant, const Step *step)
{
    return !lattice->words && variant == lattice->problem->setup.variants.least
               ? lattice->workspaces[step - lattice->steps]
               : largest_workspace(lattice, variant, step->first, lattice_step_end(lattice, step));
}

double lattice_workspace(const Lattice *lattice, int variant, int from, int to)
{
    int end = MIN(lattice->count, lattice->nodes[to].base + 64 * lattice->words);
    double bytes = 0;
    for (int i = lattice->nodes[from].base; i < end; i++)
        if (largest_workspace(lattice, variant, i, i + 1) > bytes &&
            lattice_holds(lattice, to, i) && !lattice_holds(lattice, from, i))
            bytes = largest_workspace(lattice, variant, i, i + 1);
    return bytes;
}

Load lattice_partial_load(const Lattice *lattice, Pricing pricing, int from, int to)
{
    const Problem *problem = lattice->problem;
    const Variant *variants = problem->setup.variants.items;
    /* A lattice without bits is of the base's own order. */
    int first = lattice->words ? 0 : lattice->nodes[from].base;
    int end = lattice->words ? problem->base.layer_count : lattice->nodes[to].base;
    Load load = {0};
    for (int i = first, blocks = 0; i < end; i++) {
        int layer = problem->base.order[i], position = lattice->positions[layer];
        if (lattice_holds(lattice, from, position) || !lattice_holds(lattice, to, position))
            continue;
        blocks += setup_is_block(&problem->setup, layer);
        load_add(
            &load,
            &variants[blocks > pricing.blocks ? pricing.rest : pricing.variant].costs[layer].load);
    }
    drop_copies(lattice, from, to, &load);
    return load;
}

Score lattice_offer(const Lattice *lattice, Problem *problem, const int *ends, const int *replicas,
                    int stage_count)
{
    const Model *model = problem->setup.model;
    int *stages = NEW(int, model->layer_count);
    for (int i = 0, stage = 0; i < lattice->count; i++) {
        while (stage > 0 && lattice_holds(lattice, ends[stage - 1], i))
            stage--;
        while (!lattice_holds(lattice, ends[stage], i))
            stage++;
        stages[lattice->order[i]] = stage;
    }
    /* A layer that was left out goes with its producer or, if it has none, its earliest consumer.
     */
    for (int layer = 0; lattice->count < model->layer_count && layer < model->layer_count;
         layer++) {
        if (lattice->positions[layer] >= 0)
            continue;
        bool source = model->producers.first[layer] == model->producers.first[layer + 1];
        const Adjacency *neighbours = source ? &model->consumers : &model->producers;
        stages[layer] = stage_count - 1;
        for (int e = neighbours->first[layer]; e < neighbours->first[layer + 1]; e++)
            stages[layer] = MIN(stages[layer], stages[neighbours->layers[e]]);
    }
    Score score = problem_offer_stages(problem, stages, replicas, stage_count);
    free(stages);
    return score;
}
