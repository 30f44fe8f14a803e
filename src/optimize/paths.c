#include "optimize/paths.h"

#include <math.h>

static double ending_ms(const Pipeline *pipeline, int rank, double dense, double experts)
{
    Load load = {.forward_ms = INFINITY,
                 .backward_ms = INFINITY,
                 .trained_parameters = dense + experts,
                 .expert_parameters = experts};
    const Setup *setup = &pipeline->problem->setup;
    const Placement *placement = &pipeline->placements[rank];
    double sync_ms = fmin(stage_sync_ms(setup, placement, &load, true),
                          stage_sync_ms(setup, placement, &load, false));
    return sync_ms + stage_update_ms(setup, placement, &load);
}

/* The fastest link of a rank to another that may hold the same shared weight. */
static double least_sum_ms(const Pipeline *pipeline, int rank, int index)
{
    const Problem *problem = pipeline->problem;
    const Tie *tie = &problem->setup.model->ties[index];
    int first = pipeline->rank_of[0], last = pipeline->rank_of[pipeline->stage_count - 1];
    bool at_ends = problem->is_chain && tie->layer_count == 2 &&
                   abs(tie->layers[0] - tie->layers[1]) == problem->base.layer_count - 1;
    double least_ms = INFINITY;
    for (int peer = 0; peer < pipeline->shape.ranks; peer++)
        if (peer != rank && (!at_ends || peer == first || peer == last))
            least_ms = fmin(least_ms,
                            stage_tie_ms(&problem->setup, problem->setup.ties[index], 2,
                                         &pipeline->placements[rank], &pipeline->placements[peer]));
    return isinf(least_ms) ? 0 : least_ms;
}

/* Latencies are paid with the first parameter, which every rank has only if every layer does. */
static Ending ending_of(const Pipeline *pipeline, int rank)
{
    const double many = 1e9;
    const Setup *setup = &pipeline->problem->setup;
    double base_ms = ending_ms(pipeline, rank, many, many);
    Ending ending = {.ms = ending_ms(pipeline, rank, 0, 0),
                     .dense_ms = (ending_ms(pipeline, rank, 2 * many, many) - base_ms) / many,
                     .expert_ms = (ending_ms(pipeline, rank, many, 2 * many) - base_ms) / many};
    bool all_trained = true;
    for (int i = 0; all_trained && i < setup->model->layer_count; i++)
        all_trained = setup_least_load(setup, i)->trained_parameters >
                      setup_least_load(setup, i)->expert_parameters;
    if (all_trained)
        ending.ms = ending_ms(pipeline, rank, many, 0) - many * ending.dense_ms;
    int tie = largest_tie(setup);
    if (tie >= 0) {
        ending.sum_ms = least_sum_ms(pipeline, rank, tie);
        ending.copy_ms = ending.dense_ms * setup->ties[tie].trained_parameters;
    }
    return ending;
}

Paths paths_new(const Pipeline *pipeline, CutPoint whole)
{
    const Problem *problem = pipeline->problem;
    Paths paths = {
        .pipeline = pipeline,
        .whole = whole,
        .finder = path_finder_new(&problem->predictor.timetable, problem->setup.settings.overlap),
        .links = NEW(Link, pipeline->stage_count),
        .endings = NEW(Ending, pipeline->shape.ranks),
        .times = NEW(StageTimes, pipeline->stage_count)};
    for (int s = 0; s < pipeline->stage_count; s++) {
        Link link = pipeline->links[s];
        Traffic byte = {.bytes = 1};
        paths.links[s] =
            (Link){stage_transfer(&problem->setup, (Link){link.latency_ms, 0}, byte).send_ms,
                   stage_transfer(&problem->setup, (Link){0, link.ms_per_byte}, byte).send_ms};
    }
    for (int r = 0; r < pipeline->shape.ranks; r++)
        paths.endings[r] = ending_of(pipeline, r);
    return paths;
}

void paths_free(Paths *paths)
{
    path_finder_free(&paths->finder);
    free(paths->links);
    free(paths->endings);
    free(paths->times);
}

static double in_stage(const Paths *paths, const Slopes *position, int stage, Axis axis)
{
    bool last = stage + 1 == paths->pipeline->stage_count;
    return (last ? paths->whole.at[axis] : position[stage + 1].by[axis]) -
           (stage ? position[stage].by[axis] : 0);
}

static double in_rank(const Paths *paths, const Slopes *position, int rank, Axis axis)
{
    double sum = 0;
    for (int chunk = 0; chunk < paths->pipeline->shape.chunks; chunk++)
        sum += in_stage(paths, position, pipeline_stage_of(paths->pipeline, rank, chunk), axis);
    return sum;
}

static void find_times(Paths *paths, const Slopes *position)
{
    int count = paths->pipeline->stage_count;
    double share = stage_interference(&paths->pipeline->problem->setup);
    Transfer in = {0};
    for (int s = 0; s < count; s++) {
        Transfer out = {0};
        if (s + 1 < count) {
            const double *cut = position[s + 1].by;
            Link link = paths->links[s];
            out = (Transfer){cut[AXIS_SENDS] * link.latency_ms + cut[AXIS_SENT] * link.ms_per_byte,
                             cut[AXIS_RETURNS] * link.latency_ms +
                                 cut[AXIS_RETURNED] * link.ms_per_byte};
        }
        double forward_ms = in_stage(paths, position, s, AXIS_FORWARD);
        Load load = {.forward_ms = forward_ms,
                     .backward_ms = in_stage(paths, position, s, AXIS_WORK) - forward_ms,
                     .weight_ms = in_stage(paths, position, s, AXIS_WEIGHT)};
        paths->times[s] = stage_times(&load, in, out, share);
        in = out;
    }
}

/* Adds each rank's ending to its time. One that has either user of the shared weight without the
 * other must sum it. */
static int find_last_rank(Paths *paths, const Slopes *position)
{
    double *end_ms = paths->finder.end_ms;
    int last = 0;
    for (int r = 0; r < paths->pipeline->shape.ranks; r++) {
        Ending *ending = &paths->endings[r];
        double tied = in_rank(paths, position, r, AXIS_TIED);
        ending->tied_ms = tied > 0   ? ending->sum_ms + ending->copy_ms
                          : tied < 0 ? -ending->sum_ms
                                     : 0;
        end_ms[r] += ending->ms + ending->tied_ms * tied +
                     ending->dense_ms * in_rank(paths, position, r, AXIS_DENSE_PARAMETERS) +
                     ending->expert_ms * in_rank(paths, position, r, AXIS_EXPERT_PARAMETERS);
        last = end_ms[r] > end_ms[last] ? r : last;
    }
    return last;
}

/* What a stage's layers add to the path, for each unit of an axis. */
static Slopes stage_slopes(const Paths *paths, int stage, int last_rank)
{
    const StageTimes *count = &paths->times[stage];
    Ending ending =
        paths->pipeline->rank_of[stage] == last_rank ? paths->endings[last_rank] : (Ending){0};
    return (Slopes){{[AXIS_WORK] = count->backward_ms,
                     [AXIS_FORWARD] = count->forward_ms - count->backward_ms,
                     [AXIS_WEIGHT] = count->weight_ms,
                     [AXIS_DENSE_PARAMETERS] = ending.dense_ms,
                     [AXIS_EXPERT_PARAMETERS] = ending.expert_ms,
                     [AXIS_TIED] = ending.tied_ms}};
}

/* Of the cut before `stage`. */
static void add_crossings(const Paths *paths, int stage, Slopes *slopes)
{
    const StageTimes *before = &paths->times[stage - 1], *after = &paths->times[stage];
    double share = stage_interference(&paths->pipeline->problem->setup);
    double sends = before->send_ms + share * (before->forward_ms + after->forward_ms);
    double returns = before->return_ms + share * (before->backward_ms + after->backward_ms);
    Link link = paths->links[stage - 1];
    slopes->by[AXIS_SENT] = sends * link.ms_per_byte;
    slopes->by[AXIS_SENDS] = sends * link.latency_ms;
    slopes->by[AXIS_RETURNED] = returns * link.ms_per_byte;
    slopes->by[AXIS_RETURNS] = returns * link.latency_ms;
}

double paths_step_ms(Paths *paths, const Slopes *position)
{
    PathFinder *finder = &paths->finder;
    find_times(paths, position);
    simulate_actions(finder->timetable, paths->times, finder->overlap, finder->end_ms, NULL);
    return finder->end_ms[find_last_rank(paths, position)];
}

double paths_longest(Paths *paths, const Slopes *position, Slopes *path)
{
    find_times(paths, position);
    path_finder_run(&paths->finder, paths->times);
    int rank = find_last_rank(paths, position);
    path_finder_count(&paths->finder, rank, paths->times);
    Slopes before = stage_slopes(paths, 0, rank);
    for (int s = 1; s < paths->pipeline->stage_count; s++) {
        Slopes own = stage_slopes(paths, s, rank);
        for (Axis axis = 0; axis < SUMMED_AXES; axis++)
            path[s].by[axis] = before.by[axis] - own.by[axis];
        add_crossings(paths, s, &path[s]);
        before = own;
    }
    path[0] = (Slopes){{paths->endings[rank].ms}};
    for (Axis axis = 0; axis < SUMMED_AXES; axis++)
        path[0].by[0] += before.by[axis] * paths->whole.at[axis];
    return path[0].by[0] + dot((double *)&path[1], (const double *)&position[1],
                               (paths->pipeline->stage_count - 1) * AXIS_COUNT);
}
