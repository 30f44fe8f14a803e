#include "parts/builder.h"

#include "base/alloc.h"

#include <math.h>

OpBuilder builder_start(const Model *model, int layer, const Part *part, int slot,
                        const Workload *workload, Ops *ops)
{
    double length = mesh_context(workload->mesh, workload->seq_len);
    double own_length = workload->sequence_parallel ? mesh_shard(workload->mesh, length) : length;
    OpBuilder build = {.model = model,
                       .layer = &model->layers[layer],
                       .part = part,
                       .slot = slot,
                       .work = workload,
                       .ops = ops,
                       .length = length,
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
    Op *op = ops_add(build->ops);
    *op = (Op){.name = name,
               .kind = kind,
               .slot = build->slot,
               .dtype = build->work->dtype,
               .shape = shape,
               .forward.ms = NAN,
               .backward.ms = NAN,
               .operands = build->work->dtype,
               .in_block = build->part->type->recomputed,
               .runs_backward = build->trains,
               .time_scale = 1};
    return op;
}

void op_give_weight(Op *op, double elements)
{
    op->weight.elements = op->weight.trained = elements;
}

void builder_add_weight(OpBuilder *build, int first, double elements)
{
    Op *op = &build->ops->items[first];
    while (op->weight.elements == 0)
        op++;
    op_give_weight(op, op->weight.elements + elements);
}

void ops_make_idle(Ops *ops, int first)
{
    int count = first;
    for (int i = first; i < ops->count; i++) {
        Op op = ops->items[i];
        if (op.weight.elements == 0)
            continue;
        op.weight.unread = 1;
        ops->items[count++] = (Op){.name = op.name,
                                   .kind = OP_POINTWISE,
                                   .slot = op.slot,
                                   .dtype = op.dtype,
                                   .operands = op.operands,
                                   .shape = {.inner = op.shape.inner, .columns = op.shape.columns},
                                   .forward.ms = NAN,
                                   .backward.ms = NAN,
                                   .weight = op.weight,
                                   .copy_bytes = op.copy_bytes,
                                   .time_scale = 1};
    }
    ops->count = count;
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

void build_mixer_norms(OpBuilder *build)
{
    for (int i = 0; i < (build->part->dimensions[BLOCK_NORMS] + 1) / 2; i++)
        build_norm(build, build->hidden);
}

void build_gating(OpBuilder *build, double width, double norm_weights)
{
    double bytes = build->tokens * width * build->element;
    op_give_weight(build_pointwise(build, norm_weights > 0 ? "gated norm" : "gating", build->tokens,
                                   width, (PointwiseBytes){3 * bytes, 5 * bytes, 2 * bytes}),
                   norm_weights);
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
    op->scratch_bytes = op->result_bytes = outputs * build->element;
    return op;
}

Op *build_linear(OpBuilder *build, const char *name, Product product, bool bias)
{
    Op *op = build_matmul(build, name, product);
    op_give_weight(op, product.count * (product.inner + bias) * product.columns);
    op->saved_bytes = product.count * product.rows * product.inner * build->element;
    op->saves_for_weight = true;
    return op;
}

Op *build_widening(OpBuilder *build, const char *name, Product product, bool bias)
{
    Op *op = build_linear(build, name, product, bias);
    double own_share = build->own_tokens / build->tokens;
    op->saved_bytes *= own_share + (1 - own_share) * build->work->engine.gathered_saved;
    return op;
}

/* Each operand is cast twice, by rows and by columns, as the two passes read it across and along.
 * Gathered weights are cast anew each time; others once in a step. */
static void build_casts(OpBuilder *build, Product product, double own_share)
{
    const Workload *work = build->work;
    double traffic =
        dtypes[work->matmul].block_scaled ? work->engine.block_casts : work->engine.casts;
    double each = traffic * (build->element + (1 + build->trains) * dtype_bytes(work->matmul));
    double rows = product.count * product.rows;
    double weights = work->zero == 3 ? product.count * product.inner * product.columns : 0;
    build_pointwise(
        build, "cast", rows * own_share, product.inner,
        (PointwiseBytes){.forward = each * (rows * own_share * product.inner + weights / 2),
                         .backward = each * (rows * product.columns + weights / 2)})
        ->kind = OP_COPY;
}

static void narrow_operands(const OpBuilder *build, Op *op)
{
    const Workload *work = build->work;
    double ratio = dtype_bytes(work->matmul) / build->element;
    op->operands = work->matmul;
    op->forward.moved_bytes =
        (op->forward.moved_bytes - op->result_bytes) * ratio + op->result_bytes;
    op->backward.moved_bytes = 2 * op->forward.moved_bytes;
    op->saved_bytes *= op->saves_for_weight ? ratio : 1 + ratio;
    if (work->zero < 3)
        op->copy_bytes =
            work->engine.weight_copies * op->weight.elements * dtype_bytes(work->matmul);
}

/* Two thin products beside a frozen one, and the sum of the results. */
static void build_adapter(OpBuilder *build, Product product, double saved_bytes)
{
    double rank = build->work->lora_rank, rows = product.count * product.rows;
    Product down = product, up = product;
    down.columns = up.inner = rank;
    Op *op = build_linear(build, "lora down", down, false);
    op->saved_bytes = saved_bytes;
    op->weight.adapter = true;
    build_linear(build, "lora up", up, false)->weight.adapter = true;
    build_pointwise(build, "lora sum", rows, product.columns,
                    (PointwiseBytes){.forward = 3 * rows * product.columns * build->element,
                                     .backward = 3 * rows * product.inner * build->element});
}

static WeightUse projection_use(const OpBuilder *build, unsigned how)
{
    Category category = build->part->type->category;
    if (category == CATEGORY_ATTENTION)
        return how & (WIDENS | MAKES_QKV) ? USE_MIXER_INPUT : USE_MIXER_OUTPUT;
    return category == CATEGORY_MLP || category == CATEGORY_EXPERTS ? USE_MLP : USE_OTHER;
}

void build_projection(OpBuilder *build, const char *name, Product product, bool bias, unsigned how)
{
    const Workload *work = build->work;
    bool casts = work->matmul != work->dtype;
    if (casts)
        build_casts(build, product, how & WIDENS ? build->own_tokens / build->tokens : 1);
    Op *op = (how & WIDENS ? build_widening : build_linear)(build, name, product, bias);
    op->weight.use = projection_use(build, how);
    op->saved_bytes *= !(how & SAVED_ALREADY);
    double input_bytes = how & SHARES_INPUT ? 0 : op->saved_bytes;
    op->saves_for_weight = !(how & SHARES_INPUT);
    if (casts)
        narrow_operands(build, op);
    if (work->lora_rank && (how & MAKES_QKV || work->lora_targets == LORA_ALL))
        build_adapter(build, product, input_bytes);
}

void build_collective(OpBuilder *build, GroupId group, double forward_bytes, double backward_bytes)
{
    static const char *const names[GROUP_COUNT] = {[GROUP_TP] = "all-reduce",
                                                   [GROUP_CP] = "ring",
                                                   [GROUP_EP] = "all-to-all",
                                                   [GROUP_ETP] = "all-reduce"};
    const Workload *work = build->work;
    if (group_members(mesh_group(work->mesh, group)) == 1)
        return;
    Op *op = build_op(build, OP_COLLECTIVE, names[group], (Product){0});
    op->slot = FIRST_GROUP_SLOT + group;
    op->forward.moved_bytes = forward_bytes;
    op->backward.moved_bytes = backward_bytes;
    op->hidden =
        group == GROUP_CP ? work->engine.cp_hidden : work->comm_overlap * work->engine.comm_hidden;
}

void build_join(OpBuilder *build)
{
    /* Under sequence parallelism backward must gather the saved input again, which is half an
     * all-reduce. */
    double bytes = build->tokens * build->hidden * build->element;
    build_collective(build, GROUP_TP, bytes, build->work->sequence_parallel ? 1.5 * bytes : bytes);
    build_residual(build);
}

bool divides_count(int count, const char *things, Mesh mesh, Label *what)
{
    if (count % mesh.tp == 0)
        return true;
    *what = label_of("%d %s", count, things);
    return false;
}
