#include "cost/layer_cost.h"

#include "cost/captured_time.h"
#include "cost/host.h"
#include "cost/quantize.h"
#include "cost/serving_ops.h"

#include <math.h>

static void list_ops(const Job *job, int layer, Mesh mesh, const Gpu *gpu, int recompute, Ops *ops)
{
    Workload workload = job->workload;
    workload.mesh = mesh;
    parts_emit(job->model, layer, &workload, ops);
    if (workload.engine.serves)
        serving_rewrite(parts_of_layer(job->model, layer), &workload, ops);
    rewrite_ops(rewrites_of(&job->rewrites, layer), &workload, recompute, ops);
    if (!job->storage)
        return;
    quantize_ops(&job->storage[layer], &workload, gpu, ops);
    host_place_ops(&job->storage[layer], ops);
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
           rewrite_equal(rewrites_of(&job->rewrites, a), rewrites_of(&job->rewrites, b)) &&
           (!job->storage || storage_equal(&job->storage[a], &job->storage[b]));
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
        size.parameter_bytes += op_own_weight_bytes(op);
        size.parameters += op_own_weight(op);
        size.trained_parameters += op_own_trained(op);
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
            list_ops(job, layer, WHOLE_MESH, NULL, RECOMPUTE_NONE, &ops);
        sizes[layer] = like < 0 ? size_of(&ops) : sizes[like];
        if (job->storage) /* whose bits are a quotient */
            sizes[layer].parameter_bytes = round(sizes[layer].parameter_bytes);
        sizes[layer].runs_backward = job->workload.phase == PHASE_TRAIN &&
                                     !rewrites_of(&job->rewrites, layer)->skips_backward;
    }
    free(ops.items);
    free(last);
}

static void sum_times(PricedOps *priced, double factor)
{
    LayerCost *total = &priced->total;
    for (int i = 0; i < priced->ops.count; i++) {
        const Op *op = &priced->ops.items[i];
        OpCost *share = &priced->shares[i];
        share->forward_ms *= factor;
        share->backward_ms *= factor;
        share->weight_ms *= factor;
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

/* What an operator saves and does not keep is made again, or fetched, when it is needed. A layer
 * that knows its input is recomputed alone; any other with its stage, from the stage's. */
static void sum_activations(PricedOps *priced)
{
    const Ops *ops = &priced->ops;
    LayerCost *total = &priced->total;
    double remade_bytes = 0;
    for (const Op *op = ops->items; op < ops->items + ops->count; op++) {
        double saved_bytes = op->saved_bytes > 0 ? op->saved_bytes : 0;
        bool all = ops->offloaded || (ops->checkpointed && op->in_block);
        total->saved_known &= !isnan(op->saved_bytes);
        remade_bytes += all ? saved_bytes : op->repeated * saved_bytes;
        total->load.saved_bytes += op->kept_bytes;
    }
    if (ops->input_bytes > 0 || !ops->checkpointed)
        total->recomputed_bytes = remade_bytes;
    else
        total->load.replayed_bytes = remade_bytes;
}

/* Backward makes the layer's weight gradients before it adds them to the step's. Sharded gradients
 * are whole until they are scattered, and sharded weights are gathered for this layer and the next.
 */
static double passing_weight_bytes(const Workload *work, const Op *op)
{
    double element = dtype_bytes(op->dtype), trained = fmax(op_own_trained(op), 0);
    double gradients = op->kind == OP_OPAQUE ? 0 : trained;
    return element * (gradients + (work->zero >= 2) * trained) +
           (work->zero == 3) * 2 * fmax(op_own_weight_bytes(op), 0);
}

/* Over the tokens of a whole request. An engine that allots pages keeps a step's tokens beside a
 * window. */
static double kv_bytes(const Workload *work, const Op *op)
{
    if (work->phase == PHASE_TRAIN)
        return 0;
    double page = work->engine.serving.cache_page, tokens = work->request_len;
    Cache cache = op->cache;
    if (page && cache.window > 0)
        cache.window = page * ceil((cache.window + work->chunk) / page);
    return cache_bytes(cache, page ? page * ceil(tokens / page) : tokens) / tokens;
}

static void sum_weights_and_workspace(PricedOps *priced, const Workload *work)
{
    const Ops *ops = &priced->ops;
    Load *load = &priced->total.load;
    bool trains = work->phase == PHASE_TRAIN;
    double scratch_bytes = 0, passing_bytes = 0;
    for (const Op *op = ops->items; op < ops->items + ops->count; op++) {
        double trained = fmax(op_own_trained(op), 0);
        double bytes = fmax(op_own_weight_bytes(op), 0);
        double cached_bytes = kv_bytes(work, op);
        if (op->on_host) {
            priced->total.host_bytes += bytes;
            priced->total.host_kv_bytes += cached_bytes;
            bytes = cached_bytes = 0;
        }
        load->parameter_bytes += bytes;
        load->expert_bytes += op->weight.expert ? bytes : 0;
        load->copy_bytes += op->copy_bytes;
        load->trained_parameters += trained;
        load->expert_parameters += op->weight.expert ? trained : 0;
        load->kv_bytes += cached_bytes;
        scratch_bytes = MAX(scratch_bytes, op->scratch_bytes);
        passing_bytes += passing_weight_bytes(work, op);
    }
    load->workspace_bytes =
        priced->total.recomputed_bytes + scratch_bytes +
        (trains ? passing_bytes : 2 * ops->input_bytes * workload_peak_scale(work));
}

void layer_price(const Job *job, int layer, const Device *device, int recompute, PricedOps *priced)
{
    list_ops(job, layer, job->workload.mesh, &device->gpu, recompute, &priced->ops);
    if (priced->capacity < priced->ops.capacity) {
        priced->capacity = priced->ops.capacity;
        priced->shares = alloc_resize(priced->shares, priced->capacity, sizeof(OpCost));
    }
    bool empty = priced->ops.count == 0;
    priced->total =
        (LayerCost){.saved_known = true, .forward_estimated = empty, .backward_estimated = empty};
    if (job->model->layers[layer].operators != NO_OPERATORS)
        captured_time(job->model, layer, device, &job->workload, &priced->ops, priced->shares);
    else
        passes_time(device, &job->workload, &priced->ops, priced->shares);
    sum_times(priced, job->time_factor);
    sum_activations(priced);
    sum_weights_and_workspace(priced, &job->workload);
    if (job->storage)
        priced->total.load.parameter_bytes = round(priced->total.load.parameter_bytes);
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
        if (slot && !place[slot])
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
        part->saved_bytes +=
            ops->input_bytes > 0 || ((ops->offloaded || op->repeated > 0) && !ops->checkpointed)
                ? op->kept_bytes
                : op->saved_bytes;
        part->kv_bytes += op->on_host ? 0 : kv_bytes(&job->workload, op);
        part->gpu_parameter_bytes += op->on_host ? 0 : op_own_weight_bytes(op);
    }
    if (!mesh_is_whole(job->workload.mesh))
        list_ops(job, layer, WHOLE_MESH, NULL, recompute, &priced->ops);
    for (const Op *op = ops->items; op < ops->items + ops->count; op++)
        breakdown->parts[place[op->slot]].parameter_bytes += op_own_weight_bytes(op);
}
