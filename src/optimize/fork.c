#include "optimize/fork.h"

#include "optimize/paths.h"

#include <math.h>

/* What each kind of gain counts for, beside the work of a layer that is cut in two. They were
 * chosen by how fast the bounds rise. */
static const double BLEND = 0.1, TRAFFIC = 2, TAKEN_BACK = 8, STAGE = 30;
/* Of all the work: less is rounding. */
static const double LEAST_SHARE = 1e-6;

typedef struct {
    const CutPoints *points;
    const Relaxation *relaxation;
    const Domains *domains;
    Slopes *position, *mean;
    double least_ms;
    double *leverage; /* by cut: what work moved over it does to the paths, on average */
    Fork best;
    double gain_ms;
} Chooser;

static const CutPoint *point_at(const Chooser *chooser, int index)
{
    return &chooser->points->items[index];
}

static double work_at(const Chooser *chooser, int index)
{
    return point_at(chooser, index)->at[AXIS_WORK];
}

static void consider(Chooser *chooser, Fork fork, double gain_ms)
{
    if (gain_ms > chooser->gain_ms && domains_can_fork(chooser->domains, chooser->points, fork)) {
        chooser->best = fork;
        chooser->gain_ms = gain_ms;
    }
}

static double leverage_of(const Relaxation *relaxation, int stage)
{
    double sum = 0.1;
    for (int row = 0; row < relaxation->row_count; row++)
        sum += relaxation_weight(relaxation, row) *
               fabs(relaxation_row(relaxation, row)[stage * AXIS_COUNT + AXIS_WORK]);
    return sum;
}

/* How far the points that the relaxation blends for a cut lie from their mean. */
static double blend_ms(const Chooser *chooser, int stage)
{
    const Relaxation *relaxation = chooser->relaxation;
    double ms = 0, mean_ms = chooser->position[stage].by[AXIS_WORK];
    for (int place = 1; place < relaxation->size; place++)
        if (relaxation->basis[place].group == stage)
            ms += relaxation->values[place] *
                  fabs(work_at(chooser, relaxation->basis[place].index) - mean_ms);
    return ms;
}

/* What the blend saves in transfers, beside the better of two points. */
static double saved_ms(const Chooser *chooser, int stage, const int pair[2])
{
    double ms = 0;
    for (Axis axis = SUMMED_AXES; axis < AXIS_COUNT; axis++)
        ms += chooser->mean[stage].by[axis] *
              (fmin(point_at(chooser, pair[0])->at[axis], point_at(chooser, pair[1])->at[axis]) -
               chooser->position[stage].by[axis]);
    return fmax(0, ms);
}

/* Between the two neighbours in the cut's domain that the relaxation's cut lies between. */
static void consider_cut(Chooser *chooser, int stage)
{
    const int *item = chooser->domains->items + chooser->domains->first[stage];
    const int *last = chooser->domains->items + chooser->domains->first[stage + 1] - 1;
    double mean_ms = chooser->position[stage].by[AXIS_WORK], spread_ms = blend_ms(chooser, stage);
    while (item < last && work_at(chooser, item[1]) < mean_ms)
        item++;
    if (item == last || spread_ms < chooser->least_ms)
        return;
    double below_ms = mean_ms - work_at(chooser, item[0]);
    double above_ms = work_at(chooser, item[1]) - mean_ms;
    double gap_ms = fmin(below_ms, above_ms) > chooser->least_ms ? below_ms + above_ms : 0;
    consider(chooser, (Fork){FORK_POINT, stage, .last = item[0], .upper = below_ms > above_ms},
             chooser->leverage[stage] * (gap_ms + BLEND * spread_ms) +
                 TRAFFIC * saved_ms(chooser, stage, item));
}

/* The most work up to `work_ms` that a stage can have, and the least above that. */
static Window gap_around(const Chooser *chooser, int stage, double work_ms)
{
    const int *items = chooser->domains->items, *first = chooser->domains->first;
    Window gap = {-INFINITY, INFINITY};
    for (int from = first[stage], to = first[stage + 1]; from < first[stage + 1]; from++) {
        double from_ms = work_at(chooser, items[from]);
        while (to < first[stage + 2] && work_at(chooser, items[to]) - from_ms <= work_ms)
            to++;
        if (to < first[stage + 2])
            gap.most_ms = fmin(gap.most_ms, work_at(chooser, items[to]) - from_ms);
        if (to > first[stage + 1])
            gap.least_ms = fmax(gap.least_ms, work_at(chooser, items[to - 1]) - from_ms);
    }
    return gap;
}

/* Like blocks can shift from stage to stage at no cost, which no fork of one cut would stop. */
static void consider_stage(Chooser *chooser, int stage)
{
    double rounding_ms = TOLERANCE * chooser->points->whole.at[AXIS_WORK];
    double work_ms =
        chooser->position[stage + 1].by[AXIS_WORK] - chooser->position[stage].by[AXIS_WORK];
    Window gap = gap_around(chooser, stage, work_ms);
    double below_ms = work_ms - gap.least_ms, above_ms = gap.most_ms - work_ms;
    if (isinf(below_ms + above_ms) || fmin(below_ms, above_ms) < chooser->least_ms)
        return;
    gap = (Window){gap.least_ms + rounding_ms, gap.most_ms - rounding_ms};
    consider(chooser, (Fork){FORK_WORK, stage, .gap = gap, .upper = below_ms > above_ms},
             STAGE * fmin(chooser->leverage[stage], chooser->leverage[stage + 1]) *
                 (below_ms + above_ms));
}

static void consider_heavy_layer(Chooser *chooser, int index)
{
    const Relaxation *relaxation = chooser->relaxation;
    const CutPoints *points = chooser->points;
    uint64_t bit = (uint64_t)1 << index;
    double *shares = NEW(double, relaxation->count); /* of it, before each cut */
    for (int place = 1; place < relaxation->size; place++) {
        Column column = relaxation->basis[place];
        if (column.group && points->items[column.index].heavy & bit)
            shares[column.group] += relaxation->values[place];
    }
    for (int s = 1; s + 1 < relaxation->count; s++) {
        double taken = shares[s] - shares[s + 1];
        for (int cut = s; taken > 1e-6 && cut <= s + 1; cut++)
            consider(chooser, (Fork){FORK_HEAVY, cut, .heavy = bit, .upper = shares[cut] > 0.5},
                     TAKEN_BACK * taken * points->heavy[index].ms);
    }
    free(shares);
}

Fork fork_choose(const CutPoints *points, const Relaxation *relaxation, const Domains *domains)
{
    Chooser chooser = {.points = points,
                       .relaxation = relaxation,
                       .domains = domains,
                       .position = NEW(Slopes, relaxation->count),
                       .mean = NEW(Slopes, relaxation->count),
                       .least_ms = LEAST_SHARE * points->whole.at[AXIS_WORK],
                       .leverage = NEW(double, relaxation->count)};
    relaxation_position(relaxation, (double *)chooser.position);
    relaxation_mean_path(relaxation, (double *)chooser.mean);
    for (int s = 1; s < domains->stage_count; s++) {
        chooser.leverage[s] = leverage_of(relaxation, s);
        consider_cut(&chooser, s);
    }
    for (int s = 1; points->lattice && s + 1 < domains->stage_count; s++)
        consider_stage(&chooser, s);
    for (int i = 0; i < points->heavy_count; i++)
        consider_heavy_layer(&chooser, i);
    bool found = chooser.best.kind != FORK_NONE;
    for (int s = 1; !found && s < domains->stage_count; s++) {
        int first = domains->first[s], last = domains->first[s + 1] - 1;
        consider(&chooser, (Fork){FORK_POINT, s, .last = domains->items[(first + last) / 2]},
                 last - first);
    }
    free(chooser.position);
    free(chooser.mean);
    free(chooser.leverage);
    return chooser.best;
}
