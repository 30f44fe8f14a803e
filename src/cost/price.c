#include "cost/price.h"

#include <math.h>

/* Fused attention's backward has five products to forward's two. */
static const double ATTENTION_BACKWARD_RATIO = 2.5;

/* Each multiprocessor works on one tile of the result at a time, and on average half of them idle
 * during the last wave of tiles. */
static Roofline matmul(const Gpu *gpu, const Op *op, Product product)
{
    const double tile = 128 * 128;
    double outputs = product.count * product.rows * product.columns;
    double flops = 2 * product.inner * (outputs + tile * gpu->multiprocessors / 2);
    Roofline time = gpu_roofline(gpu, dtypes[op->dtype].rate, flops / gpu->matmul_efficiency,
                                 op->forward.moved_bytes);
    time.ms /= op->unaligned ? gpu->unaligned_efficiency : 1;
    return time;
}

/* Of a pass whose shape is not known, from its work. */
static Roofline from_work(const Gpu *gpu, const Op *op, const Pass *pass)
{
    return gpu_kernel(gpu, dtypes[op->dtype].rate, pass->flops, pass->moved_bytes);
}

static Bound bound_of(Roofline time)
{
    return time.ms == 0 ? BOUND_UNKNOWN : time.by_compute ? BOUND_COMPUTE : BOUND_MEMORY;
}

static Kernels launched(const Device *device, double gpu_ms)
{
    return (Kernels){gpu_ms, gpu_ms > 0 ? device->gpu.host_ms : 0, true};
}

/* Backward is the gradient of each operand. That of weights is added to the step's as it is made.
 */
static Price price_matmul(const Device *device, const Op *op)
{
    const Gpu *gpu = &device->gpu;
    Product shape = op->shape;
    Roofline forward = matmul(gpu, op, shape);
    double left_ms =
        matmul(gpu, op, (Product){shape.count, shape.rows, shape.columns, shape.inner}).ms;
    Price price = {.forward = launched(device, forward.ms),
                   .backward = launched(device, left_ms),
                   .bound = bound_of(forward)};
    if (op->weight.trained < op->weight.elements / 2) /* frozen, but perhaps for a bias */
        return price;
    double gradient_bytes = op->weight.trained * dtype_bytes(dtypes[op->dtype].gradient);
    double right_ms =
        fmax(matmul(gpu, op, (Product){shape.count, shape.inner, shape.rows, shape.columns}).ms,
             gpu_roofline(gpu, RATE_FP32, 0, 2 * gradient_bytes).ms);
    price.backward.gpu_ms += right_ms;
    price.backward.host_ms += gpu->host_ms;
    price.weight_ms = op->weight.elements > 0 ? right_ms : 0;
    return price;
}

static Price price_attention(const Device *device, const Op *op)
{
    const Gpu *gpu = &device->gpu;
    Rate rate = dtypes[op->dtype].rate;
    double flops = op->forward.flops * op->unmasked / gpu->attention_efficiency;
    Roofline forward = gpu_roofline(gpu, rate, flops, op->forward.moved_bytes);
    Roofline backward =
        gpu_roofline(gpu, rate, flops * ATTENTION_BACKWARD_RATIO, op->backward.moved_bytes);
    return (Price){.forward = launched(device, forward.ms),
                   .backward = launched(device, backward.ms),
                   .bound = bound_of(forward)};
}

static Price price_pointwise(const Device *device, const Op *op)
{
    return (Price){.forward = launched(device, from_work(&device->gpu, op, &op->forward).ms),
                   .backward = launched(device, from_work(&device->gpu, op, &op->backward).ms),
                   .bound = BOUND_MEMORY};
}

/* Its latency is the members waiting for each other, so queueing cannot hide it. */
static Kernels collective(const Device *device, const Op *op, const Pass *pass)
{
    Link link = device->links[op_group(op)];
    Kernels kernels = launched(device, link_ms(link, pass->moved_bytes));
    kernels.host_ms += kernels.gpu_ms > 0 ? link.latency_ms : 0;
    return kernels;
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
static Price price_opaque(const Device *device, const Op *op)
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

Price op_price(const Device *device, const Op *op)
{
    switch (op->kind) {
    case OP_MATMUL:
        return price_matmul(device, op);
    case OP_ATTENTION:
        return price_attention(device, op);
    case OP_POINTWISE:
        return price_pointwise(device, op);
    case OP_COLLECTIVE:
        return (Price){.forward = collective(device, op, &op->forward),
                       .backward = collective(device, op, &op->backward),
                       .bound = BOUND_LINK};
    default:
        return price_opaque(device, op);
    }
}

const char *bound_name(Bound bound)
{
    static const char *const names[] = {[BOUND_UNKNOWN] = "?",
                                        [BOUND_COMPUTE] = "compute",
                                        [BOUND_MEMORY] = "memory",
                                        [BOUND_LINK] = "link",
                                        [BOUND_HOST] = "host"};
    return names[bound];
}
