/* A GPU in its place, and what an operator costs on it. */
#ifndef STAGECUT_DEVICE_H
#define STAGECUT_DEVICE_H

#include "hardware/network.h"
#include "parts/op.h"

/* Plain values. */
typedef struct {
    Gpu gpu;
    Gpu measured_on;         /* where recorded times are taken to be from */
    Link links[GROUP_COUNT]; /* the collective of each group */
} Device;

enum { TILE = 128 }; /* rows and columns of the result that a multiprocessor works on */

typedef enum { BOUND_UNKNOWN, BOUND_COMPUTE, BOUND_MEMORY, BOUND_LINK, BOUND_HOST } Bound;

/* Some kernels. The host queues them while the GPU works. */
typedef struct {
    double gpu_ms, host_ms;
    bool estimated;
} Kernels;

typedef struct {
    Kernels forward, backward;
    double weight_ms; /* the part of backward that makes the gradient of its weights */
    Bound bound;      /* of forward on the GPU or, if it has none, of backward */
} Price;

static inline Bound bound_of(Roofline time)
{
    return time.ms == 0 ? BOUND_UNKNOWN : time.by_compute ? BOUND_COMPUTE : BOUND_MEMORY;
}

/* What the forward of fused attention is worth. */
double attention_flops(const Gpu *gpu, const Op *op);
/* "compute", "memory", "link", "host" or "?". */
const char *bound_name(Bound bound);

#endif
