#include "optimize/polish.h"

#include "base/alloc.h"

typedef struct {
    Problem *problem;
    const Places *places;
    Plan *plan;
    int *at; /* by cut: its place */
    Score score;
    int worst_rank;
} Polisher;

static bool shift(Polisher *polisher, int first_cut, int last_cut, int by)
{
    const Places *places = polisher->places;
    int *at = polisher->at;
    for (int c = first_cut; c <= last_cut; c++)
        at[c] += by;
    bool valid = at[first_cut - 1] < at[first_cut] && at[last_cut] < at[last_cut + 1];
    for (int c = first_cut - 1; valid && c <= last_cut; c++) {
        valid = at[c + 1] <= places->reach[at[c]];
        polisher->plan->first[c + 1] = places->positions[at[c + 1]];
    }
    return valid;
}

static void note_worst_rank(Polisher *polisher)
{
    const Prediction *prediction = &polisher->problem->prediction;
    polisher->worst_rank = !prediction->fits ? prediction->fullest_rank
                           : prediction->limit == LIMIT_LINK
                               ? prediction->stages[prediction->limit_at].rank
                               : prediction->limit_at;
}

/* Moves a run of cuts, and leaves them there if that is better. */
static bool try_shift(Polisher *polisher, int first_cut, int last_cut, int by)
{
    if (problem_spend(polisher->problem, 1))
        return false;
    if (shift(polisher, first_cut, last_cut, by)) {
        Score score = problem_offer(polisher->problem, polisher->plan);
        if (score_better(score, polisher->score)) {
            polisher->score = score;
            note_worst_rank(polisher);
            return true;
        }
    }
    for (int c = first_cut; c <= last_cut; c++)
        polisher->plan->first[c] = polisher->places->positions[polisher->at[c] -= by];
    return false;
}

static bool move_single_cuts(Polisher *polisher)
{
    bool gained = false;
    for (int c = 1; c < polisher->plan->stage_count; c++) {
        int room = polisher->at[c + 1] - polisher->at[c - 1];
        for (int by = 1; by < room; by += by < 4 ? 1 : by)
            while (try_shift(polisher, c, c, by) || try_shift(polisher, c, c, -by))
                gained = true;
    }
    return gained;
}

/* Passes a layer from a stage to any other, through those between. */
static bool relieve_stage(Polisher *polisher, int from)
{
    for (int to = 0; to < polisher->plan->stage_count; to++)
        if (abs(to - from) > 1 && (to < from ? try_shift(polisher, to + 1, from, 1)
                                             : try_shift(polisher, from + 1, to, -1)))
            return true;
    return false;
}

static bool relieve_worst_rank(Polisher *polisher)
{
    const Setup *setup = &polisher->problem->setup;
    int chunks = setup->settings.chunks, ranks = polisher->plan->stage_count / chunks;
    for (int chunk = 0; chunk < chunks; chunk++)
        if (relieve_stage(polisher,
                          schedule_stage_of(setup->schedule, ranks, polisher->worst_rank, chunk)))
            return true;
    return false;
}

/* A token waits for every stage in turn, and the least cache bounds the batch of all. */
static bool relieve_any_stage(Polisher *polisher)
{
    for (int s = 0; polisher->problem->setup.traits & DECODES && s < polisher->plan->stage_count;
         s++)
        if (relieve_stage(polisher, s))
            return true;
    return false;
}

void pipeline_polish(Problem *problem, const Places *places, Plan *plan)
{
    Polisher polisher = {.problem = problem,
                         .places = places,
                         .plan = plan,
                         .at = NEW(int, plan->stage_count + 1),
                         .score = problem_offer(problem, plan)};
    for (int c = 0; c <= plan->stage_count; c++)
        polisher.at[c] = places_find(places, plan->first[c]);
    bool runs = polisher.score.gpus > 0;
    if (runs)
        note_worst_rank(&polisher);
    while (runs && (relieve_worst_rank(&polisher) || move_single_cuts(&polisher) ||
                    relieve_any_stage(&polisher)))
        continue;
    free(polisher.at);
}
