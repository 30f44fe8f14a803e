/* Memory on one GPU. Each call is O(1). The optimizers rely on the total never falling when a load,
 * a received size or the micro-batches in flight grow. */
#ifndef STAGECUT_MEMORY_H
#define STAGECUT_MEMORY_H

#include "predict/memory_use.h"
#include "predict/setup.h"

/* As in the JSON. */
extern const char *const memory_use_names[MEMORY_USES];

/* NAN if the file does not tell. */
double memory_known_bytes(const Setup *setup, const Memory *memory, MemoryUse use);

/* A share of the memory as it is shown to people. */
typedef struct {
    const char *name;
    MemoryUse use; /* whose place and look it has */
    double bytes;
    bool known;
} MemoryPart;

/* The uses; but when serving, the cache in place of what only training has. Returns how many. */
int memory_parts(const Setup *setup, const Memory *memory, MemoryPart parts[MEMORY_USES]);

/* What a stage's work puts on a GPU, apart from its parameters. */
typedef struct {
    double activation_bytes, input_bytes; /* for each micro-batch in flight */
    double workspace_bytes, buffer_bytes; /* once */
    double remade_bytes;                  /* at most this much of the workspace is activations */
    bool piped;                           /* it is one of several stages */
} Footprint;

/* `received_bytes` and `sent_bytes` cross the boundaries before and after the stage. */
Footprint memory_footprint(const Setup *setup, const Load *load, double received_bytes,
                           double sent_bytes);
/* Of a rank with this load in all, whose stages' footprints peak at `peak`. A serving engine holds
 * one request. */
Memory memory_of_rank(const Setup *setup, const Load *load, Footprint peak, int in_flight,
                      int replicas, double capacity_bytes);
/* Of a rank that holds this one stage. */
Memory memory_of_stage(const Setup *setup, const Load *load, double received_bytes,
                       double sent_bytes, int in_flight, int replicas, double capacity_bytes);

/* For each trained parameter, before any sharding. */
typedef struct {
    double weight, gradient, optimizer;
} ParameterBytes;

static inline ParameterBytes memory_parameter_bytes(const Setup *setup)
{
    static const int moments[] = {
        [OPTIMIZER_SGD] = 0, [OPTIMIZER_MOMENTUM] = 1, [OPTIMIZER_ADAM] = 2};
    DtypeId dtype = setup->settings.precision;
    int master_weights = dtype != DTYPE_FP32;
    return (ParameterBytes){.weight = dtype_bytes(dtype),
                            .gradient = dtype_bytes(setup->settings.grad_precision),
                            .optimizer = moments[setup->settings.optimizer] *
                                             dtype_bytes(setup->settings.optimizer_precision) +
                                         master_weights * dtype_bytes(DTYPE_FP32)};
}

static inline double memory_budget_bytes(const Setup *setup, double capacity_bytes)
{
    return capacity_bytes * (1 - setup->settings.headroom / 100);
}

/* Whether gradients are scattered, and under ZeRO-3 weights gathered, for every micro-batch. */
static inline bool memory_shards_each_pass(const Setup *setup, bool piped)
{
    return setup->job.workload.zero >= 2 &&
           !(piped && setup->schedule->order && setup_engine(setup)->keeps_gathered);
}

/* The parameters whose optimizer state one GPU holds. */
double memory_optimized_parameters(const Setup *setup, const Load *load, int replicas);

#endif
