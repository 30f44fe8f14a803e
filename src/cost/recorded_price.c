#include "cost/recorded_price.h"

#include <math.h>

/* Of a pass whose shape is not known, from its work. */
static Roofline from_work(const Gpu *gpu, const Op *op, const Pass *pass)
{
    return gpu_kernel(gpu, dtypes[op->operands].rate, pass->flops, pass->moved_bytes);
}

bool device_rescales(const Device *device, DtypeId dtype)
{
    Rate rate = dtypes[dtype].rate;
    return gpu_tflops(&device->gpu, rate) != gpu_tflops(&device->measured_on, rate) ||
           device->gpu.memory_bandwidth != device->measured_on.memory_bandwidth;
}

/* A recorded time holds the host's. Where it is not known whether arithmetic or memory limits the
 * pass, on another GPU it gains the geometric mean of what the two would give. */
static Kernels recorded(const Device *device, const Op *op, const Pass *pass)
{
    const Gpu *from = &device->measured_on, *to = &device->gpu;
    Rate rate = dtypes[op->dtype].rate;
    if (isnan(pass->ms))
        return (Kernels){.gpu_ms = from_work(to, op, pass).ms, .estimated = true};
    if (!device_rescales(device, op->dtype))
        return (Kernels){.gpu_ms = pass->ms, .estimated = pass->estimated};
    double scale = pass->moved_bytes > 0 ? from_work(to, op, pass).ms / from_work(from, op, pass).ms
                                         : sqrt(gpu_tflops(from, rate) / gpu_tflops(to, rate) *
                                                from->memory_bandwidth / to->memory_bandwidth);
    return (Kernels){.gpu_ms = pass->ms * scale, .estimated = true};
}

/* Half of its backward is taken to be for its weights. */
Price price_recorded(const Device *device, const Workload *work, const Op *op)
{
    Price price = {.forward = recorded(device, op, &op->forward),
                   .backward = recorded(device, op, &op->backward)};
    if (op->forward.moved_bytes > 0)
        price.bound = bound_of(from_work(&device->gpu, op, &op->forward));
    if (!(op->weight.elements > 0))
        return price;
    double half_ms = price.backward.gpu_ms / 2;
    price.weight_ms = half_ms * (op->weight.trained / op->weight.elements);
    price.backward.gpu_ms = half_ms + price.weight_ms;
    price.backward.estimated |= op->weight.trained < op->weight.elements;
    return price;
}
