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

/* Latencies are paid with the first parameter, which every rank has only if every layer does. A
 * rank may hold a shared weight once for all its users. */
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
    for (int t = 0; t < setup->model->tie_count; t++)
        ending.ms -= ending.dense_ms * setup->ties[t].trained_parameters *
                     MAX(0, setup->model->ties[t].layer_count - 1);
    return ending;
}

Paths paths_new(const Pipeline *pipeline, const CutPoints *points)
{
    const Problem *problem = pipeline->problem;
    Paths paths = {
        .pipeline = pipeline,
        .whole = points->whole,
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

/* Returns the rank that ends last, and *step_ms when. */
static int find_last_rank(Paths *paths, const Slopes *position, double *step_ms)
{
    const Pipeline *pipeline = paths->pipeline;
    double *end_ms = paths->finder.end_ms;
    for (int s = 0; s < pipeline->stage_count; s++) {
        const Ending *ending = &paths->endings[pipeline->rank_of[s]];
        end_ms[pipeline->rank_of[s]] +=
            ending->dense_ms * in_stage(paths, position, s, AXIS_DENSE_PARAMETERS) +
            ending->expert_ms * in_stage(paths, position, s, AXIS_EXPERT_PARAMETERS);
    }
    int last = 0;
    for (int r = 0; r < pipeline->shape.ranks; r++) {
        end_ms[r] += paths->endings[r].ms;
        last = end_ms[r] > end_ms[last] ? r : last;
    }
    *step_ms = end_ms[last];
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
                     [AXIS_EXPERT_PARAMETERS] = ending.expert_ms}};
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

double paths_longest(Paths *paths, const Slopes *position, Slopes *path)
{
    double step_ms;
    find_times(paths, position);
    path_finder_run(&paths->finder, paths->times);
    int rank = find_last_rank(paths, position, &step_ms);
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
    return step_ms;
}
