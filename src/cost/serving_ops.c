#include "cost/serving_ops.h"

/* The logits are gathered, widened, and read to choose from. The engine tries that at its start for
 * all the requests that may run, and keeps the memory. */
static void add_sampling(const Workload *work, double vocabulary, Ops *ops)
{
    double logits = work->samples * vocabulary, element = dtype_bytes(work->dtype);
    if (work->mesh.tp > 1)
        *ops_add(ops) = (Op){.name = "all-gather",
                             .kind = OP_COLLECTIVE,
                             .slot = FIRST_GROUP_SLOT + GROUP_TP,
                             .forward.moved_bytes = logits * element / 2};
    *ops_add(ops) = (Op){.name = "sample",
                         .kind = OP_COPY,
                         .dtype = work->dtype,
                         .operands = work->dtype,
                         .shape = {.count = 1, .rows = work->samples, .columns = vocabulary},
                         .forward.moved_bytes = logits * (element + 2 * dtype_bytes(DTYPE_FP32)),
                         .scratch_bytes =
                             work->most_requests * vocabulary * work->engine.serving.sampler_bytes};
}

void serving_rewrite(const PartList *parts, const Workload *work, Ops *ops)
{
    for (Op *op = ops->items; op < ops->items + ops->count; op++) {
        op->scratch_bytes *= workload_peak_scale(work);
        /* The cache stays where it is: queries and partial results go round instead. */
        if (op->kind == OP_COLLECTIVE && op_group(op) == GROUP_CP && work->phase == PHASE_DECODE)
            op->forward.moved_bytes = ops->input_bytes;
    }
    if (parts_dimension(parts, "predicts_words") && parts_dimension(parts, "causal"))
        add_sampling(work, parts_dimension(parts, "vocabulary"), ops);
}
