/* A kind of GPU with the links of its node, and the catalog of them in data/gpus.ini. */
#ifndef STAGECUT_GPU_H
#define STAGECUT_GPU_H

#include "base/string_list.h"
#include "base/units.h"
#include "hardware/catalog.h"
#include "settings/dtype.h"

#define DEFAULT_GPU "A100-80"

/* Plain values: copy it by assignment. Rates are nominal, in bytes per second; each efficiency is
 * the share of its rate that real work reaches. */
typedef struct {
    Label name;
    double used_bytes; /* of its memory, by others */
    double memory_bytes, memory_bandwidth, memory_efficiency;
    double tflops[RATE_COUNT]; /* 0 for a type that it cannot run */
    double bf16;               /* 0: its 16-bit rate is for fp16 alone */
    double compute_efficiency; /* of work whose shape is not known */
    /* Of a large product, and of flash attention, that runs alone. */
    double matmul_efficiency, fp8_efficiency, fp4_efficiency, attention_efficiency;
    double expert_efficiency; /* the share of that left to a group of products */
    double
        sustained; /* and to any product under the lasting load of a job, which lowers the clock */
    double narrow_sustained;     /* for narrow operands, beside that */
    double tile_overhead;        /* the depth of product that a tile's start and end are worth */
    double softmax_flops;        /* the FLOPs that the softmax of one score is worth */
    double unaligned_efficiency; /* the share of that left to a width that is no multiple of 8 */
    double narrow_sums; /* the speed of 16-bit products that sum in 16 bits, beside those in 32 */
    double tuned_attention; /* 1: only attention that is written for it reaches that efficiency */
    double multiprocessors;
    double launch_ms; /* that the GPU spends on each kernel, beyond its work */
    double host_ms;   /* that the CPU spends on each of a transformer's operations */
    double intra_bandwidth, intra_efficiency, intra_latency_ms; /* per GPU */
    double inter_bandwidth, inter_efficiency, inter_latency_ms; /* per node */
    double network_cards; /* one transfer can use only one of them */
    double node_gpus;     /* in its usual node */
    double nvlink_domain; /* the GPUs that the links within a node reach; 0 for just that node */
    double host_bandwidth;
    /* Under a serving engine, these stand for memory_efficiency, sustained, launch_ms and, for an
     * all-reduce, intra_latency_ms. */
    double stream_efficiency, serving_sustained, replay_ms, reduce_latency_ms;
} Gpu;

extern const Figure gpu_figures[];

/* By its catalog name, in any letter case, with or without spaces and dashes. Fails as bad usage.
 */
bool gpu_find(const char *name, Gpu *gpu, Error *error);
void gpu_names(Strings *names);

/* Sets the figure that an INI key names. `other_keys` (with commas) are offered with the GPU's own
 * when the key is unknown. */
bool gpu_set(Gpu *gpu, const char *key, const char *value, const char *other_keys, Error *error);

/* Its nominal peak. */
static inline double gpu_tflops(const Gpu *gpu, Rate rate)
{
    return gpu->tflops[rate];
}

bool gpu_runs(const Gpu *gpu, DtypeId dtype);
/* The share of that peak that a large product reaches alone. */
double gpu_product_efficiency(const Gpu *gpu, Rate rate);

typedef struct {
    double ms;
    bool by_compute; /* else memory limits it */
} Roofline;

/* One kernel: its launch, and the slower of its arithmetic and its memory traffic. `flops` have
 * been divided by the share of the peak that they reach. No work takes no time. */
Roofline gpu_roofline(const Gpu *gpu, Rate rate, double flops, double moved_bytes);

/* The same for a kernel whose shape is not known. Work that is NAN counts as none. */
Roofline gpu_kernel(const Gpu *gpu, Rate rate, double flops, double moved_bytes);

#endif
