#include "optimize/regions.h"

#include <math.h>
#include <string.h>

static int band_of(const Regions *regions, double work_ms)
{
    return band_at(work_ms, regions->problem->work_ms, regions->band_count);
}

static void find_least_cut(Regions *regions, Region *region)
{
    const Model *model = regions->problem->setup.model;
    region->least_bytes = min_cut_bytes(model, region->sides, regions->layer_bytes);
    double work_ms = region->before_ms;
    for (int layer = 0; layer < model->layer_count; layer++)
        work_ms += region->sides[layer] == OPEN_BEFORE ? regions->layer_ms[layer] : 0;
    double *found_bytes = &regions->found_bytes[band_of(regions, work_ms)];
    *found_bytes = fmin(*found_bytes, region->least_bytes);
    problem_spend(regions->problem, model->layer_count);
}

Regions regions_new(Problem *problem, int band_count)
{
    int count = problem->base.layer_count;
    Regions regions = {.problem = problem,
                       .layer_ms = NEW(double, count),
                       .layer_bytes = NEW(double, count),
                       .band_count = band_count,
                       .found_bytes = NEW(double, band_count)};
    Region all = {.sides = NEW(unsigned char, count), .open_ms = problem->work_ms};
    for (int layer = 0; layer < count; layer++) {
        regions.layer_ms[layer] = load_ms(setup_least_load(&problem->setup, layer));
        regions.layer_bytes[layer] = setup_output(&problem->setup, layer).bytes;
        all.sides[layer] = OPEN_AFTER;
    }
    for (int band = 0; band < band_count; band++)
        regions.found_bytes[band] = INFINITY;
    APPEND(regions.items, regions.count, all);
    return regions;
}

/* With all that it needs before the cut, or all that needs it after. */
static void put(Regions *regions, Region *region, int layer, Side side)
{
    const Model *model = regions->problem->setup.model;
    const Adjacency *edges = side == BEFORE_CUT ? &model->producers : &model->consumers;
    int *stack = NEW(int, model->layer_count), depth = 0;
    bool keeps_cut = (region->sides[layer] == OPEN_BEFORE) == (side == BEFORE_CUT);
    region->sides[layer] = side;
    stack[depth++] = layer;
    while (depth) {
        int own = stack[--depth];
        region->open_ms -= regions->layer_ms[own];
        region->before_ms += side == BEFORE_CUT ? regions->layer_ms[own] : 0;
        for (int e = edges->first[own]; e < edges->first[own + 1]; e++)
            if (side_is_open(region->sides[edges->layers[e]])) {
                region->sides[edges->layers[e]] = side;
                stack[depth++] = edges->layers[e];
            }
    }
    free(stack);
    if (!keeps_cut)
        find_least_cut(regions, region);
}

static void split(Regions *regions, int index, int layer)
{
    Region later = regions->items[index];
    later.sides = COPY(later.sides, regions->problem->base.layer_count);
    put(regions, &regions->items[index], layer, AFTER_CUT);
    put(regions, &later, layer, BEFORE_CUT);
    APPEND(regions->items, regions->count, later);
}

double regions_open_ms(const Regions *regions)
{
    double ms = 0;
    for (int i = 0; i < regions->count; i++)
        ms += regions->items[i].open_ms;
    return ms;
}

void regions_fix(Regions *regions, int layer)
{
    for (int i = regions->count - 1; i >= 0; i--)
        if (side_is_open(regions->items[i].sides[layer]))
            split(regions, i, layer);
}

/* The longest way through open layers that ends at this one, given those of its neighbours. */
static double longest_ms(const Regions *regions, const Adjacency *edges, const double *known_ms,
                         int layer)
{
    double ms = 0;
    for (int e = edges->first[layer]; e < edges->first[layer + 1]; e++)
        ms = MAX(ms, known_ms[edges->layers[e]]);
    return ms + regions->layer_ms[layer];
}

/* The open layer that fixes much work on whichever side it is put. */
static int middle_layer(const Regions *regions, const Region *region)
{
    const Model *model = regions->problem->setup.model;
    int count = model->layer_count, middle = -1;
    double *above_ms = NEW(double, 2 * (size_t)count), *below_ms = above_ms + count, most = -1;
    for (int layer = 0; layer < count; layer++)
        if (side_is_open(region->sides[layer]))
            above_ms[layer] = longest_ms(regions, &model->producers, above_ms, layer);
    for (int layer = count - 1; layer >= 0; layer--) {
        if (!side_is_open(region->sides[layer]))
            continue;
        below_ms[layer] = longest_ms(regions, &model->consumers, below_ms, layer);
        if (above_ms[layer] * below_ms[layer] > most) {
            most = above_ms[layer] * below_ms[layer];
            middle = layer;
        }
    }
    free(above_ms);
    return middle;
}

/* Its open work, which counts for far less if cuts that send as little have been found in each
 * band that it reaches. */
static double vagueness_ms(const Regions *regions, const Region *region)
{
    const double alike = 1.1, discount = 0.2;
    int last = band_of(regions, region->before_ms + region->open_ms);
    for (int band = band_of(regions, region->before_ms); band <= last; band++)
        if (regions->found_bytes[band] > alike * region->least_bytes)
            return region->open_ms;
    return discount * region->open_ms;
}

void regions_narrow(Regions *regions, int most)
{
    const double stride = 0.8;
    double whole_ms = regions->problem->work_ms, most_ms = whole_ms;
    while (most_ms > whole_ms / regions->band_count / 2 && regions->count < most) {
        most_ms *= stride;
        for (int i = 0; i < regions->count; i++)
            while (regions->count < most && regions->items[i].open_ms > most_ms &&
                   vagueness_ms(regions, &regions->items[i]) > most_ms) {
                if (problem_spend(regions->problem, 1))
                    return;
                split(regions, i, middle_layer(regions, &regions->items[i]));
            }
    }
}

void regions_free(Regions *regions)
{
    for (int i = 0; i < regions->count; i++)
        free(regions->items[i].sides);
    free(regions->items);
    free(regions->layer_ms);
    free(regions->layer_bytes);
    free(regions->found_bytes);
}
