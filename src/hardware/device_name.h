/* The names that drivers, schedulers and logs give to GPUs. */
#ifndef STAGECUT_DEVICE_NAME_H
#define STAGECUT_DEVICE_NAME_H

#include "hardware/gpu.h"

/* By a name such as "Tesla V100-SXM2-32GB" or "a100_80gb". The catalog's entry with the most of its
 * words is taken, unless another word makes it a different part: a laptop's, a slice of a GPU, a
 * variant, or one with other memory. *gpu changes only on success. */
bool gpu_identify(const char *device, Gpu *gpu);

#endif
