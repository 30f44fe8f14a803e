/* The search under a simulated schedule. Each shape of pipeline gets a bound and a first plan; the
 * promising ones are polished; and those that their bounds do not rule out are searched in full. */
#include "optimize/synchronous.h"

#include "base/alloc.h"
#include "optimize/chain.h"
#include "optimize/gap.h"
#include "optimize/polish.h"

#include <math.h>

enum { MOST_UNFIT_SHAPES = 8 };
/* Polishing seldom gains more than this. */
static const double PROMISING = 1.1;

typedef struct {
    Problem *problem;
    PrefixSums sums;
    Places places;
    Plan plan;
    Contenders all;
    const Pipeline *pipeline; /* at hand */
} ShapeSearch;

static int compare_scores(const void *a, const void *b)
{
    const Contender *left = a, *right = b;
    int order = score_better(right->score, left->score) - score_better(left->score, right->score);
    return order ? order : contenders_compare_bounds(a, b);
}

static double cost_of_stage(const void *context, int stage, int first, int end)
{
    const ShapeSearch *search = context;
    Slice slice = pipeline_slice(search->pipeline, &search->sums, stage, first, end);
    Memory memory = pipeline_memory(search->pipeline, &slice);
    if (memory.total > memory.budget)
        return INFINITY;
    if (is_for_capacity(search->problem))
        return isnan(memory.kv_tokens) ? -1e30 : -memory.kv_tokens;
    return pipeline_bound_ms(search->pipeline, &slice, NULL);
}

static double shortfall_of_stage(const void *context, int stage, int first, int end)
{
    const ShapeSearch *search = context;
    Slice slice = pipeline_slice(search->pipeline, &search->sums, stage, first, end);
    Memory memory = pipeline_memory(search->pipeline, &slice);
    return memory.total - memory.budget;
}

/* Offers the plan at hand, and remembers it if it is the contender's best. */
static void consider(ShapeSearch *search, Contender *contender)
{
    Plan *plan = &search->plan;
    bool allowed = pipeline_keeps_places(&search->places, plan);
    plan_set_replicas(plan, contender->replicas);
    Score score = allowed ? problem_offer(search->problem, plan) : contender->score;
    if (!score_better(score, contender->score))
        return;
    free(contender->first);
    contender->first = COPY(plan->first, plan->stage_count + 1);
    contender->score = score;
}

/* The cuts whose worst stage is best, by a bound on the step or by the shortfall of memory. */
static void cut_by_score(ShapeSearch *search, Contender *contender, bool by_shortfall)
{
    Problem *problem = search->problem;
    const Pipeline *pipeline = search->pipeline;
    double target_ms = by_shortfall || is_for_capacity(search->problem)
                           ? INFINITY
                           : problem_target(problem) * PROMISING;
    Cutter cutter = {.problem = problem,
                     .sums = &search->sums,
                     .places = &search->places,
                     .score = by_shortfall ? shortfall_of_stage : cost_of_stage,
                     .context = search,
                     .most_ms = target_ms / pipeline->shape.microbatches / pipeline->replicas,
                     .rough = !problem->is_chain && !by_shortfall &&
                              !is_for_capacity(search->problem) && isfinite(target_ms)};
    bool exact;
    double worst = chain_least_worst(&cutter, &search->plan, &exact);
    if (exact && problem->is_chain && !by_shortfall &&
        (pipeline->simulated || is_for_capacity(search->problem)))
        contender->bound = fmax(contender->bound, fmin(worst, target_ms));
    if (isinf(worst))
        return;
    consider(search, contender);
    chain_balance(&cutter, pipeline->shape.chunks > 1 && !by_shortfall ? 1e300 : worst,
                  &search->plan);
    consider(search, contender);
}

static double cost_if_it_fits(const void *context, int stage, int first, int end)
{
    return shortfall_of_stage(context, stage, first, end) > 0 ? INFINITY : 0;
}

/* Whether no cuts can both fit and keep to the cutoff, which needs no simulation. */
static bool is_hopeless(ShapeSearch *search, const Contender *contender)
{
    Problem *problem = search->problem;
    Pipeline pipeline;
    if (!(problem->request->cutoff_ms > 0) || !problem->is_chain ||
        !pipeline_sketch(&pipeline, problem, contender->ranks, contender->replicas))
        return false;
    search->pipeline = &pipeline;
    Cutter cutter = {.problem = problem,
                     .sums = &search->sums,
                     .places = &search->places,
                     .score = cost_if_it_fits,
                     .context = search,
                     .most_ms = problem->request->cutoff_ms / pipeline.shape.microbatches /
                                pipeline.replicas};
    bool exact = true,
         cut = chain_spread(&search->sums, &search->places, pipeline.stage_count, &search->plan);
    plan_set_replicas(&search->plan, contender->replicas);
    bool hopeless = !cut || (isinf(chain_least_worst(&cutter, &search->plan, &exact)) && exact &&
                             pipeline.simulated);
    search->pipeline = NULL;
    pipeline_free(&pipeline);
    return hopeless;
}

static void seed(ShapeSearch *search, Contender *contender, bool by_shortfall)
{
    Pipeline pipeline;
    if (is_hopeless(search, contender) ||
        !pipeline_build(&pipeline, search->problem, contender->ranks, contender->replicas)) {
        contender->bound = INFINITY;
        return;
    }
    search->pipeline = &pipeline;
    if (pipeline.simulated && !is_for_capacity(search->problem))
        contender->bound = pipeline_fluid_bound_ms(&pipeline, contender->bound);
    plan_set_even(&search->plan, search->problem->setup.model, pipeline.stage_count);
    consider(search, contender);
    if (chain_spread(&search->sums, &search->places, pipeline.stage_count, &search->plan)) {
        consider(search, contender);
        cut_by_score(search, contender, by_shortfall);
    }
    search->pipeline = NULL;
    pipeline_free(&pipeline);
}

static void polish_contenders(ShapeSearch *search)
{
    Problem *problem = search->problem;
    qsort(search->all.items, search->all.count, sizeof(Contender), compare_scores);
    for (int i = 0; i < (problem->request->quick ? 1 : search->all.count); i++) {
        const Contender *contender = &search->all.items[i];
        bool unfit = contender->score.shortfall_bytes > 0;
        bool promising = unfit ? contender->bound < problem_target(problem) || i == 0
                               : contender_may_win(problem, contender) &&
                                     contender->score.cost <= problem_target(problem) * PROMISING;
        double cutoff_ms = problem->request->cutoff_ms;
        promising &= !(cutoff_ms > 0) || contender->score.cost <= cutoff_ms * PROMISING;
        if (!contender->first || !promising || problem_spend(problem, 1))
            continue;
        chain_spread(&search->sums, &search->places,
                     contender->ranks * problem->setup.settings.chunks, &search->plan);
        plan_set_replicas(&search->plan, contender->replicas);
        for (int s = 0; s < search->plan.stage_count; s++)
            search->plan.first[s] = contender->first[s];
        pipeline_polish(problem, &search->places, &search->plan);
    }
}

static void search_contenders(ShapeSearch *search)
{
    Problem *problem = search->problem;
    contenders_gather_bound(&search->all);
    for (int i = 0; i < search->all.count && !problem_spend(problem, 1); i++)
        if (contender_may_win(problem, &search->all.items[i]))
            seed(search, &search->all.items[i], false);
    if (isinf(problem_target(problem)) &&
        !(problem->request->cutoff_ms > 0)) { /* the longest pipelines hold the least on each GPU */
        qsort(search->all.items, search->all.count, sizeof(Contender), contenders_compare_ranks);
        for (int i = 0; i < MIN(search->all.count, MOST_UNFIT_SHAPES); i++)
            seed(search, &search->all.items[i], true);
    }
    contenders_gather_bound(&search->all);
    if (is_for_capacity(search->problem))
        return;
    polish_contenders(search);
    contenders_gather_bound(&search->all);
    if (!problem->request->quick && isinf(problem_target(problem)))
        gap_find_any_fit(&search->all);
    if (!problem->request->quick && contenders_are_open(&search->all) &&
        isfinite(problem_target(problem)))
        gap_close(&search->all);
}

void solve_synchronous(Problem *problem)
{
    const Plan *base = &problem->base;
    ShapeSearch search = {.problem = problem,
                          .sums = prefix_sums_build(&problem->setup, base),
                          .places = problem_places(problem, base->order, base->layer_count),
                          .plan = plan_copy(base)};
    problem_allow(problem, FINISH_SHARE);
    search.all =
        contenders_list(problem, problem->is_chain ? search.places.count - 1 : base->layer_count);
    if (search.all.count)
        search_contenders(&search);
    contenders_free(&search.all);
    plan_free(&search.plan);
    places_free(&search.places);
    prefix_sums_free(&search.sums);
}
