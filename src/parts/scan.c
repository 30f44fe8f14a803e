#include "parts/scan.h"

#include "base/alloc.h"

#include <math.h>

/* States are kept in 32 bits. Those of a request are divided over cp. */
static double state_bytes(const OpBuilder *build, double elements)
{
    return elements * dtype_bytes(DTYPE_FP32) / build->work->mesh.cp;
}

/* Decoding reads and writes the whole state for each token. */
Op *build_elementwise_scan(OpBuilder *build, double state, double width, double saved)
{
    const Workload *work = build->work;
    double bytes = build->tokens * width * build->element;
    Op *op =
        build_pointwise(build, "scan", build->tokens, width,
                        (PointwiseBytes){bytes, 3 * bytes, build->tokens * saved * build->element});
    op->cache.state_bytes = state_bytes(build, state);
    if (!build->trains) {
        op->kind = OP_COPY;
        op->cache_read_bytes = work->context > 0 ? work->samples * op->cache.state_bytes : 0;
        op->forward.moved_bytes += op->cache_read_bytes + work->samples * op->cache.state_bytes;
    }
    return op;
}

/* Within a chunk it is masked attention; between chunks, a state is handed on. Backward makes the
 * chunks' states again, so they are not saved. */
static void build_chunks(OpBuilder *build, Scan scan, double chunks)
{
    double size = scan.chunk, count = chunks * scan.heads;
    build_matmul(build, "chunk scores",
                 (Product){chunks * scan.key_heads, size, scan.key_dim, size});
    if (scan.delta) {
        build_matmul(build, "chunk keys", (Product){count, size, scan.key_dim, size});
        build_matmul(build, "chunk solve",
                     (Product){count, size, size, scan.key_dim + scan.value_dim});
        build_matmul(build, "old values", (Product){count, size, scan.key_dim, scan.value_dim});
    }
    build_matmul(build, "chunk states", (Product){count, scan.key_dim, size, scan.value_dim});
    build_matmul(build, "chunk values", (Product){count, size, size, scan.value_dim});
    build_matmul(build, "state values", (Product){count, size, scan.key_dim, scan.value_dim});
}

void build_scan(OpBuilder *build, Scan scan)
{
    double state = scan.heads * scan.key_dim * scan.value_dim;
    double width = 2 * (scan.key_heads * scan.key_dim + scan.heads * scan.value_dim);
    if (build->work->phase == PHASE_DECODE) {
        build_elementwise_scan(build, state, width, 0)->forward.flops =
            2 * build->tokens * state * (scan.delta ? 3 : 2);
        return;
    }
    const Workload *work = build->work;
    double chunks = work->samples * ceil(work->seq_len / scan.chunk) / work->mesh.cp;
    double bytes = chunks * state * dtype_bytes(DTYPE_FP32);
    build_chunks(build, scan, chunks);
    Op *passing = build_elementwise_scan(build, state, 0, scan.saved);
    passing->kind = OP_COPY;
    passing->shape = (Product){1, chunks, 0, state};
    passing->forward.moved_bytes += 2 * bytes;
    passing->backward.moved_bytes += 4 * bytes;
    passing->scratch_bytes = bytes;
}

void build_convolution(OpBuilder *build, double channels, int taps, bool bias)
{
    const Workload *work = build->work;
    Op *op = build_transform(build, "convolution", build->tokens, channels);
    op_give_weight(op, channels * (taps + bias));
    op->forward.flops = 2 * build->tokens * channels * taps;
    op->backward.flops = 2 * op->forward.flops;
    op->cache.state_bytes = channels * (taps - 1) * build->element / work->mesh.cp;
    if (work->phase == PHASE_DECODE) {
        op->cache_read_bytes = work->samples * op->cache.state_bytes;
        op->forward.moved_bytes += 2 * op->cache_read_bytes;
    }
}

void build_mixer_output(OpBuilder *build, double inputs, double width, bool bias)
{
    double bytes = build->tokens * (inputs + width) * build->element / build->work->mesh.cp;
    int first = build->ops->count;
    build_collective(build, GROUP_CP, bytes, bytes);
    for (Op *op = build->ops->items + first; op < build->ops->items + build->ops->count; op++) {
        op->name = "all-to-all";
        op->hidden = 0;
    }
    build_projection(build, "output", (Product){1, build->tokens, width, build->hidden}, bias, 0);
    build_join(build);
}
