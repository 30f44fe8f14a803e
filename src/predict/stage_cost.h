/* The time of one stage or one boundary, given where it runs. Each call is O(1). */
#ifndef STAGECUT_STAGE_COST_H
#define STAGECUT_STAGE_COST_H

#include "predict/setup.h"
#include "predict/simulate.h"

/* What a span of GPUs offers to the stages of one rank. */
typedef struct {
    int rank, replicas, device;
    GpuSpan gpus;
    double capacity_bytes, budget_bytes;
    /* All-reduces, for other weights and then for experts': among the GPUs that share out a
     * weight's state or, without ZeRO, hold it; and among those that hold the same share. */
    Link sharers[2], holders[2];
} Placement;

Placement placement_at(const Setup *setup, int rank, int first_gpu, int replicas);

static inline RankGpus placement_gpus(const Placement *placement)
{
    return (RankGpus){placement->rank, placement->gpus};
}

static inline Pricing placement_pricing(const Setup *setup, const Placement *placement, int stage)
{
    return variants_pricing(&setup->variants, placement->device, stage);
}

const Gpu *placement_gpu(const Setup *setup, const Placement *placement);

/* One micro-batch's traffic at a cut, from one replica to another. */
typedef struct {
    double send_ms, return_ms;
} Transfer;

static inline double transfer_ms(Transfer transfer)
{
    return transfer.send_ms + transfer.return_ms;
}

static inline Transfer transfer_plus(Transfer sum, double times, Transfer more)
{
    return (Transfer){sum.send_ms + times * more.send_ms, sum.return_ms + times * more.return_ms};
}

/* The share of each transfer that the stages at both ends spend, beside any that the schedule
 * has them wait for. */
static inline double stage_interference(const Setup *setup)
{
    return setup->settings.overlap ? setup_engine(setup)->transfer_blocking : 0;
}

/* Of a stage that spends this `share` of the transfers on both its sides. */
static inline StageTimes stage_times(const Load *load, Transfer in, Transfer out, double share)
{
    return (StageTimes){.forward_ms = load->forward_ms + share * (in.send_ms + out.send_ms),
                        .backward_ms = load->backward_ms + share * (in.return_ms + out.return_ms),
                        .weight_ms = load->weight_ms,
                        .send_ms = out.send_ms,
                        .return_ms = out.return_ms};
}

Transfer stage_transfer(const Setup *setup, Link link, Traffic traffic);

/* `piped` says that it is one of several stages. Each gives only what compute does not hide. */

/* Adds to its passes what sharding gathers and scatters for one micro-batch, and returns that. */
double stage_add_sharding(const Setup *setup, const Placement *placement, Load *load, bool piped);
/* The sum of its gradients, and the gathering of updated weights, once in a step. */
double stage_sync_ms(const Setup *setup, const Placement *placement, const Load *load, bool piped);
/* The sum of a shared weight's gradients among the ranks that hold it, with the next of them. */
double stage_tie_ms(const Setup *setup, SharedWeight weight, int holders,
                    const Placement *placement, const Placement *peer);
/* The optimizer's step. */
double stage_update_ms(const Setup *setup, const Placement *placement, const Load *load);

/* Under an asynchronous schedule: the period that a stage, or a boundary, allows. Without overlap a
 * stage also spends `links_ms`, the transfers of the boundaries on both sides. */
double stage_period_ms(const Setup *setup, const Placement *placement, const Load *load,
                       double links_ms, int ranks);
double boundary_period_ms(Transfer transfer, int replicas_before, int replicas_after);
/* And the micro-batches that each replica holds, given the replicas of it and all later stages. */
int stage_in_flight(int replicas, int replicas_to_end);

#endif
