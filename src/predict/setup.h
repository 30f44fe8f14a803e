/* A model on given hardware with given settings: everything a prediction needs but the plan. */
#ifndef STAGECUT_SETUP_H
#define STAGECUT_SETUP_H

#include "hardware/network.h"
#include "model/model.h"
#include "predict/schedule.h"

/* What layers ask of one GPU of a replica, for one micro-batch; times are on the cluster's first
 * kind of GPU. What is unknown counts as 0. All but the workspace add up over layers. */
typedef struct {
    double forward_ms;
    double backward_ms;     /* with recomputation */
    double weight_ms;       /* the part of backward that makes the weights' gradients */
    double parameter_bytes; /* as the forward pass reads them */
    double expert_bytes;    /* the part of those that only every ep-th replica shares */
    double saved_bytes;
    double kv_bytes;        /* per cached token, when serving */
    double workspace_bytes; /* held only while one layer runs: the largest */
} Load;

/* Forward and backward together. */
static inline double load_ms(const Load *load)
{
    return load->forward_ms + load->backward_ms;
}

void load_add(Load *sum, const Load *more);
/* What was added to `before` to give `after`; without a workspace. */
Load load_between(const Load *before, const Load *after);
/* Takes away the second copy of a shared weight. */
void load_drop_copy(Load *load, double bytes);

/* One layer under these settings. Outside `load`, NAN is unknown. */
typedef struct {
    Load load;
    double output_bytes, parameter_bytes, saved_bytes; /* the last is per GPU */
    double recomputed_bytes; /* the part of its workspace that is activations made again */
    double forward_flops;
    bool forward_estimated, backward_estimated;
} LayerCost;

typedef struct {
    const Model *model; /* borrowed */
    Settings settings;  /* owned; defaults are worked out, but for microbatches and gpus */
    Cluster cluster;
    const Schedule *schedule;
    LayerCost *costs;                                  /* by layer */
    double *tie_bytes;                                 /* by tie: on one GPU */
    double slowdown[MAX_NODE_KINDS];                   /* each kind's time over the first kind's */
    double parameters, parameter_bytes, forward_flops; /* of the whole model, or NAN */
    double recomputed_bytes;                           /* the most of any layer */
    bool batch_known;                                  /* else a micro-batch counts as one sample */
    bool outputs_known, parameters_known, saved_known; /* of any layer */
    Strings warnings;
} Setup;

/* O(layers). On failure there is nothing to free. */
bool setup_build(Setup *setup, const Model *model, const Settings *settings, Error *error);
void setup_free(Setup *setup);

/* Of a weight or an activation. */
int setup_element_bytes(const Setup *setup);
/* The slowest of these GPUs sets their pace. */
double setup_slowdown(const Setup *setup, GpuSpan gpus);
/* Per replica in a step, for a pipeline of this shape. 0 if the global batch cannot be divided. */
int setup_microbatches(const Setup *setup, int ranks, int replicas);
/* "measured", "estimated" or "partly estimated", of the layers' times. */
const char *setup_timing(const Setup *setup);

#endif
