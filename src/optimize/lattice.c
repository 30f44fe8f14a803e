#include "optimize/lattice.h"

#include "base/alloc.h"
#include "optimize/places.h"

#include <math.h>

uint64_t scramble(uint64_t number)
{
    number = (number + 0x9e3779b97f4a7c15u) * 0xbf58476d1ce4e5b9u;
    number = (number ^ number >> 29) * 0x94d049bb133111ebu;
    return number ^ number >> 32;
}

void lattice_free(Lattice *lattice)
{
    free(lattice->order);
    free(lattice->positions);
    free(lattice->nodes);
    free(lattice->steps);
    free(lattice->bits);
    *lattice = (Lattice){0};
}

/* The place that a coarse lattice takes after `from`: of those about `stride` on, by count or by
 * time, the cheapest to cut. */
static int next_coarse_place(const PrefixSums *sums, const Places *places, int from, int most)
{
    const int *at = places->positions;
    double stride_ms = 2 * load_ms(&sums->before[sums->layer_count]) / most;
    int last = from + 1, stride = 2 * places->count / most + 1;
    while (last < MIN(from + stride, places->reach[from]) &&
           load_ms(&sums->before[at[last + 1]]) - load_ms(&sums->before[at[from]]) <= stride_ms)
        last++;
    int cheapest = last;
    for (int place = last - 1; last != places->reach[from] && place > (from + last) / 2; place--)
        if (sums->cut_bytes[at[place]] < sums->cut_bytes[at[cheapest]])
            cheapest = place;
    return cheapest;
}

void lattice_of_order(Lattice *lattice, const Problem *problem, const int *order, int most)
{
    int count = problem->base.layer_count;
    Plan listing = {.layer_count = count, .order = COPY(order, count)};
    PrefixSums sums = prefix_sums_build(&problem->setup, &listing);
    Places places = problem_places(problem, order, count);
    *lattice = (Lattice){problem, listing.order, count, plan_positions(&listing)};
    lattice->complete = problem->is_chain && places.count <= most;
    bool pinned = false;
    for (int place = 0, next;; place = next) {
        int first = places.positions[place], level = lattice->node_count;
        APPEND(
            lattice->nodes, lattice->node_count,
            (Node){sums.before[first], sums.cut_bytes[first], level, level, first, true, pinned});
        if (first == count)
            break;
        next = places.count <= most ? place + 1 : next_coarse_place(&sums, &places, place, most);
        pinned = next == places.reach[place];
        int end = places.positions[next];
        double workspace_bytes =
            sums.workspace ? prefix_sums_load(&sums, first, end).workspace_bytes : 0;
        APPEND(lattice->steps, lattice->step_count,
               (Step){level + 1, first, end - first, workspace_bytes});
    }
    APPEND(lattice->nodes, lattice->node_count, (Node){.first_step = lattice->step_count});
    lattice->node_count--;
    places_free(&places);
    prefix_sums_free(&sums);
}

bool lattice_holds(const Lattice *lattice, int node, int position)
{
    int bit = position - lattice->nodes[node].base;
    return bit < 0 || (bit < 64 * lattice->words &&
                       lattice->bits[(size_t)node * lattice->words + bit / 64] >> bit % 64 & 1);
}

Load lattice_load(const Lattice *lattice, int from, int to, uint64_t *kind)
{
    const Setup *setup = &lattice->problem->setup;
    Load load = load_between(&lattice->nodes[from].load, &lattice->nodes[to].load);
    /* A collective's latency is paid with the first byte. */
    *kind = (load.parameter_bytes > load.expert_bytes) + 2 * (load.expert_bytes > 0);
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
            load_drop_copy(&load, (inside - 1) * setup->tie_bytes[t]);
        if (inside && before)
            *kind ^= t < 62 ? (uint64_t)4 << t : scramble(t);
    }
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
