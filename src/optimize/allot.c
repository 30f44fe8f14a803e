#include "optimize/allot.h"

#include "base/vector.h"
#include "optimize/knapsack.h"
#include "optimize/portion_paths.h"

#include <math.h>
#include <string.h>

/* The lowest bound goes first until the open lots take this much; then the latest does. */
static const double MOST_BYTES = 5e7;
/* A lot is relaxed again while that leaves less than this share of its portions. */
static const double GAIN = 0.8;
/* Shares of what a lot's bound lacks to the best plan: its longest path need only be known to
 * within the first, and its mean the second. */
static const double CLOSE = 0.4, ROUGH = 2e-4;
/* The weight of each position in their running mean. */
static const double NEWEST = 0.2;

typedef struct {
    const Pipeline *pipeline;
    const Portions *portions;
    Allotment *allotment;
    Knapsack knapsack;
    PortionPaths paths;
    double *position, *middle; /* the latter is the running mean, or NULL */
    double work_left;
} Allotter;

static double limit_ms(const Allotter *allotter)
{
    const Pipeline *pipeline = allotter->pipeline;
    return pipeline_target_ms(pipeline->problem, pipeline->shape.ranks, pipeline->replicas);
}

static bool is_refuted(const Allotter *allotter, const Lot *lot)
{
    return lot->bound_ms >= limit_ms(allotter);
}

/* True only once time is up: a lot is examined whole. */
static bool spend(Allotter *allotter, long work)
{
    allotter->work_left -= (double)work;
    return problem_spend(allotter->pipeline->problem, work);
}

static double find_path(Allotter *allotter, const double *position)
{
    spend(allotter, allotter->paths.finder.timetable->actions.count / 5);
    return portion_paths_longest(&allotter->paths, position);
}

/* False if the relaxation knows enough of the step at its position. Positions swing from one
 * extreme to another, so a path at their running mean is of use for longer, and is tried first. */
static bool add_row(Allotter *allotter, Lot *lot)
{
    const double *path = allotter->paths.path;
    double *position = allotter->position, known_ms = relaxation_ms(&lot->relaxation);
    int length = allotter->paths.length;
    known_ms += CLOSE * fabs(limit_ms(allotter) - known_ms) + TOLERANCE * known_ms;
    relaxation_position(&lot->relaxation, position);
    if (portion_paths_wrong_total(&allotter->paths, position))
        return relaxation_add(&lot->relaxation, path, false);
    if (!allotter->middle)
        allotter->middle = COPY(position, length);
    for (int i = 0; i < length; i++)
        allotter->middle[i] += NEWEST * (position[i] - allotter->middle[i]);
    find_path(allotter, allotter->middle);
    return (path[0] + dot(path, position, length) > known_ms ||
            find_path(allotter, position) > known_ms) &&
           relaxation_add(&lot->relaxation, path, true);
}

static void narrow(Allotter *allotter, Lot *lot, const double *path)
{
    spend(allotter, domains_size(&lot->domains) / 4 + 4L * lot->domains.stage_count);
    lot->bound_ms = fmax(lot->bound_ms, knapsack_narrow(&allotter->knapsack, &lot->domains, path,
                                                        limit_ms(allotter)));
}

static void narrow_by_mean(Allotter *allotter, Lot *lot)
{
    relaxation_mean_path(&lot->relaxation, allotter->paths.path);
    relaxation_add_limits(&lot->relaxation, allotter->paths.path);
    narrow(allotter, lot, allotter->paths.path);
}

/* The first path is the longest with each rank's first portion. */
static Relaxation first_relaxation(Allotter *allotter, const Domains *domains)
{
    enum { MORE_TIGHT = 8 };
    const Portions *portions = allotter->portions;
    size_t axes = portions->axes;
    for (int group = 1; group < domains->stage_count; group++)
        memcpy(&allotter->position[group * axes],
               &portions->at[domains->items[domains->first[group]] * axes], axes * sizeof(double));
    find_path(allotter, allotter->position);
    return relaxation_new((Coordinates){portions->at, portions->axes, portions->axes}, domains,
                          portions->stage_count + MORE_TIGHT, allotter->paths.path,
                          limit_ms(allotter));
}

static void relax(Allotter *allotter, Lot *lot)
{
    Relaxation *relaxation = &lot->relaxation;
    if (!relaxation->rows)
        *relaxation = first_relaxation(allotter, &lot->domains);
    for (int step = 1; step < 20 * relaxation->size && !is_refuted(allotter, lot); step++) {
        double tolerance_ms = ROUGH * (limit_ms(allotter) - lot->bound_ms);
        if ((!relaxation_pivot(relaxation, &lot->domains, tolerance_ms) &&
             !add_row(allotter, lot)) ||
            spend(allotter, relaxation_pivot_work(relaxation, &lot->domains)))
            break;
        if (relaxation_ms(relaxation) >= limit_ms(allotter))
            narrow_by_mean(allotter, lot);
    }
    if (!is_refuted(allotter, lot))
        narrow_by_mean(allotter, lot);
    for (int row = 0; row < relaxation->row_count && !is_refuted(allotter, lot); row++)
        if (relaxation_weight(relaxation, row) > 0)
            narrow(allotter, lot, relaxation_row(relaxation, row));
}

static void tighten(Allotter *allotter, Lot *lot)
{
    for (int size = INT_MAX;
         !is_refuted(allotter, lot) && domains_size(&lot->domains) < GAIN * size;) {
        const Portions *portions = allotter->portions;
        spend(allotter, (long)domains_size(&lot->domains) * portions->chunks / 8 +
                            (long)portions->stage_count * portions->places.count / 16);
        if (!knapsack_link(allotter->pipeline, portions, &lot->domains)) {
            lot->bound_ms = INFINITY;
            return;
        }
        size = domains_size(&lot->domains);
        portion_paths_clear(&allotter->paths);
        if (isinf(limit_ms(allotter))) /* any plan that fits will do */
            narrow(allotter, lot, allotter->paths.path);
        else
            relax(allotter, lot);
    }
}

/* The one that the relaxation takes most of. */
static int favourite_of(const Lot *lot, int group)
{
    const Relaxation *relaxation = &lot->relaxation;
    int portion = lot->domains.items[lot->domains.first[group]];
    double most = 0;
    for (int place = 1; place < relaxation->size; place++) {
        Column column = relaxation->basis[place];
        if (column.group == group && relaxation->values[place] > most &&
            domains_has(&lot->domains, group, column.index)) {
            most = relaxation->values[place];
            portion = column.index;
        }
    }
    return portion;
}

static void offer_favourites(const Allotter *allotter, const Lot *lot)
{
    int ranks = allotter->pipeline->shape.ranks, *chosen = NEW(int, ranks);
    for (int rank = 0; rank < ranks; rank++)
        chosen[rank] = favourite_of(lot, rank + 1);
    portions_offer(allotter->portions, allotter->pipeline, chosen);
    free(chosen);
}

static Lot lot_copy(const Lot *lot)
{
    Lot copy = *lot;
    copy.domains = domains_copy(&lot->domains);
    if (lot->relaxation.rows)
        copy.relaxation = relaxation_copy(&lot->relaxation);
    return copy;
}

static void lot_free(Lot *lot)
{
    domains_free(&lot->domains);
    relaxation_free(&lot->relaxation);
}

static void add_side(Allotment *allotment, Lot lot, const Parting *parting, bool upper)
{
    domains_sift(&lot.domains, parting->group, parting->upper, upper);
    lot.side = parting->sides[upper];
    APPEND(allotment->open, allotment->count, lot);
}

/* Takes over the lot. The side that the relaxation leans to comes last. */
static void split(Allotter *allotter, Lot lot)
{
    Parting parting =
        parting_choose(allotter->pipeline, allotter->portions, &lot.relaxation, &lot.domains,
                       allotter->allotment->costs, limit_ms(allotter) - lot.bound_ms);
    bool upper = parting.sides[1].moved_ms < parting.sides[0].moved_ms;
    spend(allotter, (long)relaxation_bytes(&lot.relaxation) / 300);
    add_side(allotter->allotment, lot_copy(&lot), &parting, !upper);
    add_side(allotter->allotment, lot, &parting, upper);
    free(parting.upper);
}

/* Takes over the lot. */
static void examine(Allotter *allotter, Lot lot)
{
    if (!is_refuted(allotter, &lot)) {
        double before_ms = lot.bound_ms;
        tighten(allotter, &lot);
        pseudocosts_learn(lot.side, fmin(lot.bound_ms, limit_ms(allotter)) - before_ms);
    }
    if (!is_refuted(allotter, &lot))
        offer_favourites(allotter, &lot);
    if (!is_refuted(allotter, &lot) && domains_size(&lot.domains) > allotter->pipeline->shape.ranks)
        split(allotter, lot);
    else
        lot_free(&lot);
}

/* Of equals, the latest. */
static int lowest_lot(const Allotment *allotment)
{
    int lowest = 0;
    for (int i = 1; i < allotment->count; i++)
        lowest = allotment->open[i].bound_ms <= allotment->open[lowest].bound_ms ? i : lowest;
    return lowest;
}

static Lot take_lot(Allotment *allotment)
{
    const Lot *latest = &allotment->open[allotment->count - 1];
    size_t bytes = relaxation_bytes(&latest->relaxation) + sizeof(int) * allotment->portions.count;
    int index = (double)bytes * allotment->count > MOST_BYTES ? allotment->count - 1
                                                              : lowest_lot(allotment);
    Lot lot = allotment->open[index];
    allotment->count--;
    memmove(&allotment->open[index], &allotment->open[index + 1],
            (allotment->count - index) * sizeof lot);
    return lot;
}

bool allotment_begin(Allotment *allotment, const Pipeline *pipeline)
{
    if (allotment->begun)
        return allotment->applies;
    Portions *portions = &allotment->portions;
    allotment->begun = true;
    allotment->applies = portions_list(portions, pipeline);
    allotment->costs = pseudocosts_new(pipeline);
    for (int i = 0; i < portions->set_count; i++)
        APPEND(allotment->open, allotment->count,
               (Lot){.domains = domains_copy(&portions->sets[i])});
    return allotment->applies;
}

double allotment_go_on(Allotment *allotment, const Pipeline *pipeline, double known_ms, double work)
{
    Allotter allotter = {.pipeline = pipeline,
                         .portions = &allotment->portions,
                         .allotment = allotment,
                         .knapsack = knapsack_new(pipeline, &allotment->portions),
                         .paths = portion_paths_new(pipeline, &allotment->portions),
                         .work_left = work};
    allotter.position = NEW(double, allotter.paths.length);
    while (allotment->count && allotter.work_left > 0 && !spend(&allotter, allotment->count / 8)) {
        Lot lot = take_lot(allotment);
        lot.bound_ms = fmax(lot.bound_ms, known_ms);
        examine(&allotter, lot);
    }
    knapsack_free(&allotter.knapsack);
    portion_paths_free(&allotter.paths);
    free(allotter.position);
    free(allotter.middle);
    return allotment->count ? fmax(known_ms, allotment->open[lowest_lot(allotment)].bound_ms)
                            : INFINITY;
}

void allotment_free(Allotment *allotment)
{
    for (int i = 0; i < allotment->count; i++)
        lot_free(&allotment->open[i]);
    portions_free(&allotment->portions);
    free(allotment->open);
    free(allotment->costs);
    *allotment = (Allotment){0};
}
