/* A model on given hardware with given settings: everything a prediction needs but the plan. */
#ifndef STAGECUT_SETUP_H
#define STAGECUT_SETUP_H

#include "predict/schedule.h"
#include "predict/variants.h"

typedef struct {
    const Model *model; /* borrowed */
    Settings settings;  /* owned; defaults are worked out, but for microbatches and gpus */
    unsigned traits;    /* of the model and of the settings */
    Mesh mesh;
    const Schedule *schedule;
    Hardware hardware;
    bool engine_refused; /* the one that was given cannot run this schedule */
    bool has_times;      /* some layers' times in use were measured, */
    bool origin_known;   /* and on a GPU of the catalog: */
    Gpu measured_on;
    Job job;
    Variants variants;
    LayerSize *sizes;   /* by layer */
    SharedWeight *ties; /* by tie */
    /* Of the whole model, or NAN. */
    double parameters, trained_parameters, parameter_bytes, forward_flops, model_flops;
    int weighted_layers;
    bool has_blocks;                                   /* else every layer counts as one */
    bool batch_known;                                  /* else a micro-batch counts as one sample */
    bool outputs_known, parameters_known, saved_known; /* of any layer */
} Setup;

void setup_free(Setup *setup);

static inline const Engine *setup_engine(const Setup *setup)
{
    return &setup->job.workload.engine;
}

/* Rank 0's. */
static inline const Cluster *setup_cluster(const Setup *setup)
{
    return &setup->hardware.clusters[0];
}

/* No variant asks less for this layer. */
static inline const Load *setup_least_load(const Setup *setup, int layer)
{
    return &setup->variants.items[setup->variants.least].costs[layer].load;
}

/* Whether --recompute-layers counts it. */
static inline bool setup_is_block(const Setup *setup, int layer)
{
    return !setup->has_blocks || setup->model->layers[layer].role == ROLE_BLOCK;
}

/* What a layer adds to a cut that its output crosses. */
Traffic setup_output(const Setup *setup, int layer);
/* Per replica in a step, for a pipeline of this shape. 0 if the global batch cannot be divided. */
int setup_microbatches(const Setup *setup, int ranks, int replicas);

#endif
