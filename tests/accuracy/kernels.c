#include "accuracy/kernels.h"

#include "accuracy/runs.h"
#include "accuracy/table.h"
#include "base/text.h"
#include "cost/price.h"

#include <math.h>

#define KERNEL_KEYS                                                                                \
    "matmul_efficiency fp8_efficiency fp4_efficiency attention_efficiency expert_efficiency "      \
    "tile_overhead softmax_flops launch_overhead memory_efficiency intra_efficiency intra_latency"

enum { MOST_OPS = 5 };
/* Attention and experts were timed with their libraries' own launches, which hide shorter ones. */
static const double LEAST_MS = 0.3;

/* Some operators, or a collective among `gpus`. */
typedef struct {
    const char *kind;
    Gpu gpu;
    Op ops[MOST_OPS];
    int op_count, gpus;
    bool all_to_all;
    double bytes, share; /* of an all-reduce */
    double ms;
} Kernel;

static void add_product(Kernel *kernel, Product shape, DtypeId operands)
{
    double inputs = shape.count * shape.inner * (shape.rows + shape.columns);
    double outputs = shape.count * shape.rows * shape.columns;
    kernel->ops[kernel->op_count++] = (Op){
        .kind = OP_MATMUL,
        .dtype = DTYPE_BF16,
        .operands = operands,
        .shape = shape,
        .weight.expert = shape.count > 1,
        .forward.moved_bytes = inputs * dtype_bytes(operands) + outputs * dtype_bytes(DTYPE_BF16)};
}

static void add_copy(Kernel *kernel, double bytes)
{
    kernel->ops[kernel->op_count++] = (Op){.kind = OP_COPY, .forward.moved_bytes = bytes};
}

/* Each reads a row, and is false for one that is left out. */

/* Small weights stay in the cache from one call to the next, as they do not in a job. */
static bool take_product(const Table *row, Kernel *kernel)
{
    const double cache_bytes = 100e6;
    const char *type = table_text(row, "dtype");
    DtypeId operands = text_starts(type, "fp8")    ? DTYPE_FP8
                       : text_equal(type, "nvfp4") ? DTYPE_NVFP4
                                                   : DTYPE_BF16;
    Product shape = {1, table_number(row, "m"), table_number(row, "k"), table_number(row, "n")};
    kernel->kind = operands == DTYPE_BF16  ? "products"
                   : operands == DTYPE_FP8 ? "fp8 products"
                                           : "fp4 products";
    add_product(kernel, shape, operands);
    if (operands != DTYPE_BF16)
        add_copy(kernel,
                 shape.rows * shape.inner * (dtype_bytes(DTYPE_BF16) + dtype_bytes(operands)));
    return shape.rows >= 512 || shape.inner * shape.columns * dtype_bytes(operands) > cache_bytes;
}

static bool take_attention(const Table *row, Kernel *kernel)
{
    double length = table_number(row, "seq"), width = table_number(row, "head_dim");
    double batch = table_number(row, "batch"), heads = table_number(row, "heads");
    kernel->kind = "attention";
    kernel->ops[kernel->op_count++] =
        (Op){.kind = OP_ATTENTION,
             .dtype = DTYPE_BF16,
             .shape = {batch * heads, length, width, length},
             .unmasked = 0.5,
             .forward.flops = 4 * batch * heads * length * length * width,
             .forward.moved_bytes =
                 4 * batch * length * width * (heads + table_number(row, "kv_heads"))};
    return text_equal(table_text(row, "phase"), "prefill") &&
           text_equal(table_text(row, "dtype"), "bf16") && kernel->ms > LEAST_MS;
}

/* Only where every expert has some tokens. */
static bool take_experts(const Table *row, Kernel *kernel)
{
    double all = table_number(row, "experts"), experts = all / table_number(row, "ep");
    double rows = table_number(row, "tokens") * table_number(row, "top_k") / all;
    double hidden = table_number(row, "hidden");
    double width = table_number(row, "expert_intermediate") / table_number(row, "tp");
    kernel->kind = "experts";
    add_copy(kernel, 4 * experts * rows * hidden);
    add_product(kernel, (Product){experts, rows, hidden, 2 * width}, DTYPE_BF16);
    add_copy(kernel, 6 * experts * rows * width);
    add_product(kernel, (Product){experts, rows, width, hidden}, DTYPE_BF16);
    add_copy(kernel, 4 * experts * rows * hidden);
    return text_equal(table_text(row, "dtype"), "bf16") && rows >= 16 && kernel->ms > LEAST_MS;
}

/* NCCL's, of the sizes that training sends. A host that reaches a twentieth of its links' rate
 * tells nothing of other hosts. */
static bool take_collective(const Table *row, Kernel *kernel)
{
    const char *op = table_text(row, "op");
    kernel->kind = "collectives";
    kernel->gpus = (int)table_number(row, "gpus");
    kernel->bytes = table_number(row, "bytes");
    kernel->all_to_all = text_equal(op, "all_to_all");
    kernel->share = text_equal(op, "all_gather") || text_equal(op, "reduce_scatter") ? 0.5 : 1;
    bool known = kernel->all_to_all || kernel->share < 1 || text_equal(op, "all_reduce");
    return known && kernel->bytes >= 16e6 && kernel->gpus >= 4 &&
           kernel->gpu.intra_bandwidth > 50e9;
}

static double kernel_error(void *subject, const Constants *constants)
{
    static const Workload ideal = {.engine = {.products = 1,
                                              .fp8_products = 1,
                                              .fp4_products = 1,
                                              .expert_products = 1,
                                              .attention = 1}};
    const Kernel *kernel = subject;
    Device device = {.gpu = kernel->gpu};
    constants_apply(constants, device.gpu.name.text, gpu_figures, &device.gpu);
    device.gpu.sustained = device.gpu.narrow_sustained = 1;
    double ms = 0;
    for (int i = 0; i < kernel->op_count; i++)
        ms += op_price(&device, &ideal, &kernel->ops[i]).forward.gpu_ms;
    if (kernel->gpus) {
        Cluster node = {
            .kinds = {{.gpu = device.gpu, .gpus_per_node = kernel->gpus, .domain_nodes = 1}},
            .kind_count = 1};
        Link link = (kernel->all_to_all ? network_all_to_all
                                        : network_all_reduce)(&node, (GpuSpan){0, kernel->gpus}, 1);
        ms = kernel->share * link_ms(link, kernel->bytes);
    }
    return log(ms / kernel->ms);
}

typedef struct {
    Kernel *items;
    int count;
} KernelList;

static bool read_kernels(const char *folder, KernelList *kernels, Error *error)
{
    static const struct {
        const char *name;
        bool (*take)(const Table *row, Kernel *kernel);
    } files[] = {{"kernels/gemm.csv", take_product},
                 {"kernels/attention.csv", take_attention},
                 {"kernels/moe.csv", take_experts},
                 {"kernels/collectives.csv", take_collective}};
    bool ok = true;
    for (int f = 0; ok && f < COUNT_OF(files); f++) {
        Table table;
        ok = table_open(&table, folder, files[f].name, error);
        while (ok && table_next(&table)) {
            Kernel kernel = {.ms = table_number(&table, "ms")};
            ok = gpu_find(table_text(&table, "gpu"), &kernel.gpu, error) ||
                 fail_at(error, "%s:%d", table.path, table.line);
            if (ok && files[f].take(&table, &kernel))
                APPEND(kernels->items, kernels->count, kernel);
        }
        table_close(&table);
    }
    return ok;
}

static void report_errors(const KernelList *kernels, const Constants *constants, Buffer *report)
{
    Strings kinds = {0};
    double *errors = NEW(double, kernels->count);
    for (int i = 0; i < kernels->count; i++)
        strings_add_once(&kinds, "%s", kernels->items[i].kind);
    for (int k = 0; k < kinds.count; k++) {
        int count = 0;
        for (Kernel *kernel = kernels->items; kernel < kernels->items + kernels->count; kernel++)
            if (text_equal(kernel->kind, kinds.items[k]))
                errors[count++] = 100 * fabs(expm1(kernel_error(kernel, constants)));
        buffer_printf(report, "%-15s %5d kernels, median error %.1f%%\n", kinds.items[k], count,
                      quantile(errors, count, 0.5));
    }
    free(errors);
    strings_free(&kinds);
}

bool kernels_fit(const char *folder, Constants *constants, Buffer *report, Error *error)
{
    KernelList kernels = {0};
    Samples samples = {0};
    bool ok = read_kernels(folder, &kernels, error);
    for (Kernel *kernel = kernels.items; ok && kernel < kernels.items + kernels.count; kernel++) {
        const char *gpu = kernel->gpu.name.text;
        constants_add(constants, gpu, false, KERNEL_KEYS);
        APPEND(samples.items, samples.count,
               (Sample){.error = kernel_error,
                        .subject = kernel,
                        .owners = {gpu},
                        .weight = 1,
                        .group = label_of("%s %s", gpu, kernel->kind)});
    }
    if (ok) {
        fit(constants, 0, &samples);
        report_errors(&kernels, constants, report);
    }
    free(kernels.items);
    free(samples.items);
    return ok;
}
