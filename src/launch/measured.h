/* What a log shows of a run. A figure that it does not give is NAN. */
#ifndef STAGECUT_LAUNCH_MEASURED_H
#define STAGECUT_LAUNCH_MEASURED_H

#include <stdbool.h>

typedef enum {
    LOG_UNKNOWN,
    LOG_MEGATRON, /* also Megatron-DeepSpeed */
    LOG_BRIDGE,
    LOG_NEMO,
    LOG_TORCHTITAN,
    LOG_DEEPSPEED,
    LOG_VLLM,
    LOG_SGLANG,
} LogFramework;

enum { MEASURED_MAX_RANKS = 1 << 17 };

typedef struct {
    int rank;                               /* global; 0 for lines that name none */
    double allocated_bytes, reserved_bytes; /* peaks */
} RankMemory;

typedef struct {
    LogFramework framework;
    /* Medians over the `steps` reports that follow the warm-up. */
    double step_ms, tokens_per_gpu_s;
    long steps;
    RankMemory *ranks; /* in order of rank; the owner frees it */
    int rank_count;
    /* Of a server: the fewest tokens and bytes of cache, and the most weights, on any GPU. */
    double kv_tokens, kv_bytes, weight_bytes;
    char gpu_name[64]; /* or "" */
    double gpu_bytes;
    /* Of the first report of running out of memory. Its global rank, and its GPU within the node,
     * are -1 if not told. */
    bool out_of_memory;
    int oom_rank, oom_gpu;
    long oom_line;
} Measured;

#endif
