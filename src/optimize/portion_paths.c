#include "optimize/portion_paths.h"

#include <math.h>
#include <string.h>

PortionPaths portion_paths_new(const Pipeline *pipeline, const Portions *portions)
{
    const Problem *problem = pipeline->problem;
    int length = (pipeline->shape.ranks + 1) * portions->axes;
    return (PortionPaths){
        .pipeline = pipeline,
        .portions = portions,
        .finder = path_finder_new(&problem->predictor.timetable, problem->setup.settings.overlap),
        .times = NEW(StageTimes, pipeline->stage_count),
        .length = length,
        .path = NEW(double, length)};
}

void portion_paths_free(PortionPaths *paths)
{
    path_finder_free(&paths->finder);
    free(paths->times);
    free(paths->path);
}

static int index_of(const PortionPaths *paths, int rank, int axis)
{
    return (rank + 1) * paths->portions->axes + axis;
}

static int passes_of(const PortionPaths *paths, int rank, int chunk)
{
    return index_of(paths, rank, PORTION_PASSES + chunk * paths->portions->passes);
}

/* Returns the rank that ends last. */
static int simulate_position(PortionPaths *paths, const double *position)
{
    const Portions *portions = paths->portions;
    Shape shape = paths->pipeline->shape;
    for (int rank = 0; rank < shape.ranks; rank++)
        for (int chunk = 0; chunk < shape.chunks; chunk++) {
            int s = pipeline_stage_of(paths->pipeline, rank, chunk);
            const double *passes = &position[passes_of(paths, rank, chunk)];
            paths->times[s] = (StageTimes){.forward_ms = passes[0],
                                           .backward_ms = passes[1],
                                           .weight_ms = portions->passes > 2 ? passes[2] : 0,
                                           .send_ms = portions->transfers[s].send_ms,
                                           .return_ms = portions->transfers[s].return_ms};
        }
    path_finder_run(&paths->finder, paths->times);
    double *end_ms = paths->finder.end_ms;
    int last = 0;
    for (int rank = 0; rank < shape.ranks; rank++) {
        end_ms[rank] += position[index_of(paths, rank, PORTION_ENDING)];
        last = end_ms[rank] > end_ms[last] ? rank : last;
    }
    return last;
}

void portion_paths_clear(PortionPaths *paths)
{
    memset(paths->path, 0, paths->length * sizeof *paths->path);
}

double portion_paths_longest(PortionPaths *paths, const double *position)
{
    const Portions *portions = paths->portions;
    Shape shape = paths->pipeline->shape;
    int last = simulate_position(paths, position);
    path_finder_count(&paths->finder, last, paths->times);
    portion_paths_clear(paths);
    paths->path[index_of(paths, last, PORTION_ENDING)] = 1;
    for (int rank = 0; rank < shape.ranks; rank++)
        for (int chunk = 0; chunk < shape.chunks; chunk++) {
            int s = pipeline_stage_of(paths->pipeline, rank, chunk);
            StageTimes count = paths->times[s];
            portions_put_passes(portions, count, &paths->path[passes_of(paths, rank, chunk)]);
            paths->path[0] += count.send_ms * portions->transfers[s].send_ms +
                              count.return_ms * portions->transfers[s].return_ms;
        }
    return paths->finder.end_ms[last];
}

bool portion_paths_wrong_total(PortionPaths *paths, const double *position)
{
    const double rounding = 1e-7;
    const Pipeline *pipeline = paths->pipeline;
    double work_ms = pipeline->problem->work_ms, excess_ms = -work_ms;
    for (int rank = 0; rank < pipeline->shape.ranks; rank++)
        excess_ms += position[index_of(paths, rank, PORTION_WORK)];
    if (fabs(excess_ms) <= rounding * work_ms)
        return false;
    double slope = copysign(pipeline->shape.microbatches, excess_ms); /* like a path's */
    portion_paths_clear(paths);
    for (int rank = 0; rank < pipeline->shape.ranks; rank++)
        paths->path[index_of(paths, rank, PORTION_WORK)] = slope;
    paths->path[0] = -slope * work_ms;
    return true;
}
