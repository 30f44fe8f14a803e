/* The search under a simulated schedule. Each shape of pipeline gets a bound and a first plan; the
 * promising ones are polished; and those that their bounds do not rule out are searched in full. */
#include "optimize/synchronous.h"

#include "base/alloc.h"
#include "optimize/anneal.h"
#include "optimize/branch.h"
#include "optimize/chain.h"
#include "optimize/pipeline.h"
#include "optimize/polish.h"
#include "optimize/refute.h"

#include <math.h>

enum { MOST_UNFIT_SHAPES = 8 };
/* Polishing seldom gains more than this. */
static const double PROMISING = 1.1;
/* Of the time limit, for listing a graph's cuts. */
static const double LISTING_SHARE = 0.35;

typedef struct {
    int ranks, replicas;
    double bound; /* on the cost of any plan that fits */
    int *first;   /* the cuts of its first plan, or NULL */
    Score score;  /* of that plan */
    Branch plans; /* that may yet be better */
} Candidate;

typedef struct {
    Problem *problem;
    PrefixSums sums;
    Places places;
    Plan plan;
    Candidate *candidates;
    int count;
    const Pipeline *pipeline; /* at hand */
} ShapeSearch;

static int compare_bounds(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    if (left->bound != right->bound)
        return left->bound < right->bound ? -1 : 1;
    return left->ranks != right->ranks ? right->ranks - left->ranks
                                       : right->replicas - left->replicas;
}

static int compare_scores(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    int order = score_better(right->score, left->score) - score_better(left->score, right->score);
    return order ? order : compare_bounds(a, b);
}

static bool is_for_capacity(const ShapeSearch *search)
{
    return search->problem->setup.settings.objective == OBJECTIVE_CAPACITY;
}

static void list_candidates(ShapeSearch *search)
{
    const Problem *problem = search->problem;
    const Settings *settings = &problem->setup.settings;
    double work_ms = load_ms(&search->sums.least_before[search->sums.layer_count]), dearest_ms = 0;
    for (int i = 0; i < search->sums.layer_count; i++)
        dearest_ms = fmax(dearest_ms, load_ms(setup_least_load(&problem->setup, i)));
    int places = problem->is_chain ? search->places.count - 1 : search->sums.layer_count;
    int step = mesh_replica_step(problem->setup.mesh);
    for (int replicas = step; replicas <= problem->slots; replicas += step) {
        int microbatches = setup_microbatches(&problem->setup, 1, replicas);
        if (!microbatches || (problem->replicas.count && replicas != problem->replicas.items[0]))
            continue;
        for (int ranks = 1 + problem->request->needs_pipeline;
             ranks <= MIN(problem->slots / replicas, places / settings->chunks); ranks++) {
            double bound = fmax(pipeline_work_bound_ms(problem, microbatches, ranks, 0, work_ms),
                                microbatches * dearest_ms);
            if (!problem->ranks || ranks == problem->ranks)
                APPEND(search->candidates, search->count,
                       (Candidate){ranks, replicas, is_for_capacity(search) ? -INFINITY : bound,
                                   .score = {INFINITY, INFINITY}});
        }
    }
    if (search->count)
        qsort(search->candidates, search->count, sizeof(Candidate), compare_bounds);
}

static double cost_of_stage(const void *context, int stage, int first, int end)
{
    const ShapeSearch *search = context;
    Slice slice = pipeline_slice(search->pipeline, &search->sums, stage, first, end);
    Memory memory = pipeline_memory(search->pipeline, &slice);
    if (memory.total > memory.budget)
        return INFINITY;
    if (is_for_capacity(search))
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

/* Offers the plan at hand, and remembers it if it is the candidate's best. */
static void consider(ShapeSearch *search, Candidate *candidate)
{
    Plan *plan = &search->plan;
    bool allowed = pipeline_keeps_places(&search->places, plan);
    plan_set_replicas(plan, candidate->replicas);
    Score score = allowed ? problem_offer(search->problem, plan) : candidate->score;
    if (!score_better(score, candidate->score))
        return;
    free(candidate->first);
    candidate->first = COPY(plan->first, plan->stage_count + 1);
    candidate->score = score;
}

/* The cuts whose worst stage is best, by a bound on the step or by the shortfall of memory. */
static void cut_by_score(ShapeSearch *search, Candidate *candidate, bool by_shortfall)
{
    Problem *problem = search->problem;
    const Pipeline *pipeline = search->pipeline;
    double target_ms =
        by_shortfall || is_for_capacity(search) ? INFINITY : problem_target(problem) * PROMISING;
    Cutter cutter = {.problem = problem,
                     .sums = &search->sums,
                     .places = &search->places,
                     .score = by_shortfall ? shortfall_of_stage : cost_of_stage,
                     .context = search,
                     .most_ms = target_ms / pipeline->shape.microbatches / pipeline->replicas};
    bool exact;
    double worst = chain_least_worst(&cutter, &search->plan, &exact);
    if (exact && problem->is_chain && !by_shortfall &&
        (pipeline->simulated || is_for_capacity(search)))
        candidate->bound = fmax(candidate->bound, fmin(worst, target_ms));
    if (isinf(worst))
        return;
    consider(search, candidate);
    chain_balance(&cutter, pipeline->shape.chunks > 1 && !by_shortfall ? 1e300 : worst,
                  &search->plan);
    consider(search, candidate);
}

static double cost_if_it_fits(const void *context, int stage, int first, int end)
{
    return shortfall_of_stage(context, stage, first, end) > 0 ? INFINITY : 0;
}

/* Whether no cuts can both fit and keep to the cutoff, which needs no simulation. */
static bool is_hopeless(ShapeSearch *search, const Candidate *candidate)
{
    Problem *problem = search->problem;
    Pipeline pipeline;
    if (!(problem->request->cutoff_ms > 0) || !problem->is_chain ||
        !pipeline_sketch(&pipeline, problem, candidate->ranks, candidate->replicas))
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
    plan_set_replicas(&search->plan, candidate->replicas);
    bool hopeless = !cut || (isinf(chain_least_worst(&cutter, &search->plan, &exact)) && exact &&
                             pipeline.simulated);
    search->pipeline = NULL;
    pipeline_free(&pipeline);
    return hopeless;
}

static void seed(ShapeSearch *search, Candidate *candidate, bool by_shortfall)
{
    Pipeline pipeline;
    if (is_hopeless(search, candidate) ||
        !pipeline_build(&pipeline, search->problem, candidate->ranks, candidate->replicas)) {
        candidate->bound = INFINITY;
        return;
    }
    search->pipeline = &pipeline;
    if (pipeline.simulated && !is_for_capacity(search))
        candidate->bound = pipeline_fluid_bound_ms(&pipeline, candidate->bound);
    plan_set_even(&search->plan, search->problem->setup.model, pipeline.stage_count);
    consider(search, candidate);
    if (chain_spread(&search->sums, &search->places, pipeline.stage_count, &search->plan)) {
        consider(search, candidate);
        cut_by_score(search, candidate, by_shortfall);
    }
    search->pipeline = NULL;
    pipeline_free(&pipeline);
}

static bool may_win(const ShapeSearch *search, const Candidate *candidate)
{
    return is_for_capacity(search) ||
           candidate->bound <
               pipeline_target_ms(search->problem, candidate->ranks, candidate->replicas);
}

static void polish_candidates(ShapeSearch *search)
{
    Problem *problem = search->problem;
    qsort(search->candidates, search->count, sizeof(Candidate), compare_scores);
    for (int i = 0; i < (problem->request->quick ? 1 : search->count); i++) {
        const Candidate *candidate = &search->candidates[i];
        bool unfit = candidate->score.shortfall_bytes > 0;
        bool promising = unfit ? candidate->bound < problem_target(problem) || i == 0
                               : may_win(search, candidate) &&
                                     candidate->score.cost <= problem_target(problem) * PROMISING;
        double cutoff_ms = problem->request->cutoff_ms;
        promising &= !(cutoff_ms > 0) || candidate->score.cost <= cutoff_ms * PROMISING;
        if (!candidate->first || !promising || problem_spend(problem, 1))
            continue;
        chain_spread(&search->sums, &search->places,
                     candidate->ranks * problem->setup.settings.chunks, &search->plan);
        plan_set_replicas(&search->plan, candidate->replicas);
        for (int s = 0; s < search->plan.stage_count; s++)
            search->plan.first[s] = candidate->first[s];
        pipeline_polish(problem, &search->places, &search->plan);
    }
}

static void gather_bound(ShapeSearch *search)
{
    Problem *problem = search->problem;
    problem->lower_bound_ms = problem_target(problem);
    for (int i = 0; i < search->count; i++)
        problem->lower_bound_ms = fmin(problem->lower_bound_ms, search->candidates[i].bound);
    problem->none_fits = problem->lower_bound_ms == INFINITY;
}

/* Stage by stage, which knows what paths do not: memory, and unlike GPUs. */
static void exhaust_candidates(ShapeSearch *search, const Lattice *lattice, double work)
{
    Problem *problem = search->problem;
    for (int i = 0; i < search->count && work > 0 && !problem_spend(problem, 1); i++) {
        Candidate *candidate = &search->candidates[i];
        Pipeline pipeline;
        if (!may_win(search, candidate) ||
            !pipeline_build(&pipeline, problem, candidate->ranks, candidate->replicas))
            continue;
        if (pipeline.simulated && pipeline_exhaust(&pipeline, lattice, &work) &&
            (lattice->complete || pipeline.stage_count == 1))
            candidate->bound = fmax(candidate->bound, problem_target(problem));
        gather_bound(search);
        pipeline_free(&pipeline);
    }
}

static bool any_may_win(const ShapeSearch *search)
{
    for (int i = 0; i < search->count; i++)
        if (may_win(search, &search->candidates[i]))
            return !problem_spend(search->problem, 0);
    return false;
}

/* In the listed order first, then among the cuts near the best plan's, and then among all. */
static void find_any_fit(ShapeSearch *search)
{
    static const int windows[] = {1, 6, 12, 0};
    const double work = 1e6;
    Problem *problem = search->problem;
    for (int w = problem->is_chain ? COUNT_OF(windows) - 1 : 0;
         w < COUNT_OF(windows) && isinf(problem_target(problem)) && any_may_win(search); w++) {
        const Plan *around = problem->best.stage_count ? &problem->best : &problem->base;
        Lattice lattice;
        if (windows[w] ? !lattice_of_graph(&lattice, problem, around->order, windows[w], false)
                       : !lattice_of_all(&lattice, problem, false))
            return;
        for (int round = 0; round < (windows[w] ? 2 : INT_MAX) && isinf(problem_target(problem)) &&
                            any_may_win(search);
             round++)
            exhaust_candidates(search, &lattice, work * pow(4, round));
        lattice_free(&lattice);
    }
}

/* False if the candidate's bound stays below `wanted_ms`. */
static bool raise_bound(ShapeSearch *search, Candidate *candidate, const CutPoints *points,
                        double wanted_ms, double work)
{
    Problem *problem = search->problem;
    Pipeline pipeline;
    if (candidate->bound >= wanted_ms || !may_win(search, candidate))
        return true;
    if (!pipeline_build(&pipeline, problem, candidate->ranks, candidate->replicas)) {
        candidate->bound = INFINITY;
        return true;
    }
    if (pipeline.stage_count == 1) {
        plan_set_even(&search->plan, problem->setup.model, 1);
        consider(search, candidate);
        candidate->bound = INFINITY;
    } else if (pipeline.simulated && pipeline.stage_count <= MOST_REFUTED_STAGES) {
        candidate->bound =
            fmax(candidate->bound,
                 pipeline_refute(&pipeline, points, &candidate->plans, wanted_ms, work));
    }
    pipeline_free(&pipeline);
    if (!may_win(search, candidate))
        branch_free(&candidate->plans);
    return candidate->bound >= wanted_ms;
}

/* The lowest go first, and the first that stays below ends it. */
static bool raise_bounds(ShapeSearch *search, const CutPoints *points, double wanted_ms,
                         double work)
{
    bool raised = true;
    qsort(search->candidates, search->count, sizeof(Candidate), compare_bounds);
    for (int i = 0; raised && i < search->count; i++)
        raised = raise_bound(search, &search->candidates[i], points, wanted_ms, work);
    gather_bound(search);
    return raised;
}

/* Tries for a proof, and then for bounds part of the way there. */
static void raise_all_bounds(ShapeSearch *search, const CutPoints *points, double work)
{
    const double stride = 0.3, close = 1.002;
    Problem *problem = search->problem;
    if (raise_bounds(search, points, INFINITY, work / 2))
        return;
    double high_ms = problem_target(problem);
    for (int misses = 0;
         misses < 2 && high_ms > close * problem->lower_bound_ms && !problem_spend(problem, 1);) {
        double wanted_ms = problem->lower_bound_ms + stride * (high_ms - problem->lower_bound_ms);
        bool raised = raise_bounds(search, points, wanted_ms, work);
        high_ms = fmin(raised ? high_ms : wanted_ms, problem_target(problem));
        misses += !raised;
    }
}

/* Better plans and higher bounds by turns, with more work for each in every round. */
static void close_gap(ShapeSearch *search)
{
    const double first_work = 2e5, growth = 1.6;
    Problem *problem = search->problem;
    Lattice lattice;
    problem_allow(problem, LISTING_SHARE);
    bool listed = lattice_of_all(&lattice, problem, false);
    problem_allow(problem, FINISH_SHARE);
    CutPoints points = cut_points_of(problem, listed ? &lattice : NULL);
    for (int round = 0; any_may_win(search); round++) {
        double work = first_work * pow(growth, round);
        pipeline_anneal(problem, round, work);
        raise_all_bounds(search, &points, work);
        if (listed)
            exhaust_candidates(search, &lattice, work / 2);
    }
    free(points.items);
    if (listed)
        lattice_free(&lattice);
}

static int compare_ranks(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    return left->ranks != right->ranks ? right->ranks - left->ranks
                                       : right->replicas - left->replicas;
}

static void search_candidates(ShapeSearch *search)
{
    Problem *problem = search->problem;
    gather_bound(search);
    for (int i = 0; i < search->count && !problem_spend(problem, 1); i++)
        if (may_win(search, &search->candidates[i]))
            seed(search, &search->candidates[i], false);
    if (isinf(problem_target(problem)) &&
        !(problem->request->cutoff_ms > 0)) { /* the longest pipelines hold the least on each GPU */
        qsort(search->candidates, search->count, sizeof(Candidate), compare_ranks);
        for (int i = 0; i < MIN(search->count, MOST_UNFIT_SHAPES); i++)
            seed(search, &search->candidates[i], true);
    }
    gather_bound(search);
    if (is_for_capacity(search))
        return;
    polish_candidates(search);
    gather_bound(search);
    if (!problem->request->quick && isinf(problem_target(problem)))
        find_any_fit(search);
    if (!problem->request->quick && any_may_win(search) && isfinite(problem_target(problem)))
        close_gap(search);
}

void solve_synchronous(Problem *problem)
{
    const Plan *base = &problem->base;
    ShapeSearch search = {.problem = problem,
                          .sums = prefix_sums_build(&problem->setup, base),
                          .places = problem_places(problem, base->order, base->layer_count),
                          .plan = plan_copy(base)};
    problem_allow(problem, FINISH_SHARE);
    list_candidates(&search);
    if (search.count)
        search_candidates(&search);
    for (int i = 0; i < search.count; i++) {
        free(search.candidates[i].first);
        branch_free(&search.candidates[i].plans);
    }
    free(search.candidates);
    plan_free(&search.plan);
    places_free(&search.places);
    prefix_sums_free(&search.sums);
}
