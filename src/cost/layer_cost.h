/* The cost of a layer: its parts emit operators, what-ifs rewrite them, and each is priced. */
#ifndef STAGECUT_LAYER_COST_H
#define STAGECUT_LAYER_COST_H

#include "cost/load.h"
#include "cost/passes.h"
#include "cost/rewrite.h"

#include <math.h>

/* What is to be priced, wherever it runs. */
typedef struct {
    const Model *model;
    Rewrites rewrites;
    Storage *storage; /* by layer, or NULL */
    Workload workload;
    double time_factor;
} Job;

/* A layer as a whole, over all the GPUs of a replica. NAN is unknown. */
typedef struct {
    double output_bytes, parameter_bytes, parameters, trained_parameters;
    double forward_flops;
    double model_flops; /* of forward and backward, without recomputation */
    bool runs_backward;
} LayerSize;

/* A layer on one GPU. */
typedef struct {
    Load load;
    double collective_ms[GROUP_COUNT]; /* within its time */
    double recomputed_bytes;          /* the part of its workspace that is activations made again */
    double host_bytes, host_kv_bytes; /* of weights, and for each cached token, on the host */
    bool saved_known, forward_estimated, backward_estimated;
} LayerCost;

/* What it saves for backward, if only while its stage is recomputed; NAN if unknown. */
static inline double layer_saved_bytes(const LayerCost *cost)
{
    return cost->saved_known ? cost->load.saved_bytes + cost->load.replayed_bytes : NAN;
}

/* Whether two layers have the same parts and what-ifs. */
bool layers_cost_alike(const Job *job, int a, int b);
/* Each fills in all the layers, and works once for like ones. `recompute` is a RECOMPUTE_*. */
void layer_sizes(const Job *job, LayerSize *sizes);
void layer_costs(const Job *job, const Device *device, int recompute, LayerCost *costs);

/* Starts as {0}, and serves for one layer after another. */
typedef struct {
    Ops ops;
    OpCost *shares; /* by operator */
    int capacity;
    LayerCost total;
} PricedOps;

void layer_price(const Job *job, int layer, const Device *device, int recompute, PricedOps *priced);
void priced_ops_free(PricedOps *priced);

/* A part, or one group's communication. */
typedef struct {
    const char *name;
    Category category;
    int slot;
    double forward_ms, backward_ms, saved_bytes, gpu_parameter_bytes;
    double kv_bytes;        /* for each cached token */
    double parameter_bytes; /* over all the GPUs of a replica */
} PartCost;

/* They add up to their layer. */
typedef struct {
    PartCost parts[SLOT_COUNT];
    int count;
} Breakdown;

/* `priced` is scratch space. */
void layer_breakdown(const Job *job, int layer, const Device *device, int recompute,
                     PricedOps *priced, Breakdown *breakdown);

#endif
