/* A layer that came with its figures, from a profile or a graph, or with its operators, from a
 * capture. */
#include "parts/builder.h"

#include <math.h>

static Pass rescaled(Pass pass, const Workload *work)
{
    return (Pass){.ms = pass.ms * work->batch_scale,
                  .estimated = pass.estimated || work->batch_scale != 1,
                  .flops = pass.flops * work->batch_scale,
                  .moved_bytes = pass.moved_bytes * work->size_scale * work->batch_scale};
}

static void emit_figures(OpBuilder *build)
{
    const Layer *layer = build->layer;
    const Workload *work = build->work;
    Op *op = build_op(build, OP_OPAQUE, layer->op ? layer->op : layer->name, (Product){0});
    op->forward = rescaled(layer->forward, work);
    op->backward = rescaled(layer->backward, work);
    op_give_weight(op, layer->parameter_bytes * work->size_scale / build->element);
    op->weight.tied = layer->tied_bytes * work->size_scale / build->element;
    op->saved_bytes = layer->saved_bytes * (work->batch_scale * work->size_scale);
    if (!build->trains)
        op->scratch_bytes = fmax(build->ops->output_bytes, 0);
}

static void give_weights(Op *op, const CapturedOp *recorded)
{
    op->weight = (Weight){.elements = recorded->weights,
                          .trained = recorded->weights - recorded->frozen,
                          .tied = recorded->tied,
                          .borrowed = recorded->borrowed};
    op->saves_for_weight = recorded->flops > 0 && op->weight.trained > 0;
    if (recorded->weight_dtype != MODEL_DTYPE)
        op->weight.stored = stored_as(recorded->weight_dtype);
}

static void emit_operator(OpBuilder *build, const CapturedOp *recorded)
{
    static const OpKind kinds[OPERATOR_KINDS] = {[OPERATOR_POINTWISE] = OP_COPY,
                                                 [OPERATOR_PRODUCT] = OP_MATMUL,
                                                 [OPERATOR_ATTENTION] = OP_ATTENTION,
                                                 [OPERATOR_CONVOLUTION] = OP_OPAQUE};
    CapturedOp own = operator_at_batch(recorded, build->work->batch_scale);
    Product shape = {.count = own.shape[SHAPE_COUNT],
                     .rows = own.shape[SHAPE_ROWS],
                     .inner = own.shape[SHAPE_INNER],
                     .columns = own.shape[SHAPE_COLUMNS]};
    double element = build->work->size_scale;
    Op *op = build_op(build, kinds[own.kind], own.name ? own.name : own.op, shape);
    if (own.dtype != MODEL_DTYPE)
        op->operands = own.dtype;
    op->forward.flops = own.flops;
    op->backward.flops = 2 * own.flops;
    op->forward.moved_bytes = size_bytes(own.forward, 1, element);
    op->backward.moved_bytes = size_bytes(own.backward, 1, element);
    op->saved_bytes = size_bytes(own.saved, 1, element);
    op->result_bytes = size_bytes(own.result, 1, element);
    op->unmasked = 1 - own.masked;
    op->runs_backward &= !own.no_backward;
    op->repeated = own.recomputed && build->trains;
    /* Backward holds the gradient that it gets, and the one that it makes. */
    op->scratch_bytes = (1 + op->runs_backward) * op->result_bytes;
    give_weights(op, &own);
}

/* The operators save what a GPU's kernels would. The device that was measured may save more, as a
 * CPU does where it has no fused kernel. */
static void save_as_measured(OpBuilder *build, const OperatorList *list)
{
    double listed_bytes = 0;
    for (int i = 0; i < list->count; i++)
        listed_bytes += list->items[i].recomputed ? 0 : size_bytes(list->items[i].saved, 1, 1);
    Op *ops = build->ops->items + build->ops->count - list->count;
    if (listed_bytes == 0 && !list->items[0].recomputed)
        ops[0].saved_bytes =
            build->layer->saved_bytes * build->work->batch_scale * build->work->size_scale;
    for (int i = 0; listed_bytes > 0 && i < list->count; i++)
        ops[i].saved_bytes *=
            list->items[i].recomputed ? 1 : build->layer->saved_bytes / listed_bytes;
}

static void emit(OpBuilder *build, const int *size)
{
    const Layer *layer = build->layer;
    const Workload *work = build->work;
    const OperatorList *list = model_operators(build->model, layer);
    double fixed_bytes = layer->fixed_output_bytes;
    build->ops->output_bytes =
        ((layer->output_bytes - fixed_bytes) * work->size_scale + fixed_bytes) * work->batch_scale;
    if (!list) {
        emit_figures(build);
        return;
    }
    for (int i = 0; i < list->count; i++)
        emit_operator(build, &list->items[i]);
    if (work->timing != TIMING_MODELED && !isnan(layer->saved_bytes))
        save_as_measured(build, list);
}

const PartType recorded_part = {.label = "recorded",
                                .category = CATEGORY_OTHER,
                                .traits = HAS_RECORDS,
                                .recomputed = true,
                                .emit = emit};
