/* The time that transfers and collectives take on a cluster. Each call is O(1). */
#ifndef STAGECUT_NETWORK_H
#define STAGECUT_NETWORK_H

#include "hardware/cluster.h"

/* Consecutive GPUs. */
typedef struct {
    int first, count;
} GpuSpan;

/* Sending n bytes takes latency_ms + n * ms_per_byte. */
typedef struct {
    double latency_ms, ms_per_byte;
} Link;

/* Sending nothing takes no time. */
static inline double link_ms(Link link, double bytes)
{
    return bytes > 0 ? link.latency_ms + bytes * link.ms_per_byte : 0;
}

/* Exactly that, with no latency. */
Link link_at_rate(double bytes_per_s);

/* One GPU's link to its peer, while as many GPUs send as the smaller span holds. */
Link network_link(const Cluster *cluster, GpuSpan from, GpuSpan to);

/* An all-reduce among every stride-th GPU of the span, while the span's other groups do the same.
 * Across nodes it is the faster of one ring and a hierarchy of rings. A reduce-scatter or an
 * all-gather of the same tensor is half of it. */
Link network_all_reduce(const Cluster *cluster, GpuSpan span, int stride);
/* No more than that takes for any span of at least so many GPUs; nor is its latency, for each GPU,
 * more than theirs. */
Link network_least_all_reduce(const Cluster *cluster, int gpus, int stride);
/* An exchange among the same groups, in which each GPU deals its bytes out equally. */
Link network_all_to_all(const Cluster *cluster, GpuSpan span, int stride);
/* One in which each GPU's bytes go all the way round its group, from neighbour to neighbour. */
Link network_ring_pass(const Cluster *cluster, GpuSpan span, int stride);

#endif
