/* The time of one stage or one boundary, given where it runs. Each call is O(1). A stage's GPUs are
 * a span of replicas * tp. */
#ifndef STAGECUT_STAGE_COST_H
#define STAGECUT_STAGE_COST_H

#include "predict/setup.h"

/* What a span of GPUs offers to any stage that is put on it. */
typedef struct {
    GpuSpan gpus;
    int replicas;
    double slowdown, capacity_bytes;
    Link sync, expert_sync; /* all-reduce among the replicas, and among those with equal experts */
} Placement;

Placement placement_at(const Setup *setup, int first_gpu, int replicas);

/* Forward and backward of one micro-batch. */
double stage_compute_ms(const Placement *placement, const Load *load);
/* The all-reduce of `ratio` bytes for each byte of weight. Serving has none. */
double stage_sync_ms(const Setup *setup, const Placement *placement, const Load *load,
                     double ratio);
/* Sending one micro-batch's `bytes` from one replica to another. */
double stage_send_ms(const Setup *setup, Link link, double bytes);
/* The optimizer's step. */
double stage_update_ms(const Setup *setup, const Placement *placement, const Load *load);

/* Under an asynchronous schedule: the period that a stage, or a boundary, allows. Without overlap a
 * stage also spends `links_ms`, the send times of the boundaries on both sides. */
double stage_period_ms(const Setup *setup, const Placement *placement, const Load *load,
                       double links_ms, int ranks);
double boundary_period_ms(double send_ms, int replicas_before, int replicas_after);
/* And the micro-batches that each replica holds, given the replicas of it and all later stages. */
int stage_in_flight(int replicas, int replicas_to_end);

#endif
