/* Memory on one GPU. Each call is O(1). The optimizers rely on the total never falling when a load,
 * a received size or the micro-batches in flight grow. */
#ifndef STAGECUT_MEMORY_H
#define STAGECUT_MEMORY_H

#include "predict/setup.h"

typedef struct {
    double weights, gradients, optimizer, activations, other, total, capacity;
    double kv_tokens; /* that the rest of the capacity holds, when serving; else NAN */
} Memory;

/* What a stage's work puts on a GPU, apart from its parameters. */
typedef struct {
    double activation_bytes, input_bytes; /* for each micro-batch in flight */
    double workspace_bytes, buffer_bytes; /* once */
} Footprint;

/* `received_bytes` and `sent_bytes` cross the boundaries before and after the stage. */
Footprint memory_footprint(const Setup *setup, const Load *load, double received_bytes,
                           double sent_bytes);
/* Of a rank with this load in all, whose stages' footprints peak at `peak`. */
Memory memory_of_rank(const Setup *setup, const Load *load, Footprint peak, int in_flight,
                      int replicas, double capacity_bytes);
/* Of a rank that holds this one stage. */
Memory memory_of_stage(const Setup *setup, const Load *load, double received_bytes,
                       double sent_bytes, int in_flight, int replicas, double capacity_bytes);

/* Bytes of gradient, and of the optimizer's state before sharding, per byte of weight. */
double memory_gradient_ratio(const Setup *setup);
double memory_optimizer_ratio(const Setup *setup);
/* The bytes of weight whose optimizer state one GPU holds. */
double memory_optimized_bytes(const Setup *setup, const Load *load, int replicas);

#endif
