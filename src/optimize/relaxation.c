#include "optimize/relaxation.h"

#include "base/vector.h"

#include <math.h>
#include <string.h>

enum { SPARE_ROWS = 8 };
static const double SMALL = 1e-10, LEAST_PIVOT = 1e-6;

static double *inverse_row(const Relaxation *lp, int place)
{
    return &lp->inverse[(size_t)place * lp->size];
}

static const double *point_at(const Relaxation *lp, int index)
{
    return &lp->points.items[(size_t)index * lp->points.stride];
}

/* Of a path or a position. */
static int length_of(const Relaxation *lp)
{
    return lp->count * lp->points.axes;
}

const double *relaxation_row(const Relaxation *relaxation, int row)
{
    return &relaxation->rows[(size_t)row * length_of(relaxation)];
}

/* What one point of a group adds to a path. */
static double term_of(const Relaxation *lp, const double *path, Column column)
{
    int axes = lp->points.axes;
    return dot(&path[column.group * axes], point_at(lp, column.index), axes);
}

static double coefficient(const Relaxation *lp, int row, Column column)
{
    if (!column.group)
        return column.index == row;
    return term_of(lp, relaxation_row(lp, row), column) / lp->unit_ms;
}

/* Expresses the column at `place`, which only that row has, by the others. */
static void set_row(Relaxation *lp, int place, int row, const double *path, bool timed)
{
    memcpy(&lp->rows[(size_t)row * length_of(lp)], path, length_of(lp) * sizeof *path);
    lp->timed[row] = timed;
    double *own = inverse_row(lp, place), sign = place == lp->count ? -1 : 1;
    memset(own, 0, lp->size * sizeof *own);
    own[lp->count + row] = sign;
    lp->values[place] = -sign * path[0] / lp->unit_ms;
    for (int other = 1; other < lp->size; other++) {
        if (other == place)
            continue;
        double factor =
            -sign * (other == lp->count ? -timed : coefficient(lp, row, lp->basis[other]));
        add_multiple(own, inverse_row(lp, other), factor, lp->size);
        lp->values[place] += factor * lp->values[other];
    }
}

static Column least_point(const Relaxation *lp, const Domains *domains, int group,
                          const double *path)
{
    Column best = {group, domains->items[domains->first[group]]};
    for (int i = domains->first[group]; i < domains->first[group + 1]; i++) {
        Column column = {group, domains->items[i]};
        if (term_of(lp, path, column) < term_of(lp, path, best))
            best = column;
    }
    return best;
}

Relaxation relaxation_new(Coordinates points, const Domains *domains, int most_tight,
                          const double *path, double unit_ms)
{
    int count = domains->stage_count, row_count = most_tight + SPARE_ROWS, size = count + row_count;
    Relaxation lp = {.points = points,
                     .count = count,
                     .row_count = row_count,
                     .size = size,
                     .unit_ms = unit_ms,
                     .rows = NEW(double, (size_t)row_count *count *points.axes),
                     .timed = NEW(bool, row_count),
                     .basis = NEW(Column, size),
                     .inverse = NEW(double, (size_t)size *size),
                     .values = NEW(double, size)};
    for (int place = 1; place < size; place++) {
        inverse_row(&lp, place)[place] = 1;
        lp.values[place] = place < count ? 1 : 1e9;
        lp.basis[place] =
            place < count ? least_point(&lp, domains, place, path) : (Column){0, place - count};
    }
    set_row(&lp, count, 0, path, true);
    lp.basis[count].index = -1;
    return lp;
}

Relaxation relaxation_copy(const Relaxation *relaxation)
{
    Relaxation copy = *relaxation;
    copy.rows = COPY(copy.rows, (size_t)copy.row_count * length_of(relaxation));
    copy.timed = COPY(copy.timed, copy.row_count);
    copy.basis = COPY(copy.basis, copy.size);
    copy.inverse = COPY(copy.inverse, (size_t)copy.size * copy.size);
    copy.values = COPY(copy.values, copy.size);
    return copy;
}

void relaxation_free(Relaxation *relaxation)
{
    free(relaxation->rows);
    free(relaxation->timed);
    free(relaxation->basis);
    free(relaxation->inverse);
    free(relaxation->values);
}

size_t relaxation_bytes(const Relaxation *relaxation)
{
    return sizeof(double) * relaxation->row_count * length_of(relaxation) +
           sizeof(double) * relaxation->size * relaxation->size;
}

bool relaxation_add(Relaxation *relaxation, const double *row, bool timed)
{
    int loosest = 0;
    for (int place = 1; place < relaxation->size; place++)
        if (place != relaxation->count && !relaxation->basis[place].group &&
            (!loosest || relaxation->values[place] > relaxation->values[loosest]))
            loosest = place;
    if (loosest)
        set_row(relaxation, loosest, relaxation->basis[loosest].index, row, timed);
    return loosest;
}

/* The column furthest from being allowed, for the length of its edge; 0 if all are. */
static int choose_leaving(const Relaxation *lp, const Domains *domains)
{
    int leaving = 0;
    double most = 0;
    for (int place = 1; place < lp->size; place++) {
        Column column = lp->basis[place];
        double value = lp->values[place];
        bool dropped =
            value > SMALL && column.group && !domains_has(domains, column.group, column.index);
        if (place == lp->count || (value > -SMALL && !dropped))
            continue;
        const double *own = inverse_row(lp, place);
        double length = dot(own, own, lp->size);
        if (value * value > most * length) {
            most = value * value / length;
            leaving = place;
        }
    }
    return leaving;
}

static void add_path(const Relaxation *lp, double *sum, int row, double factor)
{
    add_multiple(sum, relaxation_row(lp, row), factor, length_of(lp));
}

/* Adds what a row of the inverse makes of each group's points, without the group's own equation. */
static void add_through(const Relaxation *lp, double *sum, const double *inverse, double sign)
{
    for (int row = 0; row < lp->row_count; row++)
        if (inverse[lp->count + row] != 0)
            add_path(lp, sum, row, sign * inverse[lp->count + row] / lp->unit_ms);
}

typedef struct {
    Column column;
    double ratio, tolerance;
} Entering;

/* The tolerance settles near ties for the largest pivot, as small ones ruin the inverse. */
static void consider(Entering *best, Column column, double reduced_cost, double pivot)
{
    double cost = MAX(0, reduced_cost) + best->tolerance;
    if (pivot > LEAST_PIVOT && cost < best->ratio * pivot) {
        best->column = column;
        best->ratio = cost / pivot;
    }
}

/* A function of a group's points. */
typedef struct {
    double *slopes, constant;
} Affine;

/* Makes it one that is below 0 at any point that beats the best. */
static void find_margin(Affine *margin, const Entering *best, Affine cost, Affine pivot, int axes)
{
    bool any = isinf(best->ratio);
    for (int i = 0; i < axes; i++)
        margin->slopes[i] = any ? 0 : cost.slopes[i] - best->ratio * pivot.slopes[i];
    margin->constant = any ? -1 : cost.constant + best->tolerance - best->ratio * pivot.constant;
}

/* This takes most of the time, so it rules out a point by one product instead of two. */
static void consider_points(Entering *best, const Relaxation *lp, const Domains *domains, int group,
                            Affine cost, Affine pivot, Affine margin)
{
    int axes = lp->points.axes;
    find_margin(&margin, best, cost, pivot, axes);
    for (int i = domains->first[group]; i < domains->first[group + 1]; i++) {
        const double *point = point_at(lp, domains->items[i]);
        if (margin.constant + dot(margin.slopes, point, axes) >= 0)
            continue;
        consider(best, (Column){group, domains->items[i]},
                 cost.constant + dot(cost.slopes, point, axes),
                 pivot.constant + dot(pivot.slopes, point, axes));
        find_margin(&margin, best, cost, pivot, axes);
    }
}

static Entering choose_entering(const Relaxation *lp, const Domains *domains, int leaving,
                                double tolerance_ms)
{
    const double *duals = inverse_row(lp, lp->count), *own = inverse_row(lp, leaving);
    double sign = lp->values[leaving] < 0 ? -1 : 1;
    Entering best = {.ratio = INFINITY, .tolerance = fmax(SMALL, tolerance_ms / lp->unit_ms)};
    for (int row = 0; row < lp->row_count; row++)
        consider(&best, (Column){0, row}, -duals[lp->count + row], sign * own[lp->count + row]);
    int axes = lp->points.axes;
    double *costs = NEW(double, 2 * (size_t)length_of(lp)), *pivots = costs + length_of(lp);
    add_through(lp, costs, duals, -1);
    add_through(lp, pivots, own, sign);
    for (int g = 1; g < lp->count; g++) /* the first slopes of the costs are free for the margin */
        consider_points(&best, lp, domains, g, (Affine){&costs[g * axes], -duals[g]},
                        (Affine){&pivots[g * axes], sign * own[g]}, (Affine){costs});
    free(costs);
    return best;
}

/* The column in terms of the basis. The caller frees it. */
static double *express(const Relaxation *lp, Column column)
{
    double *shares = NEW(double, 2 * (size_t)lp->size), *entries = shares + lp->size;
    for (int row = 0; row < lp->row_count; row++)
        entries[row] = coefficient(lp, row, column);
    for (int place = 1; place < lp->size; place++) {
        const double *own = inverse_row(lp, place);
        shares[place] = own[column.group] + dot(own + lp->count, entries, lp->row_count);
    }
    return shares;
}

bool relaxation_pivot(Relaxation *relaxation, const Domains *domains, double tolerance_ms)
{
    int leaving = choose_leaving(relaxation, domains), size = relaxation->size;
    Entering entrant = leaving ? choose_entering(relaxation, domains, leaving, tolerance_ms)
                               : (Entering){.ratio = INFINITY};
    if (isinf(entrant.ratio))
        return false;
    double *shares = express(relaxation, entrant.column), *own = inverse_row(relaxation, leaving);
    for (int i = 0; i < size; i++)
        own[i] /= shares[leaving];
    relaxation->values[leaving] /= shares[leaving];
    relaxation->basis[leaving] = entrant.column;
    for (int place = 1; place < size; place++)
        if (place != leaving) {
            add_multiple(inverse_row(relaxation, place), own, -shares[place], size);
            relaxation->values[place] -= shares[place] * relaxation->values[leaving];
        }
    free(shares);
    return true;
}

long relaxation_pivot_work(const Relaxation *relaxation, const Domains *domains)
{
    return domains_size(domains) / 12 + relaxation->size * relaxation->size / 40;
}

double relaxation_ms(const Relaxation *relaxation)
{
    return relaxation->values[relaxation->count] * relaxation->unit_ms;
}

static double dual_of(const Relaxation *lp, int row)
{
    return -inverse_row(lp, lp->count)[lp->count + row];
}

double relaxation_weight(const Relaxation *relaxation, int row)
{
    double weight = dual_of(relaxation, row);
    return relaxation->timed[row] && weight > SMALL && weight < 2 ? weight : 0;
}

void relaxation_mean_path(const Relaxation *relaxation, double *path)
{
    double total = 0;
    for (int row = 0; row < relaxation->row_count; row++)
        total += relaxation_weight(relaxation, row);
    memset(path, 0, length_of(relaxation) * sizeof *path);
    for (int row = 0; total > 0 && row < relaxation->row_count; row++)
        add_path(relaxation, path, row, relaxation_weight(relaxation, row) / total);
}

void relaxation_add_limits(const Relaxation *relaxation, double *path)
{
    for (int row = 0; row < relaxation->row_count; row++)
        if (!relaxation->timed[row])
            add_path(relaxation, path, row, CLAMP(dual_of(relaxation, row), 0, 100));
}

void relaxation_position(const Relaxation *relaxation, double *position)
{
    int axes = relaxation->points.axes;
    memset(position, 0, length_of(relaxation) * sizeof *position);
    for (int place = 1; place < relaxation->size; place++) {
        Column column = relaxation->basis[place];
        if (column.group)
            add_multiple(&position[column.group * axes], point_at(relaxation, column.index),
                         relaxation->values[place], axes);
    }
}
