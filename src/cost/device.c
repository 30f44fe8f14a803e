#include "cost/device.h"

/* A mask spares only whole tiles of scores, and narrow heads spend more of their time on the
 * softmax. */
double attention_flops(const Gpu *gpu, const Op *op)
{
    double scores = op->shape.count * op->shape.rows * op->shape.columns;
    double share = op->unmasked + TILE / op->shape.columns;
    return (op->forward.flops + scores * gpu->softmax_flops) * share;
}

const char *bound_name(Bound bound)
{
    static const char *const names[] = {[BOUND_UNKNOWN] = "?",
                                        [BOUND_COMPUTE] = "compute",
                                        [BOUND_MEMORY] = "memory",
                                        [BOUND_LINK] = "link",
                                        [BOUND_HOST] = "host"};
    return names[bound];
}
