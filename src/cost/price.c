#include "cost/price.h"

#include "cost/host.h"
#include "cost/recorded_price.h"
#include "cost/serving_price.h"

#include <math.h>

/* Fused attention's backward has five products to forward's two. */
static const double ATTENTION_BACKWARD_RATIO = 2.5;

/* What is being priced, and where. */
typedef struct {
    const Gpu *gpu;
    const Workload *work;
    const Op *op;
} Kernel;

static double product_efficiency(Kernel kernel, Rate rate)
{
    const Engine *engine = &kernel.work->engine;
    double speed = rate == RATE_FP4                           ? engine->fp4_products
                   : rate != RATE_FP8                         ? engine->products
                   : dtypes[kernel.op->operands].block_scaled ? engine->mxfp8_products
                                                              : engine->fp8_products;
    speed *= rate >= RATE_FP8 ? kernel.gpu->narrow_sustained : 1;
    if (kernel.op->weight.expert && kernel.op->shape.count > 1)
        speed *= kernel.gpu->expert_efficiency * engine->expert_products;
    return fmin(1, gpu_product_efficiency(kernel.gpu, rate) * kernel.gpu->sustained * speed);
}

/* Each multiprocessor works on one tile of the result at a time, and on average half of them idle
 * during the last wave of tiles. Each expert's last tile is half empty. */
static Roofline matmul(Kernel kernel, Product product)
{
    const Gpu *gpu = kernel.gpu;
    Rate rate = dtypes[kernel.op->operands].rate;
    double rows = product.rows + (kernel.op->weight.expert ? TILE / 2.0 : 0);
    double outputs =
        product.count * rows * product.columns + TILE * TILE * gpu->multiprocessors / 2;
    double flops = 2 * (product.inner + gpu->tile_overhead) * outputs;
    Roofline time = gpu_roofline(gpu, rate, flops / product_efficiency(kernel, rate),
                                 kernel.op->forward.moved_bytes);
    time.ms /= kernel.op->unaligned ? gpu->unaligned_efficiency : 1;
    return time;
}

static double host_ms(Kernel kernel)
{
    const Workload *work = kernel.work;
    const Engine *engine = &work->engine;
    double own_ms = kernel.gpu->host_ms * engine->host * workload_unfused(work) *
                    (work->cuda_graphs ? engine->graphed : 1);
    bool grouped = kernel.op->kind == OP_MATMUL && kernel.op->weight.expert;
    return own_ms + (grouped ? kernel.op->shape.count * engine->expert_overhead_ms : 0);
}

static Kernels launched(Kernel kernel, double gpu_ms)
{
    return (Kernels){gpu_ms, gpu_ms > 0 ? host_ms(kernel) : 0, true};
}

/* Backward is the gradient of each operand. That of weights is added to the step's as it is made.
 */
static Price price_matmul(Kernel kernel)
{
    const Gpu *gpu = kernel.gpu;
    const Op *op = kernel.op;
    Product shape = op->shape;
    Roofline forward = matmul(kernel, shape);
    double left_ms =
        matmul(kernel, (Product){shape.count, shape.rows, shape.columns, shape.inner}).ms;
    Price price = {.forward = launched(kernel, forward.ms),
                   .backward = launched(kernel, left_ms),
                   .bound = bound_of(forward)};
    if (op->weight.trained < op->weight.elements / 2) /* frozen, but perhaps for a bias */
        return price;
    double gradient_bytes = op->weight.trained * dtype_bytes(kernel.work->gradient);
    double right_ms =
        fmax(matmul(kernel, (Product){shape.count, shape.inner, shape.rows, shape.columns}).ms,
             gpu_roofline(gpu, RATE_FP32, 0, 2 * gradient_bytes).ms);
    price.backward.gpu_ms += right_ms;
    price.backward.host_ms += host_ms(kernel);
    price.weight_ms = op->weight.elements > 0 ? right_ms : 0;
    return price;
}

static Price price_attention(Kernel kernel)
{
    const Gpu *gpu = kernel.gpu;
    const Op *op = kernel.op;
    Rate rate = dtypes[op->dtype].rate;
    double efficiency =
        gpu->attention_efficiency * (gpu->tuned_attention ? kernel.work->engine.attention : 1);
    double flops = attention_flops(gpu, op) / efficiency;
    Roofline forward = gpu_roofline(gpu, rate, flops, op->forward.moved_bytes);
    Roofline backward =
        gpu_roofline(gpu, rate, flops * ATTENTION_BACKWARD_RATIO, op->backward.moved_bytes);
    return (Price){.forward = launched(kernel, forward.ms),
                   .backward = launched(kernel, backward.ms),
                   .bound = bound_of(forward)};
}

static Price price_pointwise(Kernel kernel)
{
    const Engine *engine = &kernel.work->engine;
    const Op *op = kernel.op;
    double traffic = op->on_scores ? engine->scores : engine->pointwise;
    traffic = op->kind == OP_COPY ? 1 : traffic * workload_unfused(kernel.work);
    Roofline forward = gpu_roofline(kernel.gpu, RATE_FP32, 0, traffic * op->forward.moved_bytes);
    Roofline backward = gpu_roofline(kernel.gpu, RATE_FP32, 0, traffic * op->backward.moved_bytes);
    return (Price){.forward = launched(kernel, forward.ms),
                   .backward = launched(kernel, backward.ms),
                   .bound = BOUND_MEMORY};
}

/* Its latency is the members waiting for each other, so queueing cannot hide it. */
static Kernels collective(Kernel kernel, Link link, const Pass *pass)
{
    Kernels kernels = launched(kernel, link_ms(link, pass->moved_bytes));
    kernels.host_ms += kernels.gpu_ms > 0 ? link.latency_ms : 0;
    return kernels;
}

Price op_price(const Device *device, const Workload *work, const Op *op)
{
    Kernel kernel = {&device->gpu, work, op};
    if (op->on_host)
        return host_price(device, work, op, price_served(device, work, op));
    if (work->engine.serves && op->kind != OP_OPAQUE)
        return price_served(device, work, op);
    switch (op->kind) {
    case OP_MATMUL:
        return price_matmul(kernel);
    case OP_ATTENTION:
        return price_attention(kernel);
    case OP_POINTWISE:
    case OP_COPY:
        return price_pointwise(kernel);
    case OP_COLLECTIVE:
        return (Price){.forward = collective(kernel, device->links[op_group(op)], &op->forward),
                       .backward = collective(kernel, device->links[op_group(op)], &op->backward),
                       .bound = BOUND_LINK};
    default:
        return price_recorded(device, work, op);
    }
}
