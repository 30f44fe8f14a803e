/* Makes a Cluster of the settings, and tells where its GPUs lie. */
#ifndef STAGECUT_CLUSTER_H
#define STAGECUT_CLUSTER_H

#include "hardware/nodes.h"
#include "settings/settings.h"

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
