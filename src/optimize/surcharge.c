#include "optimize/surcharge.h"

#include "framework/framework.h"
#include "optimize/shares.h"

#include <math.h>

enum { MOST_PLACES = 256 };
/* Work that cannot fit may be charged anything. More would strain the relaxation. */
static const double STEEP = 8;

/* By stage, when its rank holds the most in all. */
static int *held_together(const Pipeline *pipeline)
{
    const Timetable *timetable = &pipeline->problem->predictor.timetable;
    int count = pipeline->stage_count, ranks = pipeline->shape.ranks;
    int *held = NEW(int, count), *now = NEW(int, count), *totals = NEW(int, 2 * (size_t)ranks);
    int *most = totals + ranks;
    for (int i = 0; i < timetable->actions.count; i++) {
        Action action = timetable->actions.items[i];
        int rank = pipeline->rank_of[action.stage],
            change = action_holds(timetable->schedule, action);
        now[action.stage] += change;
        totals[rank] += change;
        for (int s = 0; totals[rank] > most[rank] && s < count; s++)
            held[s] = pipeline->rank_of[s] == rank ? now[s] : held[s];
        most[rank] = MAX(most[rank], totals[rank]);
    }
    free(now);
    free(totals);
    return held;
}

/* The lower convex hull, from the least extra time on. Returns the most work. */
static double wrap(Shares shares, Surcharge *surcharge)
{
    Share corner = {.work_ms = 0, .extra_ms = INFINITY};
    for (int i = 0; i < shares.count; i++)
        corner.extra_ms = fmin(corner.extra_ms, shares.items[i].extra_ms);
    for (const Share *next = shares.items; next && shares.count;) {
        double slope = STEEP;
        next = NULL;
        for (const Share *own = shares.items; own < shares.items + shares.count; own++)
            if (own->work_ms > corner.work_ms &&
                own->extra_ms - corner.extra_ms <= slope * (own->work_ms - corner.work_ms)) {
                slope = (own->extra_ms - corner.extra_ms) / (own->work_ms - corner.work_ms);
                next = own;
            }
        APPEND(surcharge->pieces, surcharge->count,
               (Piece){corner.extra_ms - slope * corner.work_ms, slope});
        corner = next ? *next : corner;
    }
    double most_ms = 0;
    for (int i = 0; i < shares.count; i++)
        most_ms = fmax(most_ms, shares.items[i].work_ms);
    return most_ms;
}

/* Returns the most work that the ranks can have in all, or INFINITY if it cannot tell. */
static double find_each(const Sharing *sharing, Surcharges *surcharges)
{
    int ranks = sharing->pipeline->shape.ranks;
    double most_ms = 0;
    *surcharges = (Surcharges){NEW(Surcharge, ranks), ranks};
    for (int rank = 0; rank < ranks; rank++) {
        Shares shares;
        if (!shares_of_rank(sharing, rank, &shares)) {
            surcharges_free(surcharges);
            return INFINITY;
        }
        most_ms += wrap(shares, &surcharges->ranks[rank]);
        free(shares.items);
    }
    return most_ms;
}

/* Where all stages recompute as many blocks, those are at least so many. */
static int fewest_for_all(Sharing sharing)
{
    int most = sharing.most_blocks;
    for (; sharing.fewest_blocks < most; sharing.fewest_blocks++) {
        Surcharges surcharges;
        sharing.most_blocks = sharing.fewest_blocks;
        double most_ms = find_each(&sharing, &surcharges);
        surcharges_free(&surcharges);
        if (most_ms >= sharing.pipeline->least_ms * (1 - TOLERANCE))
            break;
    }
    return sharing.fewest_blocks;
}

/* Whether each rank could hold every layer in every chunk, as it is priced at its least. */
static bool is_carefree(const Sharing *sharing)
{
    const Pipeline *pipeline = sharing->pipeline;
    const PrefixSums *sums = sharing->sums;
    for (int s = 0; s < pipeline->stage_count; s++) {
        Slice slice = pipeline_slice(pipeline, sums, s, 0, sums->layer_count);
        Memory memory = pipeline_memory(pipeline, &slice);
        if (memory.total > memory.budget ||
            load_ms(&slice.load) > pipeline->least_ms * (1 + TOLERANCE))
            return false;
    }
    return true;
}

Surcharges surcharges_find(const Pipeline *pipeline)
{
    Problem *problem = pipeline->problem;
    const Plan *base = &problem->base;
    Surcharges surcharges = {0};
    if (!problem->is_chain || base->layer_count > MOST_PLACES ||
        problem->setup.schedule->forward_only)
        return surcharges;
    PrefixSums sums = prefix_sums_build(&problem->setup, base);
    Places places = problem_places(problem, base->order, base->layer_count);
    int *held = held_together(pipeline);
    Sharing sharing = {.pipeline = pipeline,
                       .sums = &sums,
                       .places = &places,
                       .held = held,
                       .most_ms =
                           pipeline_target_ms(problem, pipeline->shape.ranks, pipeline->replicas) /
                           pipeline->shape.microbatches,
                       .most_blocks = prefix_sums_blocks(&sums, 0, sums.layer_count)};
    if (!is_carefree(&sharing)) {
        if (problem->setup.variants.chooses &&
            framework_of(problem->setup.settings.target)->stages_alike)
            sharing.fewest_blocks = fewest_for_all(sharing);
        find_each(&sharing, &surcharges);
    }
    free(held);
    places_free(&places);
    prefix_sums_free(&sums);
    return surcharges;
}

void surcharges_free(Surcharges *surcharges)
{
    for (int rank = 0; rank < surcharges->count; rank++)
        free(surcharges->ranks[rank].pieces);
    free(surcharges->ranks);
    *surcharges = (Surcharges){0};
}

Piece surcharges_piece(const Surcharges *surcharges, int rank, double work_ms)
{
    Piece best = {0};
    for (int i = 0; rank < surcharges->count && i < surcharges->ranks[rank].count; i++) {
        Piece own = surcharges->ranks[rank].pieces[i];
        if (own.ms + own.per_work * work_ms > best.ms + best.per_work * work_ms)
            best = own;
    }
    return best;
}
