#include "optimize/relaxation.h"

#include <math.h>
#include <string.h>

static const double SMALL = 1e-10, LEAST_PIVOT = 1e-7;

static double *inverse_row(const Relaxation *lp, int place)
{
    return &lp->inverse[(size_t)place * lp->size];
}

static double dot(const Slopes *slopes, const CutPoint *point)
{
    double sum = 0;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        sum += slopes->by[axis] * point->at[axis];
    return sum;
}

static double coefficient(const Relaxation *lp, int row, Column column)
{
    if (!column.stage)
        return column.index == row;
    return dot(&lp->rows[row * lp->count + column.stage], &lp->points->items[column.index]) /
           lp->unit_ms;
}

static void add_multiple(double *restrict sum, const double *restrict more, double factor,
                         int count)
{
    for (int i = 0; factor != 0 && i < count; i++)
        sum[i] += factor * more[i];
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
        if (dot(slopes, &points->items[domains->items[i]]) < dot(slopes, &points->items[best]))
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
        double value = lp->values[place], length = 0;
        bool dropped =
            value > SMALL && column.stage && !domains_has(domains, column.stage, column.index);
        if (place == lp->count || (value > -SMALL && !dropped))
            continue;
        const double *own = inverse_row(lp, place);
        for (int i = 0; i < lp->size; i++)
            length += own[i] * own[i];
        if (value * value > most * length) {
            most = value * value / length;
            leaving = place;
        }
    }
    return leaving;
}

/* What a row of the inverse makes of a cut's points, without the cut's own equation. */
static Slopes slopes_through(const Relaxation *lp, const double *inverse, int stage)
{
    Slopes sum = {0};
    for (int row = 0; row < lp->row_count; row++)
        add_multiple(sum.by, lp->rows[row * lp->count + stage].by,
                     inverse[lp->count + row] / lp->unit_ms, AXIS_COUNT);
    return sum;
}

typedef struct {
    Column column;
    double ratio;
} Entrant;

/* The small addition settles ties for the largest pivot. */
static void consider(Entrant *best, Column column, double reduced_cost, double pivot)
{
    double cost = MAX(0, reduced_cost) + SMALL;
    if (pivot > LEAST_PIVOT && cost < best->ratio * pivot)
        *best = (Entrant){column, cost / pivot};
}

static Entrant choose_entering(const Relaxation *lp, const Domains *domains, int leaving)
{
    const double *duals = inverse_row(lp, lp->count), *own = inverse_row(lp, leaving);
    double sign = lp->values[leaving] < 0 ? -1 : 1;
    Entrant best = {.ratio = INFINITY};
    for (int row = 0; row < lp->row_count; row++)
        consider(&best, (Column){0, row}, -duals[lp->count + row], sign * own[lp->count + row]);
    for (int s = 1; s < lp->count; s++) {
        Slopes costs = slopes_through(lp, duals, s), pivots = slopes_through(lp, own, s);
        for (int i = domains->first[s]; i < domains->first[s + 1]; i++) {
            const CutPoint *point = &lp->points->items[domains->items[i]];
            double pivot = sign * (own[s] + dot(&pivots, point));
            if (pivot > LEAST_PIVOT)
                consider(&best, (Column){s, domains->items[i]}, -duals[s] - dot(&costs, point),
                         pivot);
        }
    }
    return best;
}

/* The column in terms of the basis. The caller frees it. */
static double *express(const Relaxation *lp, Column column)
{
    double *shares = NEW(double, 2 * (size_t)lp->size), *entries = shares + lp->size;
    entries[column.stage] = 1;
    for (int row = 0; row < lp->row_count; row++)
        entries[lp->count + row] = coefficient(lp, row, column);
    for (int place = 1; place < lp->size; place++) {
        const double *own = inverse_row(lp, place);
        double sum = own[column.stage];
        for (int i = lp->count; i < lp->size; i++)
            sum += own[i] * entries[i];
        shares[place] = sum;
    }
    return shares;
}

bool relaxation_pivot(Relaxation *relaxation, const Domains *domains)
{
    int leaving = choose_leaving(relaxation, domains), size = relaxation->size;
    Entrant entrant =
        leaving ? choose_entering(relaxation, domains, leaving) : (Entrant){.ratio = INFINITY};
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
    for (int row = 0; total > 0 && row < relaxation->row_count; row++) {
        double share = relaxation_weight(relaxation, row) / total;
        for (int s = 0; share > 0 && s < relaxation->count; s++)
            add_multiple(path[s].by, relaxation->rows[row * relaxation->count + s].by, share,
                         AXIS_COUNT);
    }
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
