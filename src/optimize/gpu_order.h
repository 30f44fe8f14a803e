/* The orders in which the GPUs of a list for each rank could stand. */
#ifndef STAGECUT_GPU_ORDER_H
#define STAGECUT_GPU_ORDER_H

#include "settings/settings.h"

typedef struct {
    Settings *items; /* the given order is first */
    int count;
    bool complete; /* else like GPUs stand together, in all but the given one */
} GpuOrders;

/* A rank's memory goes with its GPU. There are none if the ranks' GPUs are alike. */
GpuOrders gpu_orders_list(const Settings *settings);
void gpu_orders_free(GpuOrders *orders);

#endif
