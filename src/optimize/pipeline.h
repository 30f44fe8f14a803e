/* One shape of synchronous pipeline, a number of ranks and of replicas, with what can be said of a
 * stage in it before any simulation. */
#ifndef STAGECUT_PIPELINE_H
#define STAGECUT_PIPELINE_H

#include "optimize/lattice.h"
#include "optimize/places.h"

typedef struct {
    Problem *problem;
    Shape shape;
    int replicas, stage_count;
    Placement *placements; /* by rank */
    int *rank_of;          /* by stage */
    int *held;             /* by stage: micro-batches in flight */
    Pricing *pricings;     /* by stage */
    Link *links;           /* by stage: to the next */
    bool simulated;
} Pipeline;

/* A stage, with what lies before it. */
typedef struct {
    int stage;
    Load load;
    const Load *before, *through; /* the least of all the layers before it, and with its own */
    Traffic received, sent;
} Slice;

/* What the stages before one add to its bound, once they are known. */
typedef struct {
    double sends_ms;  /* of the boundaries before the stage's own */
    double finish_ms; /* the least time from the end of its last backward to the end of the step */
} Upstream;

/* False, with nothing to free, if the schedule cannot run in this shape. */
bool pipeline_build(Pipeline *pipeline, Problem *problem, int ranks, int replicas);
/* Likewise but far sooner, and good only for bounds on memory: its stages may hold too little. */
bool pipeline_sketch(Pipeline *pipeline, Problem *problem, int ranks, int replicas);
void pipeline_free(Pipeline *pipeline);

static inline int pipeline_stage_of(const Pipeline *pipeline, int rank, int chunk)
{
    return schedule_stage_of(pipeline->problem->setup.schedule, pipeline->shape.ranks, rank, chunk);
}

/* Whether the plan cuts only at these places, and at each that it must. */
bool pipeline_keeps_places(const Places *places, const Plan *plan);
/* Some layers, and how to find their load. */
typedef struct Layers {
    Load (*load)(const struct Layers *layers, Pricing pricing);
    const void *source;
    int from, to;
} Layers;

/* Fills in the load of a slice that has at most so many blocks. Under recompute auto it recomputes
 * the fewest with which it fits alone. */
void pipeline_load_slice(const Pipeline *pipeline, Slice *slice, Layers layers, int blocks);
/* The stage of positions first to end - 1. */
Slice pipeline_slice(const Pipeline *pipeline, const PrefixSums *sums, int stage, int first,
                     int end);

/* The memory that the stage alone takes: with one chunk, all that its rank does. */
Memory pipeline_memory(const Pipeline *pipeline, const Slice *slice);
/* A time that no step with this stage beats. If `upstream` is not NULL it is used, and then brought
 * up to date for the next stage. */
double pipeline_bound_ms(const Pipeline *pipeline, const Slice *slice, Upstream *upstream);
/* The same for a pipeline in which `work_ms` is left for `ranks` ranks after `before_ms`. */
double pipeline_work_bound_ms(const Problem *problem, int microbatches, int ranks, double before_ms,
                              double work_ms);
/* False if the stages from this one on cannot do the work after `before_ms` within a step that
 * long, however it is cut. O(stages). */
bool pipeline_can_finish(const Pipeline *pipeline, int stage, double before_ms, double step_ms);
/* Raises a bound on the step as far as that shows. */
double pipeline_fluid_bound_ms(const Pipeline *pipeline, double low_ms);
/* Bounds must be below this for a plan of this pipeline to be the best so far. */
double pipeline_target_ms(const Problem *problem, int ranks, int replicas);

#endif
