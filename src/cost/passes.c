#include "cost/passes.h"

#include "base/alloc.h"

#include <math.h>

/* One pass over a layer's kernels. The GPU waits where the host cannot queue them fast enough. */
typedef struct {
    double gpu_ms, host_ms;
    double lag_ms; /* by which the host is the slower, summed over the kernels where it is */
} Queue;

static void enqueue(Queue *queue, Kernels kernels)
{
    queue->gpu_ms += kernels.gpu_ms;
    queue->host_ms += kernels.host_ms;
    queue->lag_ms += MAX(0, kernels.host_ms - kernels.gpu_ms);
}

/* A pass takes the longer of the two; but up to a fifth more where they are close, since each then
 * waits for the other in turn. Returns the GPU's waiting. */
static double queue_wait_ms(const Queue *queue)
{
    if (queue->host_ms == 0)
        return 0;
    return sqrt(hypot(queue->gpu_ms * queue->gpu_ms, queue->host_ms * queue->host_ms)) -
           queue->gpu_ms;
}

/* The waiting is laid to the kernels that are shorter than their launch, if any are. */
static double wait_share_ms(const Queue *queue, double wait_ms, Kernels kernels)
{
    if (wait_ms == 0)
        return 0;
    return queue->lag_ms > 0 ? wait_ms * MAX(0, kernels.host_ms - kernels.gpu_ms) / queue->lag_ms
                             : wait_ms * kernels.gpu_ms / queue->gpu_ms;
}

double exposed_ms(double communication_ms, double hidden, double compute_ms)
{
    return communication_ms - MIN(hidden * communication_ms, compute_ms);
}

typedef enum { PASS_FORWARD, PASS_BACKWARD, PASS_REPEATED, PASS_COUNT } PassId;

static Kernels kernels_in(PassId pass, const Op *op, const Price *price)
{
    if (pass != PASS_REPEATED)
        return pass == PASS_FORWARD ? price->forward : price->backward;
    return (Kernels){op->repeated * price->forward.gpu_ms, op->repeated * price->forward.host_ms};
}

/* Collectives share what compute there is to hide behind. Returns the part of their wish that it
 * grants. */
static double hiding_share(PassId pass, const Ops *ops, const OpCost *shares)
{
    double compute_ms = 0, hideable_ms = 0;
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        double ms = kernels_in(pass, op, &shares[i].price).gpu_ms;
        compute_ms += op->kind == OP_COLLECTIVE ? 0 : ms;
        hideable_ms += op->hidden * ms;
    }
    return hideable_ms > compute_ms ? compute_ms / hideable_ms : 1;
}

static Kernels exposed_kernels(PassId pass, const Op *op, const Price *price, double granted)
{
    Kernels kernels = kernels_in(pass, op, price);
    kernels.gpu_ms *= 1 - granted * op->hidden;
    return kernels;
}

/* Adds to each operator's time, and marks those that mostly wait in forward. */
static void time_pass(PassId pass, const Ops *ops, OpCost *shares)
{
    Queue queue = {0};
    double granted = hiding_share(pass, ops, shares);
    for (int i = 0; i < ops->count; i++)
        enqueue(&queue, exposed_kernels(pass, &ops->items[i], &shares[i].price, granted));
    double wait_ms = queue_wait_ms(&queue);
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        Kernels kernels = exposed_kernels(pass, op, &shares[i].price, granted);
        double own_wait_ms = wait_share_ms(&queue, wait_ms, kernels);
        double ms = op->time_scale * (kernels.gpu_ms + own_wait_ms);
        if (pass != PASS_FORWARD) {
            shares[i].backward_ms += ms;
            continue;
        }
        shares[i].forward_ms = ms;
        shares[i].bound = own_wait_ms > kernels.gpu_ms ? BOUND_HOST : shares[i].price.bound;
    }
}

void passes_time(const Device *device, const Workload *work, const Ops *ops, OpCost *shares)
{
    bool repeats = false;
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        Price price = op_price(device, work, op);
        if (!op->runs_backward)
            price = (Price){.forward = price.forward,
                            .backward.estimated = work->phase == PHASE_TRAIN,
                            .bound = price.bound};
        shares[i] = (OpCost){.weight_ms = op->time_scale * price.weight_ms, .price = price};
        repeats |= op->repeated > 0;
    }
    for (PassId pass = 0; pass < (repeats ? PASS_COUNT : PASS_REPEATED); pass++)
        time_pass(pass, ops, shares);
}
