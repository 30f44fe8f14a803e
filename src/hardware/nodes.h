/* The modeled hardware: runs of like nodes, whose GPUs are numbered from 0 in order. */
#ifndef STAGECUT_NODES_H
#define STAGECUT_NODES_H

#include "hardware/gpu.h"

enum { MAX_NODE_KINDS = 16 };

typedef struct {
    Gpu gpu;
    int gpus_per_node;
    int nodes;        /* 0 in the last run: as many as are needed */
    int domain_nodes; /* that its fast links join */
    int first_gpu, first_domain;
    bool same_host; /* its GPUs are in the machine of the run before */
    bool stand_in;  /* its GPU is not in the catalog, and the setting gpu names the nearest */
} NodeKind;

/* Plain values: copy it by assignment. */
typedef struct {
    NodeKind kinds[MAX_NODE_KINDS];
    int kind_count;
    int gpu_limit;         /* 0 if nodes can be added */
    double flat_bandwidth; /* above 0: exactly this between any two GPUs */
    /* What the engine makes of the other networks: a share of the rate between nodes, and more
     * latency for a transfer. */
    double inter_share, transfer_overhead_ms;
} Cluster;

#endif
