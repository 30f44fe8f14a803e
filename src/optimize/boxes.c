#include "optimize/boxes.h"

#include "optimize/regions.h"

#include <math.h>
#include <string.h>

enum { BANDS = 800, MOST_REGIONS = 6000 };
/* Over all regions, for each second of the time limit up to one. */
static const double MOST_SIDES = 8e6;
/* A heavy layer is told apart if it has this share of the work, while the regions are no more than
 * so many, and cover the work no more than so many times. */
static const double HEAVY_SHARE = 0.01, MOST_HEAVY_REGIONS = 200, MOST_COVER = 2;

typedef struct {
    double low[AXIS_COUNT], high[SUMMED_AXES];
    int fewest, most;
    uint64_t heavy;
} Box;

typedef struct {
    Box *boxes;
    int count;
} Band;

static int band_of(const CutPoints *points, double work_ms)
{
    return band_at(work_ms, points->whole.at[AXIS_WORK], BANDS);
}

static void band_add(Band *band, const Box *box)
{
    for (Box *own = band->boxes; own < band->boxes + band->count; own++) {
        if (own->heavy != box->heavy)
            continue;
        for (Axis axis = 0; axis < AXIS_COUNT; axis++)
            own->low[axis] = MIN(own->low[axis], box->low[axis]);
        for (Axis axis = 0; axis < SUMMED_AXES; axis++)
            own->high[axis] = MAX(own->high[axis], box->high[axis]);
        own->fewest = MIN(own->fewest, box->fewest);
        own->most = MAX(own->most, box->most);
        return;
    }
    APPEND(band->boxes, band->count, *box);
}

static CutPoint point_of_box(const Box *box)
{
    CutPoint point = {.fewest = box->fewest, .most = box->most, .heavy = box->heavy};
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        point.radius[axis] = (box->high[axis] - box->low[axis]) / 2;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        point.at[axis] = box->low[axis] + (axis < SUMMED_AXES ? point.radius[axis] : 0);
    return point;
}

static int compare_boxes(const void *a, const void *b)
{
    const Box *left = a, *right = b;
    return (left->heavy > right->heavy) - (left->heavy < right->heavy);
}

/* Frees the bands. */
static void take_bands(CutPoints *points, Band *bands)
{
    points->count = 0;
    points->lattice = NULL;
    free(points->items);
    points->items = NULL;
    for (Band *band = bands; band < bands + BANDS; band++) {
        if (band->count)
            qsort(band->boxes, band->count, sizeof(Box), compare_boxes);
        for (int i = 0; i < band->count; i++)
            APPEND(points->items, points->count, point_of_box(&band->boxes[i]));
        free(band->boxes);
    }
    free(bands);
}

static Box box_of_point(const CutPoint *point)
{
    Box box = {.fewest = point->fewest, .most = point->most, .heavy = point->heavy};
    memcpy(box.low, point->at, sizeof box.low);
    memcpy(box.high, point->at, sizeof box.high);
    return box;
}

void boxes_of_chain(CutPoints *points)
{
    Band *bands = NEW(Band, BANDS);
    for (const CutPoint *point = points->items; point < points->items + points->count; point++) {
        Box box = box_of_point(point);
        band_add(&bands[band_of(points, point->at[AXIS_WORK])], &box);
    }
    take_bands(points, bands);
}

typedef struct {
    const CutPoints *points;
    const Model *model;
    int *by_density[SUMMED_AXES]; /* the layers, by how much they have of it for their work */
    double *returned_bytes;       /* by layer */
    bool returns_all;
    uint64_t fixed; /* the heavy layers that every region fixes */
    Band *bands;
    /* Of the region at hand. */
    Box *boxes;
    int *open, open_count;
} Boxer;

static int compare_densities(const void *a, const void *b, void *densities)
{
    double left = ((double *)densities)[*(const int *)a],
           right = ((double *)densities)[*(const int *)b];
    return (left > right) - (left < right);
}

static int *sort_by_density(const Boxer *boxer, Axis axis)
{
    int count = boxer->model->layer_count, *order = NEW(int, count);
    double *densities = NEW(double, count);
    for (int i = 0; i < count; i++) {
        order[i] = i;
        densities[i] =
            boxer->points->layers[i].at[axis] / fmax(boxer->points->layers[i].at[AXIS_WORK], 1e-30);
    }
    qsort_r(order, count, sizeof *order, compare_densities, densities);
    free(densities);
    return order;
}

/* Takes a region's open layers, or shares of them, in order of density from one end. */
typedef struct {
    const Boxer *boxer;
    Axis axis;
    bool densest;
    int taken;
    double work_ms, sum;
} Filler;

/* The least or the most of the axis that cuts with so much work have. The work must not fall. */
static double fill_to(Filler *filler, double work_ms)
{
    const Boxer *boxer = filler->boxer;
    for (; filler->taken < boxer->open_count; filler->taken++) {
        int next = filler->densest ? boxer->open_count - 1 - filler->taken : filler->taken;
        const double *own = boxer->points->layers[boxer->open[next]].at;
        double left_ms = MAX(0, work_ms - filler->work_ms);
        if (!filler->densest && left_ms == 0)
            break;
        if (own[AXIS_WORK] > left_ms)
            return filler->sum + own[filler->axis] * left_ms / own[AXIS_WORK];
        filler->work_ms += own[AXIS_WORK];
        filler->sum += own[filler->axis];
    }
    return filler->sum;
}

/* What all the region's cuts have, at the least. */
static Box floor_of(const Boxer *boxer, const Region *region)
{
    Traffic least = {.bytes = region->least_bytes};
    least.gradient_bytes = boxer->returns_all
                               ? least.bytes
                               : min_cut_bytes(boxer->model, region->sides, boxer->returned_bytes);
    CutPoint sum = {.node = 0};
    cut_point_set_traffic(&sum, least);
    for (int layer = 0; layer < boxer->model->layer_count; layer++)
        if (region->sides[layer] == BEFORE_CUT)
            cut_point_add(&sum, boxer->points, layer);
        else
            sum.most += side_is_open(region->sides[layer]);
    sum.heavy &= boxer->fixed;
    return box_of_point(&sum);
}

static void list_open(Boxer *boxer, const Region *region, Axis axis)
{
    boxer->open_count = 0;
    for (int i = 0; i < boxer->model->layer_count; i++) {
        boxer->open[boxer->open_count] = boxer->by_density[axis][i];
        boxer->open_count += side_is_open(region->sides[boxer->by_density[axis][i]]);
    }
}

static void add_region(Boxer *boxer, const Region *region)
{
    const CutPoints *points = boxer->points;
    Box floor = floor_of(boxer, region);
    double least_ms = floor.low[AXIS_WORK], most_ms = least_ms + MAX(0, region->open_ms);
    double band_ms = points->whole.at[AXIS_WORK] / BANDS;
    /* Rounding must not put a cut in an earlier band than one that it holds. */
    int first = band_of(points, least_ms * (1 - TOLERANCE));
    int last = band_of(points, most_ms * (1 + TOLERANCE));
    for (int b = first; b <= last; b++)
        boxer->boxes[b] = floor;
    for (Axis axis = 0; axis < SUMMED_AXES; axis++) {
        if (points->whole.at[axis] == 0) /* or, of AXIS_TIED, no open layer has any */
            continue;
        list_open(boxer, region, axis);
        Filler low = {boxer, axis, .work_ms = least_ms, .sum = floor.low[axis]}, high = low;
        high.densest = true;
        for (int b = first; b <= last; b++) {
            boxer->boxes[b].low[axis] = fill_to(&low, b * band_ms);
            boxer->boxes[b].high[axis] = fill_to(&high, (b + 1) * band_ms);
        }
    }
    for (int b = first; b <= last; b++)
        band_add(&boxer->bands[b], &boxer->boxes[b]);
}

static Regions divide_cuts(Boxer *boxer, Problem *problem)
{
    const CutPoints *points = boxer->points;
    double whole_ms = points->whole.at[AXIS_WORK];
    double most = fmin(MOST_REGIONS, fmin(1, problem->request->time_limit_s) * MOST_SIDES /
                                         problem->base.layer_count);
    Regions regions = regions_new(problem, BANDS);
    for (int i = 0; i < points->heavy_count; i++) {
        const CutPoint *layer = &points->layers[points->heavy[i].layer];
        bool worth = layer->at[AXIS_WORK] > HEAVY_SHARE * whole_ms &&
                     regions.count < fmin(most, MOST_HEAVY_REGIONS) &&
                     regions_open_ms(&regions) <= MOST_COVER * whole_ms;
        if (worth || layer->at[AXIS_TIED] != 0) {
            regions_fix(&regions, points->heavy[i].layer);
            boxer->fixed |= layer->heavy;
        }
    }
    regions_narrow(&regions, (int)most);
    return regions;
}

void boxes_of_graph(CutPoints *points, Problem *problem)
{
    const Setup *setup = &problem->setup;
    int count = setup->model->layer_count;
    Boxer boxer = {.points = points,
                   .model = setup->model,
                   .returned_bytes = NEW(double, count),
                   .bands = NEW(Band, BANDS),
                   .boxes = NEW(Box, BANDS),
                   .open = NEW(int, count)};
    Regions regions = divide_cuts(&boxer, problem);
    for (int i = 0; i < count; i++) {
        boxer.returned_bytes[i] = setup_output(setup, i).gradient_bytes;
    }
    boxer.returns_all = !memcmp(regions.layer_bytes, boxer.returned_bytes, count * sizeof(double));
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        boxer.by_density[axis] = sort_by_density(&boxer, axis);
    for (int i = 0; i < regions.count && !problem_spend(problem, count / 2); i++)
        add_region(&boxer, &regions.items[i]);
    take_bands(points, boxer.bands);
    points->untold = ~boxer.fixed;
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        free(boxer.by_density[axis]);
    free(boxer.returned_bytes);
    free(boxer.boxes);
    free(boxer.open);
    regions_free(&regions);
}
