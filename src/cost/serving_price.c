#include "cost/serving_price.h"

#include <math.h>

/* Each expert's last tile is half empty. */
enum { EXPERT_TILE_ROWS = 64 };

/* A kernel's work, each part as if it were alone. */
typedef struct {
    double compute_ms, memory_ms, launch_ms;
} Demand;

static double compute_ms(const Gpu *gpu, const Engine *engine, Rate rate, double flops,
                         double efficiency)
{
    double tflops = gpu_tflops(gpu, rate) *
                    (engine->serving.sums_narrowly && rate == RATE_HALF ? gpu->narrow_sums : 1);
    return flops / (1e9 * tflops * fmin(1, efficiency * gpu->serving_sustained));
}

static double stream_bytes_per_ms(const Gpu *gpu, double speed)
{
    return gpu->memory_bandwidth * fmin(1, gpu->stream_efficiency * speed) / 1000;
}

static double product_speed(const Gpu *gpu, const Engine *engine, const Op *op)
{
    Rate rate = dtypes[op->operands].rate;
    double speed = rate == RATE_FP4   ? engine->fp4_products
                   : rate == RATE_FP8 ? engine->fp8_products
                                      : engine->products;
    if (op->weight.expert)
        speed *= gpu->expert_efficiency * engine->expert_products;
    if (op->weight.stored.bits && op->operands == op->dtype &&
        op_weight_element_bytes(op) < dtype_bytes(op->dtype))
        speed *= engine->serving.dequantized_products;
    return gpu_product_efficiency(gpu, rate) * speed;
}

static double read_bytes_per_ms(const Gpu *gpu, const ServingEngine *engine, const Op *op)
{
    double speed = engine->weight_reads * (op->weight.expert                 ? engine->expert_reads
                                           : op_weight_element_bytes(op) < 1 ? engine->packed_reads
                                                                             : 1);
    return fmin(stream_bytes_per_ms(gpu, speed),
                gpu->multiprocessors * engine->multiprocessor_bandwidth / 1000);
}

/* Of the experts of the busiest GPU among those that share them out, for which all wait. */
static double unread_share(const Op *op, Mesh mesh)
{
    double unread = op->weight.unread;
    double deviation = sqrt(unread * (1 - unread) / op->shape.count);
    return fmax(0, unread - sqrt(log(mesh.ep)) * deviation);
}

/* Experts that no token chose are neither read nor run. */
static Demand product_demand(const Gpu *gpu, const Workload *work, const Op *op)
{
    const Engine *engine = &work->engine;
    double unread = unread_share(op, work->mesh);
    Product shape = op->shape;
    double idle_rows = op->weight.expert ? (1 - unread) * EXPERT_TILE_ROWS / 2 : 0;
    double flops = 2 * shape.count * (shape.rows + idle_rows) * (shape.inner + gpu->tile_overhead) *
                   shape.columns / (op->unaligned ? gpu->unaligned_efficiency : 1);
    double unread_bytes = unread * op->weight.elements * op_weight_element_bytes(op);
    return (Demand){.compute_ms = compute_ms(gpu, engine, dtypes[op->operands].rate, flops,
                                             product_speed(gpu, engine, op)),
                    .memory_ms = fmax(0, op->forward.moved_bytes - unread_bytes) /
                                 read_bytes_per_ms(gpu, &engine->serving, op),
                    .launch_ms = op->weight.expert ? engine->serving.expert_launch_ms
                                 : dtypes[op->operands].block_scaled ? engine->serving.block_cast_ms
                                                                     : 0};
}

static Demand demand_of(const Gpu *gpu, const Workload *work, const Op *op)
{
    const Engine *engine = &work->engine;
    if (op->kind == OP_MATMUL)
        return product_demand(gpu, work, op);
    double traffic = op->kind == OP_POINTWISE ? engine->pointwise : 1;
    double fresh_bytes = traffic * (op->forward.moved_bytes - op->cache_read_bytes);
    Demand demand = {.memory_ms = fresh_bytes / stream_bytes_per_ms(gpu, 1) +
                                  op->cache_read_bytes /
                                      stream_bytes_per_ms(gpu, engine->serving.cache_reads)};
    if (op->kind == OP_ATTENTION)
        demand.compute_ms =
            compute_ms(gpu, engine, dtypes[op->dtype].rate, attention_flops(gpu, op),
                       gpu->attention_efficiency * engine->attention);
    return demand;
}

/* Arithmetic and traffic hide each other, but least well where they are alike. */
static double overlapped_ms(Demand demand)
{
    double c = demand.compute_ms, m = demand.memory_ms;
    return cbrt(c * c * c + m * m * m);
}

/* A small one does not fill its links; but a flat network, which has no latency, is exact. */
static double collective_ms(Link link, const ServingEngine *engine, double bytes)
{
    double ramp_bytes = link.latency_ms > 0 ? engine->collective_ramp_bytes : 0;
    return bytes > 0 ? link_ms(link, bytes * (1 + ramp_bytes / (bytes + ramp_bytes))) : 0;
}

Price price_served(const Device *device, const Workload *work, const Op *op)
{
    const Engine *engine = &work->engine;
    Price price = {.forward.estimated = true, .bound = BOUND_LINK};
    if (op->kind == OP_COLLECTIVE) {
        price.forward.gpu_ms =
            collective_ms(device->links[op_group(op)], &engine->serving, op->forward.moved_bytes);
    } else if (op->forward.moved_bytes > 0) {
        Demand demand = demand_of(&device->gpu, work, op);
        price.forward.gpu_ms = device->gpu.replay_ms * engine->serving.launches + demand.launch_ms +
                               overlapped_ms(demand);
        price.bound = demand.compute_ms > demand.memory_ms ? BOUND_COMPUTE : BOUND_MEMORY;
    }
    if (work->phase != PHASE_DECODE && price.forward.gpu_ms > 0)
        price.forward.host_ms = engine->serving.operator_ms;
    return price;
}

/* Within reach of the fast links, an all-reduce is one kernel and no ring. */
void serving_links(Device *device, const Cluster *cluster, int first_gpu, const Workload *work)
{
    const ServingEngine *engine = &work->engine.serving;
    for (GroupId group = 0; group < GROUP_HOST && !(cluster->flat_bandwidth > 0); group++) {
        Link *link = &device->links[group];
        int last_gpu = first_gpu + mesh_group(work->mesh, group).gpus - 1;
        if (cluster_domains(cluster, first_gpu, last_gpu) == 1) {
            link->latency_ms = device->gpu.reduce_latency_ms * engine->launches;
            link->ms_per_byte /= engine->collectives;
        }
        link->latency_ms += group == GROUP_EP ? engine->exchange_ms : 0;
    }
}
