/* A kind of GPU with the links of its node, and the catalog of them in data/gpus.ini. */
#ifndef STAGECUT_GPU_H
#define STAGECUT_GPU_H

#include "base/buffer.h"
#include "base/units.h"
#include "settings/dtype.h"

#define DEFAULT_GPU "A100-80"

/* Plain values: copy it by assignment. Rates are nominal, in bytes per second; each efficiency is
 * the share of its rate that real work reaches. */
typedef struct {
    Label name;
    double memory_bytes, memory_bandwidth, memory_efficiency;
    double half_tflops, fp32_tflops, compute_efficiency;
    double matmul_efficiency, attention_efficiency; /* of large products, and of flash attention */
    double unaligned_efficiency; /* the share of that left to a width that is no multiple of 8 */
    double multiprocessors;
    double launch_ms; /* that the GPU spends on each kernel, beyond its work */
    double host_ms;   /* that the CPU spends on each of a transformer's operations */
    double intra_bandwidth, intra_efficiency, intra_latency_ms; /* per GPU */
    double inter_bandwidth, inter_efficiency, inter_latency_ms; /* per node */
    double network_cards; /* one transfer can use only one of them */
    bool calibrated;      /* its efficiencies and overheads were fitted to measured runs */
} Gpu;

/* By its catalog name, in any letter case. Fails as bad usage. */
bool gpu_find(const char *name, Gpu *gpu, Error *error);
/* By the name that a driver reports, such as "Tesla V100-SXM2-32GB". */
bool gpu_identify(const char *device, Gpu *gpu);
void gpu_names(Strings *names);

/* Sets the figure that an INI key names. `other_keys` (with commas) are offered with the GPU's own
 * when the key is unknown. */
bool gpu_set(Gpu *gpu, const char *key, const char *value, const char *other_keys, Error *error);

/* Its nominal peak. */
double gpu_tflops(const Gpu *gpu, Rate rate);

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
