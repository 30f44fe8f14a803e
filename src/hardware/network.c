#include "hardware/network.h"

#include "base/alloc.h"

#include <math.h>

/* Effective figures of the slowest links between two GPUs. An NVLink domain counts as a node. */
typedef struct {
    double intra_rate, inter_rate, card_rate; /* bytes per ms */
    double intra_latency_ms, inter_latency_ms;
    int gpus_per_node;
    int gpus_per_host;
} Fabric;

static Fabric fabric_between(const Cluster *cluster, int first_gpu, int last_gpu)
{
    Fabric fabric = {.intra_rate = INFINITY,
                     .inter_rate = INFINITY,
                     .card_rate = INFINITY,
                     .intra_latency_ms = 0,
                     .inter_latency_ms = 0,
                     .gpus_per_node = 1,
                     .gpus_per_host = 1};
    int last = cluster_kind_of(cluster, last_gpu);
    for (int k = cluster_kind_of(cluster, first_gpu); k <= last; k++) {
        const Gpu *gpu = &cluster->kinds[k].gpu;
        double intra_rate = gpu->intra_bandwidth * gpu->intra_efficiency / 1000;
        double inter_rate =
            gpu->inter_bandwidth * gpu->inter_efficiency * cluster->inter_share / 1000;
        int nodes = cluster->kinds[k].domain_nodes;
        fabric.intra_rate = MIN(fabric.intra_rate, intra_rate);
        fabric.inter_rate = MIN(fabric.inter_rate, nodes * inter_rate);
        fabric.card_rate = MIN(fabric.card_rate, inter_rate / gpu->network_cards);
        fabric.intra_latency_ms = MAX(fabric.intra_latency_ms, gpu->intra_latency_ms);
        fabric.inter_latency_ms = MAX(fabric.inter_latency_ms, gpu->inter_latency_ms);
        fabric.gpus_per_host = MAX(fabric.gpus_per_host, cluster->kinds[k].gpus_per_node);
        fabric.gpus_per_node = MAX(fabric.gpus_per_node, nodes * cluster->kinds[k].gpus_per_node);
    }
    return fabric;
}

Link link_at_rate(double bytes_per_s)
{
    return (Link){0, 1000 / bytes_per_s};
}

Link network_link(const Cluster *cluster, GpuSpan from, GpuSpan to)
{
    if (cluster->flat_bandwidth > 0)
        return link_at_rate(cluster->flat_bandwidth);
    int first = MIN(from.first, to.first);
    int last = MAX(from.first + from.count, to.first + to.count) - 1;
    Fabric fabric = fabric_between(cluster, first, last);
    if (cluster_domains(cluster, first, last) == 1)
        return (Link){fabric.intra_latency_ms + cluster->transfer_overhead_ms,
                      1 / fabric.intra_rate};
    int senders = MIN(MIN(from.count, to.count), fabric.gpus_per_node);
    return (Link){fabric.inter_latency_ms + cluster->transfer_overhead_ms,
                  1 / MIN(fabric.card_rate, fabric.inter_rate / senders)};
}

static Link ring(int members, double latency_ms, double bytes_per_ms)
{
    int steps = 2 * (members - 1);
    return (Link){steps * latency_ms, (double)steps / members / bytes_per_ms};
}

/* Between the hosts of an NVLink domain, the steps are a tree's. */
static Link within_domain(const Fabric *fabric, int members, int stride)
{
    if (fabric->gpus_per_host >= fabric->gpus_per_node)
        return ring(members, fabric->intra_latency_ms, fabric->intra_rate);
    int local = CLAMP(fabric->gpus_per_host / stride, 1, members);
    Link link = ring(members, 0, fabric->intra_rate);
    link.latency_ms =
        2 * (local - 1 + ceil(log2((double)members / local))) * fabric->intra_latency_ms;
    return link;
}

Link network_all_reduce(const Cluster *cluster, GpuSpan span, int stride)
{
    int members = span.count / stride, last = span.first + span.count - 1;
    if (members <= 1)
        return (Link){0, 0};
    if (cluster->flat_bandwidth > 0)
        return ring(members, 0, cluster->flat_bandwidth / 1000);
    Fabric fabric = fabric_between(cluster, span.first, last);
    int nodes = cluster_domains(cluster, span.first, last);
    if (nodes == 1)
        return within_domain(&fabric, members, stride);

    nodes = MIN(nodes, members);
    int per_node = (members + nodes - 1) / nodes;
    int groups_per_node = MIN(stride, fabric.gpus_per_node);
    double rate = MIN(fabric.inter_rate / groups_per_node, fabric.card_rate * per_node);
    Link across = ring(nodes, fabric.inter_latency_ms, rate);
    Link inside = within_domain(&fabric, per_node, stride);
    Link one_ring = ring(members, 0, per_node > 1 ? MIN(rate, fabric.intra_rate) : rate);
    return (Link){inside.latency_ms + across.latency_ms,
                  MIN(one_ring.ms_per_byte, inside.ms_per_byte + across.ms_per_byte)};
}

Link network_least_all_reduce(const Cluster *cluster, int gpus, int stride)
{
    if (cluster->flat_bandwidth > 0)
        return network_all_reduce(cluster, (GpuSpan){0, gpus}, stride);
    Fabric fabric = fabric_between(cluster, 0, 0);
    int nodes = gpus / MAX(stride, fabric.gpus_per_node);
    if (nodes < 2 || cluster->kind_count > 1)
        return (Link){0, 0};
    return ring(nodes, fabric.inter_latency_ms,
                fabric.inter_rate / MIN(stride, fabric.gpus_per_node));
}

Link network_all_to_all(const Cluster *cluster, GpuSpan span, int stride)
{
    int members = span.count / stride, last = span.first + span.count - 1;
    if (members <= 1)
        return (Link){0, 0};
    if (cluster->flat_bandwidth > 0)
        return (Link){0, (1 - 1.0 / members) * 1000 / cluster->flat_bandwidth};
    Fabric fabric = fabric_between(cluster, span.first, last);
    double nodes = cluster_domains(cluster, span.first, last);
    double near_share = 1 / MIN(nodes, members);
    double inside_ms = (near_share - 1.0 / members) / fabric.intra_rate;
    double across_ms = (1 - near_share) * network_link(cluster, span, span).ms_per_byte;
    return (Link){nodes > 1 ? fabric.inter_latency_ms : fabric.intra_latency_ms,
                  MAX(inside_ms, across_ms)};
}

Link network_ring_pass(const Cluster *cluster, GpuSpan span, int stride)
{
    int steps = span.count / stride - 1, last = span.first + span.count - 1;
    if (cluster->flat_bandwidth > 0)
        return (Link){0, steps * 1000 / cluster->flat_bandwidth};
    Fabric fabric = fabric_between(cluster, span.first, last);
    if (cluster_domains(cluster, span.first, last) == 1)
        return (Link){steps * fabric.intra_latency_ms, steps / fabric.intra_rate};
    int senders = MIN(stride, fabric.gpus_per_node);
    return (Link){steps * fabric.inter_latency_ms,
                  steps / MIN(fabric.card_rate, fabric.inter_rate / senders)};
}
