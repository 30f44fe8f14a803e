#include "predict/transformer_cost.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/transformer_ops.h"
#include "predict/memory.h"

#include <math.h>

typedef struct {
    const Setup *setup;
    const Gpu *gpu;
    Workload work;
    Link all_reduce, all_to_all;
} Machine;

/* One pass over some operations. The host queues them while the GPU works. */
typedef struct {
    double gpu_ms, host_ms;
} Effort;

static Workload workload_of(const Setup *setup)
{
    const Settings *settings = &setup->settings;
    bool serving = setup->schedule->forward_only;
    return (Workload){.samples = settings->microbatch_size,
                      .seq_len = settings->seq_len,
                      .tp = settings->tp,
                      .ep = settings->ep,
                      .element_bytes = setup_element_bytes(setup),
                      .sequence_parallel = settings->sequence_parallel,
                      .flash = settings->attention == ATTENTION_FLASH,
                      .serving = serving};
}

static Link link_of(const Machine *machine, const LayerOp *op)
{
    return op->kind == OP_ALL_REDUCE   ? machine->all_reduce
           : op->kind == OP_ALL_TO_ALL ? machine->all_to_all
                                       : (Link){0, 0};
}

static double matmul_ms(const Machine *machine, const LayerOp *op, Product product)
{
    double ms = gpu_matmul_ms(machine->gpu, product, machine->work.element_bytes);
    return op->unaligned ? ms / machine->gpu->unaligned_efficiency : ms;
}

static double op_ms(const Machine *machine, const LayerOp *op, bool backward)
{
    const Gpu *gpu = machine->gpu;
    int element_bytes = machine->work.element_bytes;
    double bytes = backward ? op->backward_bytes : op->bytes;
    Product product = op->product;
    switch (op->kind) {
    case OP_MATMUL: /* backward: the gradient of its left operand */
        if (backward)
            product = (Product){product.count, product.rows, product.columns, product.inner};
        return matmul_ms(machine, op, product);
    case OP_FLASH_ATTENTION: /* backward has five products to forward's two */
        return gpu_attention_ms(gpu, op->flops * op->unmasked * (backward ? 2.5 : 1), bytes,
                                element_bytes);
    case OP_POINTWISE:
        return gpu_kernel_ms(gpu, 0, bytes, false);
    default:
        return link_ms(link_of(machine, op), bytes);
    }
}

/* The gradient of a matmul's right operand. That of weights is added to the step's as it is made.
 */
static double right_gradient_ms(const Machine *machine, const LayerOp *op)
{
    Product product = {op->product.count, op->product.inner, op->product.rows, op->product.columns};
    double gradient_bytes =
        op->parameters * machine->work.element_bytes * memory_gradient_ratio(machine->setup);
    return fmax(matmul_ms(machine, op, product),
                gpu_kernel_ms(machine->gpu, 0, 2 * gradient_bytes, false));
}

/* A collective's latency is its members waiting for each other, so queueing cannot hide it. */
static void exert(const Machine *machine, const LayerOp *op, double gpu_ms, Effort *effort)
{
    if (gpu_ms == 0)
        return;
    effort->gpu_ms += gpu_ms;
    effort->host_ms += machine->gpu->host_ms + link_of(machine, op).latency_ms;
}

/* The larger of the two; but up to a fifth more where they are close, since each then waits for the
 * other in turn. */
static double effort_ms(Effort effort)
{
    return sqrt(hypot(effort.gpu_ms * effort.gpu_ms, effort.host_ms * effort.host_ms));
}

static void time_ops(const Machine *machine, const Ops *ops, int recompute, Load *load)
{
    Effort forward = {0}, backward = {0}, repeated = {0};
    double weight_ms = 0;
    for (const LayerOp *op = ops->items; op < ops->items + ops->count; op++) {
        double forward_ms = op_ms(machine, op, false);
        exert(machine, op, forward_ms, &forward);
        if (recompute == RECOMPUTE_FULL || (recompute == RECOMPUTE_SELECTIVE && op->selective))
            exert(machine, op, forward_ms, &repeated);
        exert(machine, op, op_ms(machine, op, true), &backward);
        if (op->kind != OP_MATMUL)
            continue;
        double right_ms = right_gradient_ms(machine, op);
        exert(machine, op, right_ms, &backward);
        weight_ms += op->parameters > 0 ? right_ms : 0;
    }
    load->forward_ms = effort_ms(forward);
    if (machine->work.serving)
        return;
    load->backward_ms = effort_ms(backward) + effort_ms(repeated);
    load->weight_ms = weight_ms;
}

static void size_ops(const Machine *machine, const Ops *ops, int recompute, LayerCost *cost)
{
    Load *load = &cost->load;
    double saved_bytes = 0, selective_bytes = 0, scratch_bytes = 0;
    for (const LayerOp *op = ops->items; op < ops->items + ops->count; op++) {
        double parameter_bytes = op->parameters * machine->work.element_bytes;
        load->parameter_bytes += parameter_bytes;
        load->expert_bytes += op->expert ? parameter_bytes : 0;
        saved_bytes += op->saved_bytes;
        selective_bytes += op->selective ? op->saved_bytes : 0;
        scratch_bytes = MAX(scratch_bytes, op->scratch_bytes);
    }
    double input_bytes = workload_hidden_bytes(machine->setup->model->transformer, machine->work);
    if (machine->work.serving) {
        load->kv_bytes = ops->kv_bytes;
        load->workspace_bytes = scratch_bytes + 2 * input_bytes;
        return;
    }
    cost->recomputed_bytes = recompute == RECOMPUTE_SELECTIVE ? selective_bytes : 0;
    load->saved_bytes = saved_bytes - cost->recomputed_bytes;
    if (recompute == RECOMPUTE_FULL) {
        cost->recomputed_bytes = saved_bytes;
        load->saved_bytes = input_bytes;
    }
    /* Backward makes the layer's weight gradients before it adds them to the step's. */
    load->workspace_bytes = cost->recomputed_bytes + scratch_bytes + load->parameter_bytes;
}

static LayerCost layer_cost(const Machine *machine, int layer)
{
    const Model *model = machine->setup->model;
    const Transformer *transformer = model->transformer;
    LayerRole role = model->layers[layer].role;
    int recompute = role == ROLE_BLOCK ? machine->setup->settings.recompute : RECOMPUTE_NONE;
    LayerCost cost = {.forward_estimated = true, .backward_estimated = true};
    Ops ops;
    transformer_ops(transformer, machine->work, layer, &ops);
    time_ops(machine, &ops, recompute, &cost.load);
    size_ops(machine, &ops, recompute, &cost);
    cost.saved_bytes = cost.load.saved_bytes;

    Workload whole = machine->work;
    whole.tp = whole.ep = 1;
    transformer_ops(transformer, whole, layer, &ops);
    cost.parameter_bytes = ops_parameters(&ops) * whole.element_bytes;
    for (int i = 0; i < ops.count; i++)
        cost.forward_flops += ops.items[i].flops;
    cost.output_bytes = role == ROLE_HEAD ? 0 : workload_hidden_bytes(transformer, whole);
    return cost;
}

void transformer_costs(const Setup *setup, const NodeKind *kind, LayerCost *costs)
{
    const Transformer *transformer = setup->model->transformer;
    Workload work = workload_of(setup);
    Machine machine = {setup, &kind->gpu, work,
                       network_all_reduce(&setup->cluster, (GpuSpan){kind->first_gpu, work.tp}, 1),
                       network_all_to_all(&setup->cluster,
                                          (GpuSpan){kind->first_gpu, work.tp * work.ep}, work.tp)};
    int first_of_kind[BLOCK_KIND_COUNT] = {0};
    for (int layer = 1; layer <= transformer->blocks; layer++) {
        int *first = &first_of_kind[transformer->block_kinds[layer - 1]];
        costs[layer] = *first ? costs[*first] : layer_cost(&machine, *first = layer);
    }
    costs[0] = layer_cost(&machine, 0);
    costs[transformer->blocks + 1] = layer_cost(&machine, transformer->blocks + 1);
}

double transformer_tie_bytes(const Setup *setup)
{
    Ops ops;
    transformer_ops(setup->model->transformer, workload_of(setup), 0, &ops);
    return ops.tied_parameters * setup_element_bytes(setup);
}

/* Fails with the degrees that would work. */
static bool refuse_degree(const Transformer *transformer, SettingId id, int degree, Error *error)
{
    bool tensor = id == SET_TP;
    Strings allowed = {0};
    for (int other = 1; other <= setting_table[id].most; other++)
        if ((tensor ? transformer_allows_tp : transformer_allows_ep)(transformer, other))
            strings_add(&allowed, "%d", other);
    char *list = strings_join(&allowed, ", ");
    Label what = !tensor ? label_of("%d experts", transformer->experts)
                 : transformer->heads % degree
                     ? label_of("%d attention heads", transformer->heads)
                     : label_of("%d key-value heads", transformer->kv_heads);
    error_set(error, STATUS_BAD_USAGE, "%s %d does not divide the model's %s; %s can be %s",
              setting_table[id].name, degree, what.text, setting_table[id].name, list);
    free(list);
    strings_free(&allowed);
    return false;
}

bool transformer_check(const Setup *setup, Error *error)
{
    const Transformer *transformer = setup->model->transformer;
    const Settings *settings = &setup->settings;
    if (!transformer_allows_tp(transformer, settings->tp))
        return refuse_degree(transformer, SET_TP, settings->tp, error);
    if (settings->ep > 1 && !transformer->experts)
        return fail_usage(error,
                          "ep %d needs a model with experts, and this one is dense; use ep 1",
                          settings->ep);
    return transformer_allows_ep(transformer, settings->ep) ||
           refuse_degree(transformer, SET_EP, settings->ep, error);
}

void transformer_warn(Setup *setup)
{
    const Transformer *transformer = setup->model->transformer;
    const Settings *settings = &setup->settings;
    if (settings->tp > transformer->kv_heads)
        strings_add(&setup->warnings,
                    "tp %d is more than the %d key-value head%s, so %d GPUs hold copies of each; "
                    "not every framework can do that",
                    settings->tp, transformer->kv_heads, text_plural(transformer->kv_heads),
                    settings->tp / transformer->kv_heads);
    if (transformer->positions && settings->seq_len > transformer->max_positions)
        strings_add(&setup->warnings, "seq-len %d is more than the model's %d learned positions",
                    settings->seq_len, transformer->max_positions);
    if (transformer_predicts_words(transformer) &&
        transformer_words_unaligned(transformer, settings->tp))
        strings_add(&setup->warnings,
                    "the vocabulary of %d is no multiple of 8, which slows the head; if your "
                    "framework pads it, pad vocab_size too",
                    transformer->vocabulary);
    if (setup->schedule->forward_only && !transformer->causal)
        strings_add(&setup->warnings, "an encoder has no KV cache, and so no token capacity");
}
