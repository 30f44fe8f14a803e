#include "parts/builder.h"

#include "base/alloc.h"

#include <math.h>

OpBuilder builder_start(const Layer *layer, const Part *part, int slot, const Workload *workload,
                        Ops *ops)
{
    double length = workload->seq_len;
    double own_length = workload->sequence_parallel ? mesh_shard(workload->mesh, length) : length;
    OpBuilder build = {.layer = layer,
                       .part = part,
                       .slot = slot,
                       .work = workload,
                       .ops = ops,
                       .tokens = workload->samples * length,
                       .own_tokens = workload->samples * own_length,
                       .hidden = part->dimensions[HIDDEN],
                       .element = dtype_bytes(workload->dtype),
                       .trains = workload->phase == PHASE_TRAIN};
    ops->input_bytes = ops->output_bytes = build.own_tokens * build.hidden * build.element;
    return build;
}

Op *build_op(OpBuilder *build, OpKind kind, const char *name, Product shape)
{
    Ops *ops = build->ops;
    if (ops->count == ops->capacity) {
        ops->capacity = 2 * ops->capacity + 8;
        ops->items = alloc_resize(ops->items, ops->capacity, sizeof(Op));
    }
    Op *op = &ops->items[ops->count++];
    *op = (Op){.name = name,
               .kind = kind,
               .slot = build->slot,
               .dtype = build->work->dtype,
               .shape = shape,
               .forward.ms = NAN,
               .backward.ms = NAN,
               .repeated_from = build->part->type->recomputed ? RECOMPUTE_FULL : RECOMPUTE_COUNT,
               .runs_backward = build->trains,
               .time_scale = 1};
    return op;
}

void op_give_weight(Op *op, double elements)
{
    op->weight.elements = op->weight.trained = elements;
}

Op *build_pointwise(OpBuilder *build, const char *name, double rows, double width,
                    PointwiseBytes bytes)
{
    Op *op = build_op(build, OP_POINTWISE, name, (Product){1, rows, 0, width});
    op->forward.moved_bytes = bytes.forward;
    op->backward.moved_bytes = bytes.backward;
    op->saved_bytes = bytes.saved;
    return op;
}

Op *build_transform(OpBuilder *build, const char *name, double rows, double width)
{
    double bytes = rows * width * build->element;
    return build_pointwise(build, name, rows, width, (PointwiseBytes){2 * bytes, 3 * bytes, bytes});
}

void build_norm(OpBuilder *build, double width)
{
    op_give_weight(build_transform(build, "norm", build->own_tokens, width),
                   build->part->dimensions[NORM_VECTORS] * width);
}

Op *build_residual(OpBuilder *build)
{
    double elements = build->own_tokens * build->hidden, bytes = elements * build->element;
    bool drops = build->part->dimensions[HIDDEN_DROPOUT] && build->trains;
    double mask = drops ? elements * MASK_BYTES : 0;
    return build_pointwise(build, "residual", build->own_tokens, build->hidden,
                           (PointwiseBytes){.forward = 3 * bytes + mask,
                                            .backward = 3 * bytes + (drops ? 2 * bytes + mask : 0),
                                            .saved = mask});
}

Op *build_matmul(OpBuilder *build, const char *name, Product product)
{
    double outputs = product.count * product.rows * product.columns;
    double inputs = product.count * product.inner * (product.rows + product.columns);
    Op *op = build_op(build, OP_MATMUL, name, product);
    op->forward.flops = 2 * outputs * product.inner;
    op->forward.moved_bytes = (inputs + outputs) * build->element;
    op->backward.flops = 2 * op->forward.flops;
    op->backward.moved_bytes = 2 * op->forward.moved_bytes;
    op->scratch_bytes = outputs * build->element;
    return op;
}

Op *build_linear(OpBuilder *build, const char *name, Product product, bool bias)
{
    Op *op = build_matmul(build, name, product);
    op_give_weight(op, product.count * (product.inner + bias) * product.columns);
    op->saved_bytes = product.count * product.rows * product.inner * build->element;
    return op;
}

Op *build_widening(OpBuilder *build, const char *name, Product product, bool bias)
{
    Op *op = build_linear(build, name, product, bias);
    op->saved_bytes *= build->own_tokens / build->tokens;
    return op;
}

void build_collective(OpBuilder *build, GroupId group, double forward_bytes, double backward_bytes)
{
    GroupShape members = mesh_group(build->work->mesh, group);
    if (members.gpus == members.stride)
        return;
    Op *op = build_op(build, OP_COLLECTIVE, group == GROUP_TP ? "all-reduce" : "all-to-all",
                      (Product){0});
    op->slot = FIRST_GROUP_SLOT + group;
    op->forward.moved_bytes = forward_bytes;
    op->backward.moved_bytes = backward_bytes;
}

void build_join(OpBuilder *build)
{
    /* Under sequence parallelism backward must gather the saved input again, which is half an
     * all-reduce. */
    double bytes = build->tokens * build->hidden * build->element;
    build_collective(build, GROUP_TP, bytes, build->work->sequence_parallel ? 1.5 * bytes : bytes);
    build_residual(build);
}
