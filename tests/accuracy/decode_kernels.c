#include "accuracy/decode_kernels.h"

#include "accuracy/table.h"
#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

/* Less stays in the GPU's cache from one call to the next, as it does not in a model. */
static const double LEAST_BYTES = 100e6;

/* Each reads a row, and is false for one that is left out. */

static bool take_product(const Table *row, Op *op)
{
    Product shape = {1, table_number(row, "m"), table_number(row, "k"), table_number(row, "n")};
    double weights = shape.inner * shape.columns;
    *op = (Op){.kind = OP_MATMUL,
               .dtype = DTYPE_BF16,
               .operands = DTYPE_BF16,
               .shape = shape,
               .forward.moved_bytes = 2 * (weights + shape.rows * (shape.inner + shape.columns))};
    return text_ends(table_text(row, "dtype"), "16") && shape.rows <= 64 &&
           2 * weights > LEAST_BYTES;
}

static bool take_attention(const Table *row, Op *op)
{
    double cached =
        table_number(row, "batch") * table_number(row, "seq") * table_number(row, "head_dim");
    double bytes = 4 * cached * table_number(row, "kv_heads");
    *op = (Op){.kind = OP_COPY, .forward.moved_bytes = bytes, .cache_read_bytes = bytes};
    return text_equal(table_text(row, "phase"), "decode") &&
           text_equal(table_text(row, "dtype"), "bf16") && bytes > 5 * LEAST_BYTES;
}

/* So small that it is all latency. */
static bool take_all_reduce(const Table *row, Op *op)
{
    *op = (Op){.kind = OP_COLLECTIVE};
    return text_equal(table_text(row, "op"), "all_reduce_vllm") &&
           table_number(row, "bytes") <= 32768;
}

bool decode_kernels_read(const char *folder, DecodeKernels *kernels, Error *error)
{
    static const struct {
        const char *name;
        bool (*take)(const Table *row, Op *op);
    } files[] = {{"kernels/gemm.csv", take_product},
                 {"kernels/attention.csv", take_attention},
                 {"kernels/collectives.csv", take_all_reduce}};
    bool ok = true;
    for (int f = 0; ok && f < COUNT_OF(files); f++) {
        Table table;
        ok = table_open(&table, folder, files[f].name, error);
        while (ok && table_next(&table)) {
            DecodeKernel kernel = {.ms = table_number(&table, "ms")};
            if (files[f].take(&table, &kernel.op) &&
                gpu_find(table_text(&table, "gpu"), &kernel.gpu, NULL))
                APPEND(kernels->items, kernels->count, kernel);
        }
        table_close(&table);
    }
    return ok;
}

static double kernel_error(void *subject, const Constants *constants)
{
    static const Workload ideal = {.phase = PHASE_DECODE,
                                   .mesh.ep = 1,
                                   .engine = {.serves = true,
                                              .products = 1,
                                              .serving = {.weight_reads = 1,
                                                          .cache_reads = 1,
                                                          .launches = 1,
                                                          .multiprocessor_bandwidth = INFINITY}}};
    const DecodeKernel *kernel = subject;
    Device device = {.gpu = kernel->gpu};
    constants_apply(constants, device.gpu.name.text, gpu_figures, &device.gpu);
    double ms = kernel->op.kind == OP_COLLECTIVE
                    ? device.gpu.reduce_latency_ms
                    : op_price(&device, &ideal, &kernel->op).forward.gpu_ms;
    return log(ms / kernel->ms);
}

/* Whole runs say more of a GPU's reads, but cannot tell an all-reduce's latency from a launch. */
void decode_kernels_add(const DecodeKernels *kernels, Constants *constants, Samples *samples)
{
    for (DecodeKernel *kernel = kernels->items; kernel < kernels->items + kernels->count;
         kernel++) {
        const char *gpu = kernel->gpu.name.text;
        bool reduces = kernel->op.kind == OP_COLLECTIVE;
        const char *key = reduces ? "reduce_latency" : "stream_efficiency";
        constants_add(constants, gpu, false, key);
        APPEND(samples->items, samples->count,
               (Sample){.error = kernel_error,
                        .subject = kernel,
                        .owners = {gpu},
                        .weight = reduces ? 1 : 0.15,
                        .group = label_of("%s %s", gpu, key)});
    }
}
