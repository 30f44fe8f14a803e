/* A layer that came with its figures, from a profile, a graph or a capture. */
#include "parts/builder.h"

#include <math.h>

static Pass rescaled(Pass pass, const Workload *work)
{
    return (Pass){.ms = pass.ms * work->batch_scale,
                  .estimated = pass.estimated || work->batch_scale != 1,
                  .flops = pass.flops * work->batch_scale,
                  .moved_bytes = pass.moved_bytes * work->size_scale * work->batch_scale};
}

static void emit(OpBuilder *build, const int *size)
{
    const Layer *layer = build->layer;
    const Workload *work = build->work;
    double activation_scale = work->batch_scale * work->size_scale;
    Op *op = build_op(build, OP_OPAQUE, layer->op ? layer->op : layer->name, (Product){0});
    op->forward = rescaled(layer->forward, work);
    op->backward = rescaled(layer->backward, work);
    op_give_weight(op, layer->parameter_bytes * work->size_scale / build->element);
    op->weight.tied = layer->tied_bytes * work->size_scale / build->element;
    op->saved_bytes = layer->saved_bytes * activation_scale;
    build->ops->output_bytes = layer->output_bytes * activation_scale;
    if (!build->trains)
        op->scratch_bytes = fmax(build->ops->output_bytes, 0);
}

const PartType recorded_part = {.label = "recorded",
                                .category = CATEGORY_OTHER,
                                .traits = HAS_RECORDS,
                                .recomputed = true,
                                .emit = emit};
