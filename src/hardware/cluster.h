/* The modeled hardware: runs of like nodes, whose GPUs are numbered from 0 in order. */
#ifndef STAGECUT_CLUSTER_H
#define STAGECUT_CLUSTER_H

#include "hardware/gpu.h"
#include "settings/settings.h"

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

/* The cluster that the settings describe. `default_gpu` serves where they name none. */
bool cluster_build(Cluster *cluster, const Settings *settings, const char *default_gpu,
                   Error *error);

/* An index into `kinds`. */
int cluster_kind_of(const Cluster *cluster, int gpu);
/* The GPUs of the first machine. */
int cluster_host_gpus(const Cluster *cluster);
/* How many NVLink domains these GPUs lie in. */
int cluster_domains(const Cluster *cluster, int first_gpu, int last_gpu);
/* The least capacity among these GPUs. */
double cluster_capacity_bytes(const Cluster *cluster, int first_gpu, int count);
/* Whether GPUs 0 to gpus - 1 are alike and alike connected, so that position does not matter. */
bool cluster_is_uniform(const Cluster *cluster, int gpus);
/* Of the first `gpus`: "8 x H100 + 4 x T4", and "2 nodes at 50 GB/s". */
void cluster_put_gpus(const Cluster *cluster, int gpus, Buffer *text);
void cluster_put_links(const Cluster *cluster, int gpus, Buffer *text);

#endif
