/* The time of a layer's passes: its operators queued by the host, and its collectives beside them.
 */
#ifndef STAGECUT_PASSES_H
#define STAGECUT_PASSES_H

#include "cost/price.h"

/* An operator's share of its layer: waiting for the host and recomputation are in it, and of a
 * collective only what compute does not hide. */
typedef struct {
    double forward_ms, backward_ms, weight_ms;
    Bound bound;
    Price price;
} OpCost;

/* Fills in `shares`, by operator. */
void passes_time(const Device *device, const Workload *work, const Ops *ops, OpCost *shares);
/* What is left of communication, of which at most `hidden` is a share that runs beside compute. */
double exposed_ms(double communication_ms, double hidden, double compute_ms);

#endif
