/* The search where requests decode. The batch depends on the cuts, through the cache, so no sum
 * over layers bounds a plan. Each shape gets first plans; those of the best are polished; and where
 * there are few enough ways to cut, all are tried. */
#include "optimize/serving.h"

#include "base/alloc.h"
#include "optimize/chain.h"
#include "optimize/pipeline.h"
#include "optimize/polish.h"

#include <math.h>

/* Polishing seldom gains more than this, where all GPUs are alike. */
static const double PROMISING = 1.25;
/* For each second of the time limit. */
static const double MOST_TRIED = 15000;
enum { MOST_SHAPES = 100000 };

typedef struct {
    int ranks, replicas;
    double splits; /* the ways to cut it */
    bool settled;  /* none of them is better than the best plan so far, or none fits */
    int *first;    /* the cuts of its best plan, or NULL */
    Score score;   /* of that plan */
} ServingShape;

typedef struct {
    Problem *problem;
    PrefixSums sums;
    Places places;
    Plan plan;
    ServingShape *candidates;
    int count;
    bool complete;     /* they are all the shapes that there are */
    Pipeline pipeline; /* at hand */
} ServingSearch;

static double ways_to_choose(int count, int chosen)
{
    return round(exp(lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)));
}

/* Those with the most replicas first, for each number of ranks. */
static void list_candidates(ServingSearch *search)
{
    const Problem *problem = search->problem;
    int step = mesh_replica_step(problem->setup.mesh), pieces = search->places.count - 1;
    int most_ranks = MIN(problem->slots / step, pieces);
    for (int fewer = 0; fewer < problem->slots && search->count < MOST_SHAPES; fewer += step)
        for (int ranks = 1 + problem->request->needs_pipeline; ranks <= most_ranks; ranks++) {
            int replicas = problem->slots / ranks / step * step - fewer;
            if (replicas <= 0)
                break;
            if ((!problem->ranks || ranks == problem->ranks) &&
                (!problem->replicas.count || replicas == problem->replicas.items[0]))
                APPEND(search->candidates, search->count,
                       (ServingShape){.ranks = ranks,
                                      .replicas = replicas,
                                      .splits = ways_to_choose(pieces - 1, ranks - 1),
                                      .score = {INFINITY, INFINITY}});
        }
    search->complete = search->count < MOST_SHAPES && problem->is_chain;
}

static Memory memory_of(const ServingSearch *search, int stage, int first, int end)
{
    Slice slice = pipeline_slice(&search->pipeline, &search->sums, stage, first, end);
    return pipeline_memory(&search->pipeline, &slice);
}

static double shortfall_of_stage(const void *context, int stage, int first, int end)
{
    Memory memory = memory_of(context, stage, first, end);
    return memory.total - memory.budget;
}

static double crowding_of_stage(const void *context, int stage, int first, int end)
{
    Memory memory = memory_of(context, stage, first, end);
    return memory.total > memory.budget ? INFINITY
           : isnan(memory.kv_tokens)    ? -1e30
                                        : -memory.kv_tokens;
}

static void consider(ServingSearch *search, ServingShape *candidate)
{
    Plan *plan = &search->plan;
    if (!pipeline_keeps_places(&search->places, plan))
        return;
    Score score = problem_offer(search->problem, plan);
    if (!score_better(score, candidate->score))
        return;
    free(candidate->first);
    candidate->first = COPY(plan->first, plan->stage_count + 1);
    candidate->score = score;
}

static void spread(ServingSearch *search, const ServingShape *candidate)
{
    chain_spread(&search->sums, &search->places, candidate->ranks, &search->plan);
    plan_set_replicas(&search->plan, candidate->replicas);
}

/* Equal times, and the largest cache or, if nothing fits, the least lack. */
static void seed(ServingSearch *search, ServingShape *candidate)
{
    if (!pipeline_build(&search->pipeline, search->problem, candidate->ranks,
                        candidate->replicas)) {
        candidate->settled = true;
        return;
    }
    Cutter cutter = {.problem = search->problem,
                     .sums = &search->sums,
                     .places = &search->places,
                     .score = crowding_of_stage,
                     .context = search,
                     .most_ms = INFINITY};
    bool exact;
    spread(search, candidate);
    consider(search, candidate);
    if (isinf(chain_least_worst(&cutter, &search->plan, &exact))) {
        candidate->settled = exact;
        cutter.score = shortfall_of_stage;
        chain_least_worst(&cutter, &search->plan, &exact);
    }
    consider(search, candidate);
    pipeline_free(&search->pipeline);
}

static int compare_scores(const void *a, const void *b)
{
    const ServingShape *left = a, *right = b;
    int order = score_better(right->score, left->score) - score_better(left->score, right->score);
    return order ? order : left->ranks - right->ranks;
}

static void polish(ServingSearch *search, const ServingShape *candidate)
{
    spread(search, candidate);
    for (int s = 0; s < candidate->ranks; s++)
        search->plan.first[s] = candidate->first[s];
    pipeline_polish(search->problem, &search->places, &search->plan);
}

/* Tries every end for each stage from this one, which begins at `place`. */
static void exhaust(ServingSearch *search, int stage, int place)
{
    const Places *places = &search->places;
    int left = search->plan.stage_count - 1 - stage, last = places->count - 1;
    search->plan.first[stage] = places->positions[place];
    if (!left && places->reach[place] == last)
        problem_offer(search->problem, &search->plan);
    for (int end = place + 1; left && end <= MIN(places->reach[place], last - left) &&
                              !problem_spend(search->problem, 1);
         end++)
        exhaust(search, stage + 1, end);
}

/* The best shapes first, as long as their cuts are few enough. */
static void exhaust_candidates(ServingSearch *search)
{
    double allowed = MOST_TRIED * search->problem->request->time_limit_s;
    for (ServingShape *c = search->candidates; c < search->candidates + search->count; c++) {
        if (c->settled || c->splits > allowed)
            continue;
        allowed -= c->splits;
        spread(search, c);
        exhaust(search, 0, 0);
        c->settled = !problem_spend(search->problem, 0);
    }
}

static void search_candidates(ServingSearch *search)
{
    Problem *problem = search->problem;
    for (int i = 0; i < search->count && !problem_spend(problem, 1); i++)
        seed(search, &search->candidates[i]);
    qsort(search->candidates, search->count, sizeof(ServingShape), compare_scores);
    bool alike = problem->setup.variants.device_count == 1;
    for (int i = 0; i < search->count && !problem_spend(problem, 1); i++) {
        const ServingShape *c = &search->candidates[i];
        if (c->first && !c->settled &&
            (!alike || c->score.cost <= PROMISING * problem_target(problem)))
            polish(search, c);
    }
    if (!problem->request->quick)
        exhaust_candidates(search);
    bool proven = search->complete;
    for (int i = 0; i < search->count; i++)
        proven &= search->candidates[i].settled;
    problem->lower_bound_ms = proven ? problem_target(problem) : 0;
    problem->none_fits = isinf(problem->lower_bound_ms);
}

void solve_serving(Problem *problem)
{
    const Plan *base = &problem->base;
    ServingSearch search = {.problem = problem,
                            .sums = prefix_sums_build(&problem->setup, base),
                            .places = problem_places(problem, base->order, base->layer_count),
                            .plan = plan_copy(base)};
    problem_allow(problem, FINISH_SHARE);
    list_candidates(&search);
    if (search.count)
        search_candidates(&search);
    for (int i = 0; i < search.count; i++)
        free(search.candidates[i].first);
    free(search.candidates);
    plan_free(&search.plan);
    places_free(&search.places);
    prefix_sums_free(&search.sums);
}
