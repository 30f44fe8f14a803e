#include "optimize/contenders.h"

#include <math.h>

int contenders_compare_ranks(const void *a, const void *b)
{
    const Contender *left = a, *right = b;
    return left->ranks != right->ranks ? right->ranks - left->ranks
                                       : right->replicas - left->replicas;
}

int contenders_compare_bounds(const void *a, const void *b)
{
    const Contender *left = a, *right = b;
    if (left->bound != right->bound)
        return left->bound < right->bound ? -1 : 1;
    return contenders_compare_ranks(a, b);
}

Contenders contenders_list(Problem *problem, int most_stages)
{
    Contenders all = {.problem = problem};
    int step = mesh_replica_step(problem->setup.mesh);
    int most_ranks = most_stages / problem->setup.settings.chunks;
    for (int replicas = step; replicas <= problem->slots; replicas += step) {
        int microbatches = setup_microbatches(&problem->setup, 1, replicas);
        if (!microbatches || (problem->replicas.count && replicas != problem->replicas.items[0]))
            continue;
        for (int ranks = 1 + problem->request->needs_pipeline;
             ranks <= MIN(problem->slots / replicas, most_ranks); ranks++) {
            double bound =
                fmax(pipeline_work_bound_ms(problem, microbatches, ranks, 0, problem->work_ms),
                     microbatches * problem->dearest_ms);
            if (!problem->ranks || ranks == problem->ranks)
                APPEND(all.items, all.count,
                       (Contender){ranks, replicas, is_for_capacity(problem) ? -INFINITY : bound,
                                   .score = {INFINITY, INFINITY}});
        }
    }
    if (all.count)
        qsort(all.items, all.count, sizeof(Contender), contenders_compare_bounds);
    return all;
}

void contenders_free(Contenders *contenders)
{
    for (int i = 0; i < contenders->count; i++) {
        free(contenders->items[i].first);
        allotment_free(&contenders->items[i].allotment);
        refutation_free(&contenders->items[i].refutation);
    }
    free(contenders->items);
}

bool contender_may_win(const Problem *problem, const Contender *contender)
{
    return is_for_capacity(problem) ||
           contender->bound < pipeline_target_ms(problem, contender->ranks, contender->replicas);
}

bool contenders_are_open(const Contenders *contenders)
{
    for (int i = 0; i < contenders->count; i++)
        if (contender_may_win(contenders->problem, &contenders->items[i]))
            return !problem_spend(contenders->problem, 0);
    return false;
}

void contenders_gather_bound(const Contenders *contenders)
{
    Problem *problem = contenders->problem;
    problem->lower_bound_ms = problem_target(problem);
    for (int i = 0; i < contenders->count; i++)
        problem->lower_bound_ms = fmin(problem->lower_bound_ms, contenders->items[i].bound);
    problem->none_fits = problem->lower_bound_ms == INFINITY;
}
