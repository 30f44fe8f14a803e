/* Layers and experts that stay in the host's memory, as llama.cpp offloads them. */
#ifndef STAGECUT_HOST_H
#define STAGECUT_HOST_H

#include "cost/device.h"

/* Marks what the settings cpu-layers and cpu-experts, and the engine, leave there. `storage` is by
 * layer; if it is NULL and there is anything to mark, it is allocated. */
Storage *host_place_layers(Storage *storage, const Model *model, const Settings *settings,
                           const Engine *engine);
void host_place_ops(const Storage *storage, Ops *ops);
/* Of such an operator, from its price on the GPU. */
Price host_price(const Device *device, const Workload *work, const Op *op, Price on_gpu);

#endif
