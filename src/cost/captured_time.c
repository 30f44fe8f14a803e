#include "cost/captured_time.h"

#include "base/alloc.h"
#include "parts/part.h"

#include <math.h>

/* A GPU's host_overhead is for one of a transformer's fused operations, which eager PyTorch runs as
 * about five of ATen's. */
static const double ATEN_HOST_SHARE = 0.2;

/* cuBLAS splits a deep product with a small result along its depth, into pieces no shallower than
 * this, until their results fill the multiprocessors a few times over. */
enum { LEAST_DEPTH = 512, RESULTS_FOR_EACH_PROCESSOR = 4 * 128 * 128 };

/* Such a product is the gradient of a small weight, as in a LoRA adapter. */
static Product split_rows(const Gpu *gpu, Product shape)
{
    double results = shape.count * shape.inner * shape.columns;
    double pieces =
        fmin(RESULTS_FOR_EACH_PROCESSOR * gpu->multiprocessors / results, shape.rows / LEAST_DEPTH);
    shape.count *= fmax(pieces, 1);
    shape.rows /= fmax(pieces, 1);
    return shape;
}

static Op as_run(const Gpu *gpu, Op op)
{
    if (!gpu_runs(gpu, op.operands))
        op.operands = DTYPE_BF16;
    if (op.kind == OP_ATTENTION)
        op.dtype = op.operands;
    if (op.kind != OP_MATMUL)
        return op;
    op.weight.expert = op.shape.count > 1 && op.weight.elements > 0;
    if (!op.weight.expert)
        op.shape = split_rows(gpu, op.shape);
    return op;
}

static void price_eagerly(const Device *device, Workload work, const Ops *ops, OpCost *shares)
{
    Ops run = *ops;
    run.items = NEW(Op, ops->count);
    for (int i = 0; i < ops->count; i++)
        run.items[i] = as_run(&device->gpu, ops->items[i]);
    work.engine.host *= ATEN_HOST_SHARE;
    passes_time(device, &work, &run, shares);
    free(run.items);
}

typedef struct {
    double forward_ms, backward_ms;
} PassTimes;

/* The part of an operator's backward that --recompute adds, and so was not measured. */
static double added_ms(const Ops *ops, const OpCost *shares, int i)
{
    double again_ms = ops->checkpointed ? ops->items[i].repeated * shares[i].forward_ms : 0;
    return fmin(again_ms, shares[i].backward_ms);
}

static PassTimes sum_shares(const Ops *ops, const OpCost *shares)
{
    PassTimes sum = {0};
    for (int i = 0; i < ops->count; i++) {
        if (ops->items[i].kind == OP_COLLECTIVE)
            continue;
        sum.forward_ms += shares[i].forward_ms;
        sum.backward_ms += shares[i].backward_ms - added_ms(ops, shares, i);
    }
    return sum;
}

/* The price of what was measured. Nothing tells how a device outside the catalog takes another
 * batch or precision, so for one of those only the what-ifs are left out. */
static PassTimes price_as_measured(const Model *model, int layer, Device device, Workload work)
{
    device.gpu = device.measured_on;
    if (work.timing == TIMING_ANCHORED) {
        work.batch_scale = work.size_scale = 1;
        work.dtype = model->usual.precision;
    }
    Ops ops = {0};
    parts_emit(model, layer, &work, &ops);
    OpCost *shares = NEW(OpCost, ops.count);
    price_eagerly(&device, work, &ops, shares);
    PassTimes sum = sum_shares(&ops, shares);
    free(shares);
    free(ops.items);
    return sum;
}

/* How one pass's prices become its times. */
typedef struct {
    double factor;
    double unpriced_ms; /* of a pass that launches nothing, and so is all the host's */
    bool estimated;
} Anchor;

static Anchor anchor_of(const Workload *work, const Pass *measured, double then_ms, double now_ms)
{
    if (isnan(measured->ms))
        return (Anchor){.factor = 1, .estimated = true};
    double ms = measured->ms * (work->timing == TIMING_MEASURED ? work->batch_scale : 1);
    bool changed =
        work->batch_scale != 1 || work->size_scale != 1 || fabs(now_ms - then_ms) > 1e-9 * then_ms;
    return (Anchor){.factor = then_ms > 0 ? ms / then_ms : 1,
                    .unpriced_ms = then_ms > 0 ? 0 : ms,
                    .estimated = measured->estimated || changed};
}

void captured_time(const Model *model, int layer, const Device *device, const Workload *work,
                   const Ops *ops, OpCost *shares)
{
    price_eagerly(device, *work, ops, shares);
    if (work->timing == TIMING_MODELED)
        return;
    const Layer *own = &model->layers[layer];
    PassTimes then = price_as_measured(model, layer, *device, *work), now = sum_shares(ops, shares);
    Anchor forward = anchor_of(work, &own->forward, then.forward_ms, now.forward_ms);
    Anchor backward = anchor_of(work, &own->backward, then.backward_ms, now.backward_ms);
    for (int i = 0; i < ops->count && ops->items[i].kind != OP_COLLECTIVE; i++) {
        OpCost *share = &shares[i];
        double again_ms = added_ms(ops, shares, i);
        share->forward_ms *= forward.factor;
        share->backward_ms =
            (share->backward_ms - again_ms) * backward.factor + again_ms * forward.factor;
        share->weight_ms *= backward.factor;
        share->price.forward.estimated = forward.estimated;
        share->price.backward.estimated = backward.estimated && work->phase == PHASE_TRAIN;
        share->bound = work->timing == TIMING_MEASURED ? BOUND_UNKNOWN : share->bound;
    }
    const Op *first = &ops->items[0];
    shares[0].forward_ms += first->time_scale * forward.unpriced_ms;
    shares[0].backward_ms += first->time_scale * backward.unpriced_ms * first->runs_backward;
}
