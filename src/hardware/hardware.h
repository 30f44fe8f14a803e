/* The cluster as each rank sees it. A rank with a GPU of its own runs in the cluster that --gpu
 * with that name alone would give, in the same place. */
#ifndef STAGECUT_HARDWARE_H
#define STAGECUT_HARDWARE_H

#include "hardware/network.h"
#include "settings/per_stage.h"

typedef struct {
    int cluster;
    double memory_bytes; /* 0: its GPUs' own */
} RankHardware;

/* Owns its arrays. */
typedef struct {
    Cluster *clusters; /* the first is rank 0's; all have the same nodes */
    RankHardware *ranks;
    CutRate *cuts;
    int cluster_count, cut_count;
    int rank_count; /* 1 if all are alike */
} Hardware;

typedef struct {
    int rank;
    GpuSpan gpus;
} RankGpus;

/* `default_gpu` serves where the settings name none. Free it even on failure. */
bool hardware_build(Hardware *hardware, const Settings *settings, const char *default_gpu,
                    Error *error);
Hardware hardware_copy(const Hardware *hardware);
void hardware_free(Hardware *hardware);

/* A GPU that cannot compute in bf16, or NULL. */
const Gpu *hardware_without_bf16(const Hardware *hardware);
/* An index into `clusters`. */
int hardware_cluster_of(const Hardware *hardware, int rank);
double hardware_capacity_bytes(const Hardware *hardware, RankGpus place);
/* 0 unless the cut has a link of its own. */
double hardware_cut_rate(const Hardware *hardware, int cut);
/* The slower of the links that the two ends would have. */
Link hardware_link(const Hardware *hardware, RankGpus from, RankGpus to);
/* The same, unless this cut has a link of its own. */
Link hardware_cut_link(const Hardware *hardware, int cut, RankGpus from, RankGpus to);
/* Whether it does not matter which of GPUs 0 to gpus - 1 a rank gets. */
bool hardware_is_uniform(const Hardware *hardware, int gpus);

#endif
