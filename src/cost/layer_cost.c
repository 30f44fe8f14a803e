#include "cost/layer_cost.h"

#include <math.h>

static void list_ops(const Job *job, int layer, Mesh mesh, int recompute, Ops *ops)
{
    Workload workload = job->workload;
    workload.mesh = mesh;
    parts_emit(job->model, layer, &workload, ops);
    rewrite_ops(rewrites_of(&job->rewrites, layer), recompute, ops);
}

/* An earlier layer that costs the same, or -1. `last` is by list of parts, and starts as zeros. */
static int find_like(const Job *job, int layer, int *last)
{
    int parts = job->model->layers[layer].parts;
    if (parts == RECORDED_PARTS)
        return -1;
    int like = last[parts] - 1;
    last[parts] = layer + 1;
    return like >= 0 && layers_cost_alike(job, like, layer) ? like : -1;
}

bool layers_cost_alike(const Job *job, int a, int b)
{
    int parts = job->model->layers[a].parts;
    return parts != RECORDED_PARTS && parts == job->model->layers[b].parts &&
           rewrite_equal(rewrites_of(&job->rewrites, a), rewrites_of(&job->rewrites, b));
}

/* Half of a backward is for the weights. */
static double model_flops(const Op *op)
{
    if (!op->runs_backward)
        return op->forward.flops;
    double backward = isnan(op->backward.flops) ? 2 * op->forward.flops : op->backward.flops;
    double trained = op->weight.elements > 0 ? op->weight.trained / op->weight.elements : 1;
    return op->forward.flops + backward * (1 + trained) / 2;
}

static LayerSize size_of(const Ops *ops)
{
    LayerSize size = {.output_bytes = ops->output_bytes};
    for (const Op *op = ops->items; op < ops->items + ops->count; op++) {
        size.parameter_bytes += op->weight.elements * dtype_bytes(op->dtype);
        size.trained_parameters += op->weight.trained;
        size.forward_flops += op->forward.flops;
        size.model_flops += model_flops(op);
    }
    return size;
}

void layer_sizes(const Job *job, LayerSize *sizes)
{
    int *last = NEW(int, job->model->part_list_count);
    Ops ops = {0};
    for (int layer = 0; layer < job->model->layer_count; layer++) {
        int like = find_like(job, layer, last);
        if (like < 0)
            list_ops(job, layer, WHOLE_MESH, RECOMPUTE_NONE, &ops);
        sizes[layer] = like < 0 ? size_of(&ops) : sizes[like];
        sizes[layer].runs_backward = job->workload.phase == PHASE_TRAIN &&
                                     !rewrites_of(&job->rewrites, layer)->skips_backward;
    }
    free(ops.items);
    free(last);
}

/* One pass over a layer's kernels. The GPU waits where the host cannot queue them fast enough. */
typedef struct {
    double gpu_ms, host_ms;
    double lag_ms; /* by which the host is the slower, summed over the kernels where it is */
} Queue;

static void enqueue(Queue *queue, Kernels kernels)
{
    queue->gpu_ms += kernels.gpu_ms;
    queue->host_ms += kernels.host_ms;
    queue->lag_ms += MAX(0, kernels.host_ms - kernels.gpu_ms);
}

/* A pass takes the longer of the two; but up to a fifth more where they are close, since each then
 * waits for the other in turn. Returns the GPU's waiting. */
static double queue_wait_ms(const Queue *queue)
{
    if (queue->host_ms == 0)
        return 0;
    return sqrt(hypot(queue->gpu_ms * queue->gpu_ms, queue->host_ms * queue->host_ms)) -
           queue->gpu_ms;
}

/* The waiting is laid to the kernels that are shorter than their launch, if any are. */
static double wait_share_ms(const Queue *queue, double wait_ms, Kernels kernels)
{
    if (wait_ms == 0)
        return 0;
    return queue->lag_ms > 0 ? wait_ms * MAX(0, kernels.host_ms - kernels.gpu_ms) / queue->lag_ms
                             : wait_ms * kernels.gpu_ms / queue->gpu_ms;
}

static void time_ops(const Job *job, const Device *device, PricedOps *priced)
{
    const Ops *ops = &priced->ops;
    Queue forward = {0}, backward = {0}, repeated = {0};
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        Price *price = &priced->shares[i].price;
        *price = op_price(device, op);
        if (!op->runs_backward)
            *price = (Price){.forward = price->forward,
                             .backward.estimated = job->workload.phase == PHASE_TRAIN,
                             .bound = price->bound};
        enqueue(&forward, price->forward);
        enqueue(&backward, price->backward);
        enqueue(&repeated, op->repeated ? price->forward : (Kernels){0});
    }
    double waits_ms[] = {queue_wait_ms(&forward), queue_wait_ms(&backward),
                         queue_wait_ms(&repeated)};
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        OpCost *share = &priced->shares[i];
        const Price *price = &share->price;
        Kernels again = op->repeated ? price->forward : (Kernels){0};
        double scale = op->time_scale * job->time_factor;
        double forward_wait_ms = wait_share_ms(&forward, waits_ms[0], price->forward);
        double backward_wait_ms = wait_share_ms(&backward, waits_ms[1], price->backward) +
                                  wait_share_ms(&repeated, waits_ms[2], again);
        double backward_ms = price->backward.gpu_ms + again.gpu_ms;
        share->forward_ms = scale * (price->forward.gpu_ms + forward_wait_ms);
        share->backward_ms = scale * (backward_ms + backward_wait_ms);
        share->weight_ms = scale * price->weight_ms;
        bool waits = forward_wait_ms + backward_wait_ms > price->forward.gpu_ms + backward_ms;
        share->bound = waits ? BOUND_HOST : price->bound;
    }
}

static void sum_times(PricedOps *priced)
{
    LayerCost *total = &priced->total;
    for (int i = 0; i < priced->ops.count; i++) {
        const Op *op = &priced->ops.items[i];
        const OpCost *share = &priced->shares[i];
        total->load.forward_ms += share->forward_ms;
        total->load.backward_ms += share->backward_ms;
        total->load.weight_ms += share->weight_ms;
        if (op->kind == OP_COLLECTIVE)
            total->collective_ms[op_group(op)] += share->forward_ms + share->backward_ms;
        total->forward_estimated |= share->price.forward.estimated || op->time_scale != 1;
        total->backward_estimated |=
            share->price.backward.estimated || (op->runs_backward && op->time_scale != 1);
    }
}

/* What a repeated operator saves is made again when it is needed. A layer that knows its input
 * keeps that and is recomputed alone; any other is recomputed with its stage, from the stage's. */
static void sum_activations(PricedOps *priced, int recompute)
{
    const Ops *ops = &priced->ops;
    LayerCost *total = &priced->total;
    double remade_bytes = 0;
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        bool keeps_input = i == 0 && op->repeated && recompute == RECOMPUTE_FULL;
        double saved_bytes = op->saved_bytes > 0 ? op->saved_bytes : 0;
        total->saved_known &= !isnan(op->saved_bytes);
        remade_bytes += op->repeated ? saved_bytes : 0;
        priced->shares[i].saved_bytes = keeps_input    ? ops->input_bytes
                                        : op->repeated ? 0
                                                       : saved_bytes;
        total->load.saved_bytes += priced->shares[i].saved_bytes;
    }
    if (ops->input_bytes > 0)
        total->recomputed_bytes = remade_bytes;
    else
        total->load.replayed_bytes = remade_bytes;
}

static void sum_weights_and_workspace(PricedOps *priced, Phase phase)
{
    const Ops *ops = &priced->ops;
    Load *load = &priced->total.load;
    double scratch_bytes = 0, gradient_bytes = 0;
    for (const Op *op = ops->items; op < ops->items + ops->count; op++) {
        double trained = op->weight.trained > 0 ? op->weight.trained : 0;
        if (op->weight.elements > 0)
            load->parameter_bytes += op->weight.elements * dtype_bytes(op->dtype);
        load->trained_parameters += trained;
        load->expert_parameters += op->weight.expert ? trained : 0;
        load->kv_bytes += phase == PHASE_TRAIN ? 0 : op->cached_bytes;
        scratch_bytes = MAX(scratch_bytes, op->scratch_bytes);
        /* Backward makes the layer's weight gradients before it adds them to the step's. */
        gradient_bytes += op->kind == OP_OPAQUE ? 0 : trained * dtype_bytes(op->dtype);
    }
    load->workspace_bytes = priced->total.recomputed_bytes + scratch_bytes +
                            (phase == PHASE_TRAIN ? gradient_bytes : 2 * ops->input_bytes);
}

void layer_price(const Job *job, int layer, const Device *device, int recompute, PricedOps *priced)
{
    list_ops(job, layer, job->workload.mesh, recompute, &priced->ops);
    if (priced->capacity < priced->ops.capacity) {
        priced->capacity = priced->ops.capacity;
        priced->shares = alloc_resize(priced->shares, priced->capacity, sizeof(OpCost));
    }
    bool empty = priced->ops.count == 0;
    priced->total =
        (LayerCost){.saved_known = true, .forward_estimated = empty, .backward_estimated = empty};
    time_ops(job, device, priced);
    sum_times(priced);
    sum_activations(priced, recompute);
    sum_weights_and_workspace(priced, job->workload.phase);
}

void priced_ops_free(PricedOps *priced)
{
    free(priced->ops.items);
    free(priced->shares);
}

void layer_costs(const Job *job, const Device *device, int recompute, LayerCost *costs)
{
    int *last = NEW(int, job->model->part_list_count);
    PricedOps priced = {0};
    for (int layer = 0; layer < job->model->layer_count; layer++) {
        int like = find_like(job, layer, last);
        if (like < 0)
            layer_price(job, layer, device, recompute, &priced);
        costs[layer] = like < 0 ? priced.total : costs[like];
    }
    priced_ops_free(&priced);
    free(last);
}

void layer_breakdown(const Job *job, int layer, const Device *device, int recompute,
                     PricedOps *priced, Breakdown *breakdown)
{
    const PartList *parts = parts_of_layer(job->model, layer);
    const Ops *ops = &priced->ops;
    int place[SLOT_COUNT] = {0};
    layer_price(job, layer, device, recompute, priced);
    for (int i = 0; i < ops->count; i++)
        place[ops->items[i].slot] = 1;
    breakdown->count = 0;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (slot >= parts->count && !place[slot])
            continue;
        place[slot] = breakdown->count;
        breakdown->parts[breakdown->count++] =
            (PartCost){.name = parts_slot_name(parts, slot),
                       .category = parts_slot_category(parts, slot),
                       .slot = slot};
    }
    for (int i = 0; i < ops->count; i++) {
        const Op *op = &ops->items[i];
        const OpCost *share = &priced->shares[i];
        PartCost *part = &breakdown->parts[place[op->slot]];
        part->forward_ms += share->forward_ms;
        part->backward_ms += share->backward_ms;
        part->saved_bytes += ops->input_bytes > 0 ? share->saved_bytes : op->saved_bytes;
        part->gpu_parameter_bytes += op->weight.elements * dtype_bytes(op->dtype);
    }
    if (!mesh_is_whole(job->workload.mesh))
        list_ops(job, layer, WHOLE_MESH, recompute, &priced->ops);
    for (const Op *op = ops->items; op < ops->items + ops->count; op++)
        breakdown->parts[place[op->slot]].parameter_bytes +=
            op->weight.elements * dtype_bytes(op->dtype);
}
