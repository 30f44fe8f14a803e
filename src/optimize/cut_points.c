#include "optimize/cut_points.h"

#include "base/vector.h"

#include <math.h>

static CutPoint point_of_layer(const Load *load)
{
    return (CutPoint){
        .at = {[AXIS_WORK] = load_ms(load),
               [AXIS_FORWARD] = load->forward_ms,
               [AXIS_WEIGHT] = load->weight_ms,
               [AXIS_DENSE_PARAMETERS] = load->trained_parameters - load->expert_parameters,
               [AXIS_EXPERT_PARAMETERS] = load->expert_parameters}};
}

void cut_point_add(CutPoint *point, const CutPoints *points, int layer)
{
    add_multiple(point->at, points->layers[layer].at, 1, SUMMED_AXES);
    point->heavy |= points->layers[layer].heavy;
    point->fewest++;
    point->most++;
}

void cut_point_set_traffic(CutPoint *point, Traffic traffic)
{
    point->at[AXIS_SENT] = traffic.bytes;
    point->at[AXIS_RETURNED] = traffic.gradient_bytes;
    point->at[AXIS_SENDS] = traffic.bytes > 0;
    point->at[AXIS_RETURNS] = traffic.gradient_bytes > 0;
}

int largest_tie(const Setup *setup)
{
    int largest = -1;
    for (int t = 0; t < setup->model->tie_count; t++)
        if (setup->model->ties[t].layer_count > 1 &&
            setup->ties[t].trained_parameters >
                (largest < 0 ? 0 : setup->ties[largest].trained_parameters))
            largest = t;
    return largest;
}

/* A rank holds a shared weight once for all its users, so only the dearest of them counts it. */
static void count_once(CutPoints *points, const Setup *setup, int index, bool followed)
{
    const Tie *tie = &setup->model->ties[index];
    CutPoint *layers = points->layers;
    int dearest = 0;
    for (int i = 1; i < tie->layer_count; i++)
        if (layers[tie->layers[i]].at[AXIS_WORK] > layers[tie->layers[dearest]].at[AXIS_WORK])
            dearest = i;
    for (int i = 0; i < tie->layer_count; i++)
        if (i != dearest)
            layers[tie->layers[i]].at[AXIS_DENSE_PARAMETERS] -=
                setup->ties[index].trained_parameters;
    if (followed) {
        layers[tie->layers[dearest]].at[AXIS_TIED] = -1;
        layers[tie->layers[!dearest]].at[AXIS_TIED] = 1;
    }
}

static void list_heavy(CutPoints *points)
{
    for (int layer = 0; layer < points->whole.most; layer++) {
        const double *at = points->layers[layer].at;
        HeavyLayer own = {layer, at[AXIS_TIED] != 0 ? points->whole.at[AXIS_WORK] : at[AXIS_WORK]};
        int place = points->heavy_count;
        points->heavy_count = MIN(place + 1, MOST_HEAVY);
        for (; place && points->heavy[place - 1].ms < own.ms; place--)
            if (place < MOST_HEAVY)
                points->heavy[place] = points->heavy[place - 1];
        if (place < MOST_HEAVY)
            points->heavy[place] = own;
    }
    for (int i = 0; i < points->heavy_count; i++)
        points->layers[points->heavy[i].layer].heavy = (uint64_t)1 << i;
}

CutPoints cut_points_new(const Problem *problem)
{
    const Setup *setup = &problem->setup;
    int count = setup->model->layer_count, followed = largest_tie(setup);
    CutPoints points = {.layers = NEW(CutPoint, count)};
    for (int i = 0; i < count; i++)
        points.layers[i] = point_of_layer(setup_least_load(setup, i));
    for (int t = 0; t < setup->model->tie_count; t++)
        count_once(&points, setup, t, t == followed);
    for (int i = 0; i < count; i++)
        cut_point_add(&points.whole, &points, i);
    if (!problem->is_chain)
        list_heavy(&points);
    return points;
}

/* Sums that differ only by their rounding are equal. */
static int compare_points(const void *a, const void *b, void *whole_ms)
{
    const CutPoint *left = a, *right = b;
    double unit_ms = *(double *)whole_ms * 1e-12;
    double difference =
        round(left->at[AXIS_WORK] / unit_ms) - round(right->at[AXIS_WORK] / unit_ms);
    return difference < 0 ? -1 : difference > 0 ? 1 : left->node - right->node;
}

void cut_points_list(CutPoints *points, const Lattice *lattice)
{
    CutPoint *nodes = NEW(CutPoint, lattice->node_count);
    for (int from = 0; from < lattice->node_count; from++)
        for (int s = lattice->nodes[from].first_step; s < lattice->nodes[from + 1].first_step;
             s++) {
            const Step *step = &lattice->steps[s];
            if (nodes[step->node].most)
                continue;
            nodes[step->node] = nodes[from];
            for (int i = step->first; i < lattice_step_end(lattice, step); i++)
                cut_point_add(&nodes[step->node], points, lattice->order[i]);
        }
    free(points->items);
    points->items = nodes;
    points->count = 0;
    points->untold = 0;
    points->lattice = lattice;
    for (int node = 1; node + 1 < lattice->node_count; node++) {
        nodes[node].node = node;
        cut_point_set_traffic(&nodes[node], lattice->nodes[node].cut);
        if (lattice->nodes[node].can_cut)
            nodes[points->count++] = nodes[node];
    }
    qsort_r(nodes, points->count, sizeof(CutPoint), compare_points, &points->whole.at[AXIS_WORK]);
}

void cut_points_free(CutPoints *points)
{
    free(points->items);
    free(points->layers);
}
