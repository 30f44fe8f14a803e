#include "optimize/relaxation.h"

#include "base/vector.h"

#include <math.h>
#include <string.h>

static const double SMALL = 1e-10, LEAST_PIVOT = 1e-6;

static double *inverse_row(const Relaxation *lp, int place)
{
    return &lp->inverse[(size_t)place * lp->size];
}

static double coefficient(const Relaxation *lp, int row, Column column)
{
    if (!column.stage)
        return column.index == row;
    return slopes_at(&lp->rows[row * lp->count + column.stage], &lp->points->items[column.index]) /
           lp->unit_ms;
}

/* Expresses the column at `place`, which only that row has, by the others. */
static void set_row(Relaxation *lp, int place, int row, const Slopes *slopes, bool timed)
{
    memcpy(&lp->rows[row * lp->count], slopes, lp->count * sizeof *slopes);
    lp->timed[row] = timed;
    double *own = inverse_row(lp, place), sign = place == lp->count ? -1 : 1;
    memset(own, 0, lp->size * sizeof *own);
    own[lp->count + row] = sign;
    lp->values[place] = -sign * slopes[0].by[0] / lp->unit_ms;
    for (int other = 1; other < lp->size; other++) {
        if (other == place)
            continue;
        double factor =
            -sign * (other == lp->count ? -timed : coefficient(lp, row, lp->basis[other]));
        add_multiple(own, inverse_row(lp, other), factor, lp->size);
        lp->values[place] += factor * lp->values[other];
    }
}

static int least_point(const CutPoints *points, const Domains *domains, int stage,
                       const Slopes *slopes)
{
    int best = domains->items[domains->first[stage]];
    for (int i = domains->first[stage]; i < domains->first[stage + 1]; i++)
        if (slopes_at(slopes, &points->items[domains->items[i]]) <
            slopes_at(slopes, &points->items[best]))
            best = domains->items[i];
    return best;
}

Relaxation relaxation_new(const CutPoints *points, const Domains *domains, const Slopes *path,
                          double unit_ms)
{
    int count = domains->stage_count, row_count = 2 * count + 8, size = count + row_count;
    Relaxation lp = {.points = points,
                     .count = count,
                     .row_count = row_count,
                     .size = size,
                     .unit_ms = unit_ms,
                     .rows = NEW(Slopes, (size_t)row_count * count),
                     .timed = NEW(bool, row_count),
                     .basis = NEW(Column, size),
                     .inverse = NEW(double, (size_t)size *size),
                     .values = NEW(double, size)};
    for (int place = 1; place < size; place++) {
        inverse_row(&lp, place)[place] = 1;
        lp.values[place] = place < count ? 1 : 1e9;
        lp.basis[place] = place < count
                              ? (Column){place, least_point(points, domains, place, &path[place])}
                              : (Column){0, place - count};
    }
    set_row(&lp, count, 0, path, true);
    lp.basis[count].index = -1;
    return lp;
}

Relaxation relaxation_copy(const Relaxation *relaxation)
{
    Relaxation copy = *relaxation;
    copy.rows = COPY(copy.rows, (size_t)copy.row_count * copy.count);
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
    return sizeof(Slopes) * relaxation->row_count * relaxation->count +
           sizeof(double) * relaxation->size * relaxation->size;
}

bool relaxation_add(Relaxation *relaxation, const Slopes *row, bool timed)
{
    int loosest = 0;
    for (int place = 1; place < relaxation->size; place++)
        if (place != relaxation->count && !relaxation->basis[place].stage &&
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
            value > SMALL && column.stage && !domains_has(domains, column.stage, column.index);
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

static void add_path(const Relaxation *lp, Slopes *sum, int row, double factor)
{
    add_multiple((double *)sum, (double *)&lp->rows[row * lp->count], factor,
                 lp->count * AXIS_COUNT);
}

/* Adds what a row of the inverse makes of each cut's points, without the cut's own equation. */
static void add_through(const Relaxation *lp, Slopes *sum, const double *inverse, double sign)
{
    for (int row = 0; row < lp->row_count; row++)
        if (inverse[lp->count + row] != 0)
            add_path(lp, sum, row, sign * inverse[lp->count + row] / lp->unit_ms);
}

typedef struct {
    Column column;
    double ratio, tolerance;
} Entrant;

/* The tolerance settles near ties for the largest pivot, as small ones ruin the inverse. */
static void consider(Entrant *best, Column column, double reduced_cost, double pivot)
{
    double cost = MAX(0, reduced_cost) + best->tolerance;
    if (pivot > LEAST_PIVOT && cost < best->ratio * pivot) {
        best->column = column;
        best->ratio = cost / pivot;
    }
}

/* A function of a cut's points. */
typedef struct {
    Slopes slopes;
    double constant;
} Affine;

static double affine_at(const Affine *affine, const CutPoint *point)
{
    return affine->constant + slopes_at(&affine->slopes, point);
}

/* Below 0 at any point that beats the best. */
static Affine margin_over(const Entrant *best, Affine cost, const Affine *pivot)
{
    if (isinf(best->ratio))
        return (Affine){.constant = -1};
    add_multiple(cost.slopes.by, pivot->slopes.by, -best->ratio, AXIS_COUNT);
    cost.constant += best->tolerance - best->ratio * pivot->constant;
    return cost;
}

/* This takes most of the time, so it rules out a point by one product instead of two. */
static void consider_points(Entrant *best, const CutPoints *points, const Domains *domains,
                            int stage, Affine cost, Affine pivot)
{
    Affine margin = margin_over(best, cost, &pivot);
    for (int i = domains->first[stage]; i < domains->first[stage + 1]; i++) {
        const CutPoint *point = &points->items[domains->items[i]];
        if (affine_at(&margin, point) >= 0)
            continue;
        consider(best, (Column){stage, domains->items[i]}, affine_at(&cost, point),
                 affine_at(&pivot, point));
        margin = margin_over(best, cost, &pivot);
    }
}

static Entrant choose_entering(const Relaxation *lp, const Domains *domains, int leaving,
                               double tolerance_ms)
{
    const double *duals = inverse_row(lp, lp->count), *own = inverse_row(lp, leaving);
    double sign = lp->values[leaving] < 0 ? -1 : 1;
    Entrant best = {.ratio = INFINITY, .tolerance = fmax(SMALL, tolerance_ms / lp->unit_ms)};
    for (int row = 0; row < lp->row_count; row++)
        consider(&best, (Column){0, row}, -duals[lp->count + row], sign * own[lp->count + row]);
    Slopes *costs = NEW(Slopes, 2 * (size_t)lp->count), *pivots = costs + lp->count;
    add_through(lp, costs, duals, -1);
    add_through(lp, pivots, own, sign);
    for (int s = 1; s < lp->count; s++)
        consider_points(&best, lp->points, domains, s, (Affine){costs[s], -duals[s]},
                        (Affine){pivots[s], sign * own[s]});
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
        shares[place] = own[column.stage] + dot(own + lp->count, entries, lp->row_count);
    }
    return shares;
}

bool relaxation_pivot(Relaxation *relaxation, const Domains *domains, double tolerance_ms)
{
    int leaving = choose_leaving(relaxation, domains), size = relaxation->size;
    Entrant entrant = leaving ? choose_entering(relaxation, domains, leaving, tolerance_ms)
                              : (Entrant){.ratio = INFINITY};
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

double relaxation_ms(const Relaxation *relaxation)
{
    return relaxation->values[relaxation->count] * relaxation->unit_ms;
}

double relaxation_weight(const Relaxation *relaxation, int row)
{
    double weight = -inverse_row(relaxation, relaxation->count)[relaxation->count + row];
    return relaxation->timed[row] && weight > SMALL && weight < 2 ? weight : 0;
}

void relaxation_mean_path(const Relaxation *relaxation, Slopes *path)
{
    double total = 0;
    for (int row = 0; row < relaxation->row_count; row++)
        total += relaxation_weight(relaxation, row);
    memset(path, 0, relaxation->count * sizeof *path);
    for (int row = 0; total > 0 && row < relaxation->row_count; row++)
        add_path(relaxation, path, row, relaxation_weight(relaxation, row) / total);
}

void relaxation_position(const Relaxation *relaxation, Slopes *position)
{
    memset(position, 0, relaxation->count * sizeof *position);
    for (int place = 1; place < relaxation->size; place++) {
        Column column = relaxation->basis[place];
        if (column.stage)
            add_multiple(position[column.stage].by, relaxation->points->items[column.index].at,
                         relaxation->values[place], AXIS_COUNT);
    }
}
