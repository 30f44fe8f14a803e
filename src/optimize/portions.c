#include "optimize/portions.h"

#include "framework/framework.h"
#include "predict/pace.h"

#include <math.h>
#include <string.h>

enum { MOST_PLACES = 256, MOST_CHOICES = 100000, MOST_STEPS = 2000000 };

/* Ways to give one rank its stretches, which may not fit. */
typedef struct {
    int *stretches; /* by choice, and then by chunk */
    int length;
} Choices;

typedef struct {
    const Pipeline *pipeline;
    Portions *portions;
    double least_ms, most_ms; /* of a rank's work */
    Choices *choices;         /* by rank */
    int *at_hand;             /* by chunk */
    int steps, choice_count, set_count;
} PortionLister;

static bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-3 * TOLERANCE * a;
}

/* See predict_apart(). */
static bool ranks_stand_apart(const PrefixSums *sums, const Places *places)
{
    for (int i = 0; i < sums->reuse_count; i++)
        if (sums->reuses[i].earlier || sums->reuses[i].later != sums->layer_count - 1)
            return false;
    for (int i = 2; i + 1 < places->count; i++) {
        Traffic cut = sums->cuts[places->positions[i]], first = sums->cuts[places->positions[1]];
        if (!is_near(cut.bytes, first.bytes) || !is_near(cut.gradient_bytes, first.gradient_bytes))
            return false;
    }
    return true;
}

static bool are_too_many(const PortionLister *lister)
{
    return lister->steps > MOST_STEPS || lister->choice_count * lister->set_count > MOST_CHOICES;
}

/* A rank holds at least one micro-batch in all its chunks at once. */
static bool may_hold(const PortionLister *lister, int rank, Load load)
{
    const Setup *setup = &lister->pipeline->problem->setup;
    const Placement *placement = &lister->pipeline->placements[rank];
    if (load_ms(&load) > lister->most_ms)
        return false;
    for (int t = 0; t < setup->model->tie_count; t++)
        load_drop_copies(&load, setup->ties[t], 1);
    load.replayed_bytes = 0;
    Memory memory =
        memory_of_stage(setup, &load, 0, 0, 1, placement->replicas, placement->capacity_bytes);
    return memory.total <= memory.budget * (1 + TOLERANCE);
}

static void choose(PortionLister *lister, int rank, int chunk, const Load *before)
{
    Choices *own = &lister->choices[rank];
    int chunks = lister->portions->chunks;
    if (chunk == chunks) {
        bool enough = load_ms(before) >= lister->least_ms;
        for (int c = 0; enough && c < chunks; c++)
            APPEND(own->stretches, own->length, lister->at_hand[c]);
        lister->choice_count += enough;
        return;
    }
    const Stretches *stage =
        &lister->portions->stages[pipeline_stage_of(lister->pipeline, rank, chunk)];
    for (int i = 0; i < stage->count && !are_too_many(lister); i++) {
        Load load = *before;
        load_add(&load, &stage->items[i].least);
        lister->at_hand[chunk] = i;
        lister->steps++;
        if (may_hold(lister, rank, load))
            choose(lister, rank, chunk + 1, &load);
    }
}

void portions_put_passes(const Portions *portions, StageTimes times, double *axes)
{
    double passes[] = {times.forward_ms, times.backward_ms, times.weight_ms};
    memcpy(axes, passes, portions->passes * sizeof *axes);
}

/* Of that rank of a prediction. */
static void add_portion(Portions *portions, const Pipeline *pipeline, const Prediction *prediction,
                        int rank, const int *stretches)
{
    int index = portions->count++, chunks = portions->chunks;
    double *at = &portions->at[index * portions->axes];
    memcpy(&portions->stretches[index * chunks], stretches, chunks * sizeof(int));
    at[PORTION_ENDING] = prediction->ranks[rank].sync_ms + prediction->ranks[rank].update_ms;
    for (int chunk = 0; chunk < chunks; chunk++) {
        const Stretch *stretch = portions_stretch(portions, pipeline, rank, index, chunk);
        int stage = pipeline_stage_of(pipeline, rank, chunk);
        portions_put_passes(portions,
                            pace_stage_times(&pipeline->problem->setup, prediction, stage),
                            &at[PORTION_PASSES + chunk * portions->passes]);
        at[PORTION_WORK] += load_ms(&stretch->least);
        portions->sizes[index] += stretch->size;
        portions->transfers[stage] = prediction->stages[stage].transfer;
    }
}

/* That choice of the rank, or its last if it has fewer. */
static const int *choice_of(const PortionLister *lister, int rank, int choice)
{
    const Choices *own = &lister->choices[rank];
    int chunks = lister->portions->chunks;
    return &own->stretches[MIN(choice * chunks, own->length - chunks)];
}

static void place_stages(const PortionLister *lister, int choice, int *first, int *ends)
{
    const Portions *portions = lister->portions;
    for (int rank = 0; rank < lister->pipeline->shape.ranks; rank++)
        for (int chunk = 0; chunk < portions->chunks; chunk++) {
            int s = pipeline_stage_of(lister->pipeline, rank, chunk);
            Stretch stretch = portions->stages[s].items[choice_of(lister, rank, choice)[chunk]];
            first[s] = portions->places.positions[stretch.from];
            ends[s] = portions->places.positions[stretch.from + stretch.size];
        }
}

static Plan plan_of_shape(const Pipeline *pipeline)
{
    Plan plan = plan_copy(&pipeline->problem->base);
    plan_set_even(&plan, pipeline->problem->setup.model, pipeline->stage_count);
    plan_set_replicas(&plan, pipeline->replicas);
    return plan;
}

static bool is_of_use(const PortionLister *lister, const RankPrediction *rank)
{
    return rank->memory.total <= rank->memory.budget &&
           rank->busy_ms * lister->pipeline->replicas <= lister->most_ms;
}

/* Fills in `kept`, by rank. False if time runs out. */
static bool weigh_choices(PortionLister *lister, const int *recomputed, Counts *kept)
{
    const Pipeline *pipeline = lister->pipeline;
    Problem *problem = pipeline->problem;
    int ranks = pipeline->shape.ranks, chunks = pipeline->shape.chunks, most = 0;
    for (int rank = 0; rank < ranks; rank++)
        most = MAX(most, lister->choices[rank].length / chunks);
    Plan plan = plan_of_shape(pipeline);
    int *ends = NEW(int, pipeline->stage_count);
    Prediction prediction = {0};
    bool ok = true;
    for (int choice = 0; ok && choice < most; choice++) {
        place_stages(lister, choice, plan.first, ends);
        ok = !problem_spend_prediction(problem, &plan) &&
             predict_apart(&problem->predictor, (StageRanges){&plan, ends}, recomputed, &prediction,
                           NULL);
        for (int rank = 0; ok && rank < ranks; rank++) {
            if (choice * chunks >= lister->choices[rank].length ||
                !is_of_use(lister, &prediction.ranks[rank]))
                continue;
            APPEND(kept[rank].items, kept[rank].count, lister->portions->count);
            add_portion(lister->portions, pipeline, &prediction, rank,
                        choice_of(lister, rank, choice));
        }
    }
    prediction_free(&prediction);
    plan_free(&plan);
    free(ends);
    return ok;
}

static bool add_set(PortionLister *lister, const int *recomputed)
{
    int ranks = lister->pipeline->shape.ranks;
    Counts *kept = NEW(Counts, ranks + 1);
    bool ok = weigh_choices(lister, recomputed, kept + 1);
    APPEND(lister->portions->sets, lister->portions->set_count, domains_of(kept, ranks + 1));
    for (int group = 1; group <= ranks; group++)
        free(kept[group].items);
    free(kept);
    return ok;
}

/* 1 unless one count of recomputed blocks is chosen for all stages. */
static int count_sets(const Portions *portions, const PrefixSums *sums)
{
    const Setup *setup = sums->setup;
    const int *at = portions->places.positions;
    int most = 0;
    if (!setup->variants.chooses || !framework_of(setup->settings.target)->stages_alike)
        return 1;
    for (const Stretches *own = portions->stages; own < portions->stages + portions->stage_count;
         own++)
        for (const Stretch *one = own->items; one < own->items + own->count; one++)
            most = MAX(most, prefix_sums_blocks(sums, at[one->from], at[one->from + one->size]));
    return most + 1;
}

static bool add_sets(PortionLister *lister)
{
    Portions *portions = lister->portions;
    int count = lister->set_count;
    size_t most = (size_t)count * lister->choice_count;
    for (int rank = 0; rank < lister->pipeline->shape.ranks; rank++)
        if (!lister->choices[rank].length)
            return true;
    portions->at = NEW(double, most * portions->axes);
    portions->stretches = NEW(int, most * portions->chunks);
    portions->sizes = NEW(int, most);
    int *recomputed = count > 1 ? NEW(int, portions->stage_count) : NULL;
    bool ok = true;
    for (int blocks = 0; ok && blocks < count; blocks++) {
        for (int s = 0; recomputed && s < portions->stage_count; s++)
            recomputed[s] = blocks;
        ok = add_set(lister, recomputed);
    }
    free(recomputed);
    return ok;
}

static bool list_all(Portions *portions, const Pipeline *pipeline, const PrefixSums *sums)
{
    Shape shape = pipeline->shape;
    double work_ms = pipeline->problem->work_ms;
    double most_ms = pipeline_target_ms(pipeline->problem, shape.ranks, pipeline->replicas) /
                     shape.microbatches * (1 + TOLERANCE);
    PortionLister lister = {.pipeline = pipeline,
                            .portions = portions,
                            .least_ms = work_ms * (1 - TOLERANCE) -
                                        (shape.ranks - 1) * fmin(most_ms, work_ms),
                            .most_ms = most_ms,
                            .choices = NEW(Choices, shape.ranks),
                            .at_hand = NEW(int, shape.chunks)};
    portions->stages = stretches_list(pipeline, sums, &portions->places, most_ms);
    portions->stage_count = pipeline->stage_count;
    portions->transfers = NEW(Transfer, pipeline->stage_count);
    for (int s = 0; s < pipeline->stage_count; s++)
        portions->most_stretches = MAX(portions->most_stretches, portions->stages[s].count);
    lister.set_count = count_sets(portions, sums);
    for (int rank = 0; rank < shape.ranks; rank++)
        choose(&lister, rank, 0, &(Load){0});
    problem_spend(pipeline->problem, lister.steps);
    bool ok = !are_too_many(&lister) && add_sets(&lister);
    for (int rank = 0; rank < shape.ranks; rank++)
        free(lister.choices[rank].stretches);
    free(lister.choices);
    free(lister.at_hand);
    return ok;
}

bool portions_list(Portions *portions, const Pipeline *pipeline)
{
    Problem *problem = pipeline->problem;
    const Plan *base = &problem->base;
    *portions = (Portions){0};
    if (!problem->is_chain || base->layer_count > MOST_PLACES)
        return false;
    int passes = problem->setup.schedule->defers_weights ? 3 : 2;
    *portions = (Portions){.places = problem_places(problem, base->order, base->layer_count),
                           .chunks = pipeline->shape.chunks,
                           .passes = passes,
                           .axes = PORTION_PASSES + passes * pipeline->shape.chunks};
    PrefixSums sums = prefix_sums_build(&problem->setup, base);
    bool ok = ranks_stand_apart(&sums, &portions->places) && list_all(portions, pipeline, &sums);
    prefix_sums_free(&sums);
    if (!ok)
        portions_free(portions);
    return ok;
}

void portions_offer(const Portions *portions, const Pipeline *pipeline, const int *chosen)
{
    int ranks = pipeline->shape.ranks, size = 0;
    for (int rank = 0; rank < ranks; rank++)
        size += portions->sizes[chosen[rank]];
    if (size != portions->places.count - 1)
        return;
    Plan plan = plan_of_shape(pipeline);
    for (int s = 0, place = 0; s < pipeline->stage_count; s++) {
        int rank = pipeline->rank_of[s];
        plan.first[s] = portions->places.positions[place];
        place += portions_stretch(portions, pipeline, rank, chosen[rank], s / ranks)->size;
    }
    problem_offer(pipeline->problem, &plan);
    plan_free(&plan);
}

void portions_free(Portions *portions)
{
    for (int i = 0; i < portions->set_count; i++)
        domains_free(&portions->sets[i]);
    stretches_free(portions->stages, portions->stage_count);
    places_free(&portions->places);
    free(portions->transfers);
    free(portions->at);
    free(portions->stretches);
    free(portions->sizes);
    free(portions->sets);
    *portions = (Portions){0};
}
