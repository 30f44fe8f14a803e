/* The time of an operator that a file gives, on the modeled GPU. */
#ifndef STAGECUT_RECORDED_PRICE_H
#define STAGECUT_RECORDED_PRICE_H

#include "cost/device.h"

Price price_recorded(const Device *device, const Workload *work, const Op *op);
/* Whether times measured on one GPU are changed for the other. */
bool device_rescales(const Device *device, DtypeId dtype);

#endif
