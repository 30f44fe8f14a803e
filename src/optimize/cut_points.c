#include "optimize/cut_points.h"

#include <math.h>

enum { MOST_POINTS = 4000, BOXES = 800 };

static CutPoint point_of(const Load *load, Traffic traffic)
{
    return (CutPoint){
        .at = {[AXIS_WORK] = load_ms(load),
               [AXIS_FORWARD] = load->forward_ms,
               [AXIS_WEIGHT] = load->weight_ms,
               [AXIS_DENSE_PARAMETERS] = load->trained_parameters - load->expert_parameters,
               [AXIS_EXPERT_PARAMETERS] = load->expert_parameters,
               [AXIS_SENT] = traffic.bytes,
               [AXIS_RETURNED] = traffic.gradient_bytes,
               [AXIS_SENDS] = traffic.bytes > 0,
               [AXIS_RETURNS] = traffic.gradient_bytes > 0}};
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

static void list_points(CutPoints *points, const Lattice *lattice)
{
    points->lattice = lattice;
    for (int node = 1; node + 1 < lattice->node_count; node++) {
        CutPoint point = point_of(&lattice->nodes[node].load, lattice->nodes[node].cut);
        point.node = node;
        if (lattice->nodes[node].can_cut)
            APPEND(points->items, points->count, point);
    }
    if (points->count)
        qsort_r(points->items, points->count, sizeof(CutPoint), compare_points,
                &points->whole.at[AXIS_WORK]);
}

typedef struct {
    double low[AXIS_COUNT], high[AXIS_COUNT];
    bool used;
} Box;

static void widen(Box *box, const CutPoint *point)
{
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        box->low[axis] = box->used ? MIN(box->low[axis], point->at[axis]) : point->at[axis];
        box->high[axis] = box->used ? MAX(box->high[axis], point->at[axis]) : point->at[axis];
    }
    box->used = true;
}

static void fill_from_lattice(Box *boxes, const Lattice *lattice, double whole_ms)
{
    for (int node = 1; node + 1 < lattice->node_count; node++) {
        CutPoint point = point_of(&lattice->nodes[node].load, lattice->nodes[node].cut);
        if (lattice->nodes[node].can_cut)
            widen(&boxes[(int)fmin(BOXES - 1, BOXES * point.at[AXIS_WORK] / whole_ms)], &point);
    }
}

/* By how much they have of one axis for their work, least first. */
static int compare_densities(const void *a, const void *b, void *context)
{
    const CutPoint *left = a, *right = b;
    Axis axis = *(Axis *)context;
    double own = left->at[axis] / fmax(left->at[AXIS_WORK], 1e-30),
           other = right->at[axis] / fmax(right->at[AXIS_WORK], 1e-30);
    return (own > other) - (own < other);
}

/* The least of an axis that any layers with so much work have, and from that the most. */
static void bound_axis(Box *boxes, CutPoint *layers, int count, const CutPoint *whole, Axis axis)
{
    qsort_r(layers, count, sizeof *layers, compare_densities, &axis);
    double work_ms = 0, sum = 0;
    for (int b = 0, i = 0; b < BOXES; b++) {
        double wanted_ms = whole->at[AXIS_WORK] * b / BOXES;
        for (; i + 1 < count && work_ms + layers[i].at[AXIS_WORK] < wanted_ms; i++) {
            work_ms += layers[i].at[AXIS_WORK];
            sum += layers[i].at[axis];
        }
        double share = wanted_ms > work_ms ? (wanted_ms - work_ms) / layers[i].at[AXIS_WORK] : 0;
        boxes[b].low[axis] = sum + fmin(1, share) * layers[i].at[axis];
        boxes[BOXES - 1 - b].high[axis] = whole->at[axis] - boxes[b].low[axis];
        boxes[b].used = true;
    }
}

/* As if layers could be divided and put in any order, and sent nothing. */
static void fill_from_layers(Box *boxes, const Setup *setup, const CutPoint *whole)
{
    int count = setup->model->layer_count;
    CutPoint *layers = NEW(CutPoint, count);
    for (int i = 0; i < count; i++)
        layers[i] = point_of(setup_least_load(setup, i), (Traffic){0});
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        bound_axis(boxes, layers, count, whole, axis);
    free(layers);
}

static CutPoint point_of_box(const Box *box)
{
    CutPoint point = {0};
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        point.radius[axis] = (box->high[axis] - box->low[axis]) / 2;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        point.at[axis] = box->low[axis] + (axis < SUMMED_AXES ? point.radius[axis] : 0);
    return point;
}

CutPoints cut_points_of(const Problem *problem, const Lattice *lattice)
{
    Load total = {0};
    for (int i = 0; i < problem->base.layer_count; i++)
        load_add(&total, setup_least_load(&problem->setup, i));
    CutPoints points = {.whole = point_of(&total, (Traffic){0})};
    if (lattice && lattice->node_count <= MOST_POINTS) {
        list_points(&points, lattice);
        return points;
    }
    Box *boxes = NEW(Box, BOXES);
    if (lattice)
        fill_from_lattice(boxes, lattice, load_ms(&total));
    else
        fill_from_layers(boxes, &problem->setup, &points.whole);
    for (const Box *box = boxes; box < boxes + BOXES; box++)
        if (box->used)
            APPEND(points.items, points.count, point_of_box(box));
    free(boxes);
    return points;
}
