/* The time of one operator on one GPU. stagecut-model(7) gives the formulas. */
#ifndef STAGECUT_PRICE_H
#define STAGECUT_PRICE_H

#include "cost/device.h"

Price op_price(const Device *device, const Workload *work, const Op *op);

#endif
