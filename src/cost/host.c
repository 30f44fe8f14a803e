#include "cost/host.h"

#include "base/alloc.h"
#include "parts/part.h"

#include <math.h>

/* From so many tokens on, llama.cpp sends the weights to the GPU and multiplies there. */
enum { LEAST_SENT_BATCH = 32 };

/* Estimates for a desktop processor; no measured runs have checked them. */
static const double CPU_FLOPS_PER_MS = 0.5e9, CPU_PRODUCT_OVERHEAD_MS = 0.03;

Storage *host_place_layers(Storage *storage, const Model *model, const Settings *settings,
                           const Engine *engine)
{
    if (!engine->serving.uses_host)
        return storage;
    storage = storage ? storage : NEW(Storage, model->layer_count);
    for (int i = 0, block = 0; i < model->layer_count; i++) {
        bool is_block = model->layers[i].role == ROLE_BLOCK;
        storage[i].on_host = is_block && block < settings->cpu_layers;
        storage[i].uses[USE_EXPERTS].on_host = is_block && block < settings->cpu_experts;
        storage[i].uses[USE_EMBEDDING].on_host = true;
        block += is_block;
    }
    return storage;
}

void host_place_ops(const Storage *storage, Ops *ops)
{
    for (Op *op = ops->items; op < ops->items + ops->count; op++)
        op->on_host = op->kind != OP_COLLECTIVE &&
                      (storage->on_host ||
                       (op->weight.elements > 0 && storage->uses[op_weight_use(op)].on_host));
}

Price host_price(const Device *device, const Workload *work, const Op *op, Price on_gpu)
{
    double weight_bytes =
        op->kind == OP_MATMUL ? op->weight.elements * op_weight_element_bytes(op) : 0;
    double unread_bytes = op->weight.unread * weight_bytes;
    if (work->samples * work->seq_len >= LEAST_SENT_BATCH && work->phase != PHASE_DECODE) {
        double sending_ms = link_ms(device->links[GROUP_HOST], weight_bytes - unread_bytes);
        on_gpu.bound = sending_ms > on_gpu.forward.gpu_ms ? BOUND_LINK : on_gpu.bound;
        on_gpu.forward.gpu_ms += sending_ms;
        return on_gpu;
    }
    double memory_ms = 1000 * (op->forward.moved_bytes - unread_bytes) / work->cpu_bandwidth;
    double compute_ms = op->forward.flops / CPU_FLOPS_PER_MS;
    return (Price){.forward = {.gpu_ms = fmax(memory_ms, compute_ms) +
                                         (weight_bytes > 0) * CPU_PRODUCT_OVERHEAD_MS,
                               .estimated = true},
                   .bound = BOUND_HOST};
}
