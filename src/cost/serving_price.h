/* The time of an operator under a serving engine, whose kernels are made for few rows and replayed
 * from graphs. stagecut-serving(7) gives the formulas. */
#ifndef STAGECUT_SERVING_PRICE_H
#define STAGECUT_SERVING_PRICE_H

#include "cost/device.h"

/* Of forward alone. */
Price price_served(const Device *device, const Workload *work, const Op *op);
/* Gives a device, whose groups begin at `first_gpu`, the engine's own collectives. */
void serving_links(Device *device, const Cluster *cluster, int first_gpu, const Workload *work);

#endif
