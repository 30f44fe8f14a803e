#include "hardware/cluster.h"

#include "base/alloc.h"
#include "base/text.h"
#include "hardware/cluster_file.h"

#include <math.h>

static void override(NodeKind *kind, const Settings *settings)
{
    if (setting_given(settings, SET_GPUS_PER_NODE))
        kind->gpus_per_node = settings->gpus_per_node;
    if (setting_given(settings, SET_MEMORY))
        kind->gpu.memory_bytes = settings->memory_bytes;
    if (setting_given(settings, SET_INTRA_BANDWIDTH))
        kind->gpu.intra_bandwidth = settings->intra_bandwidth;
    if (setting_given(settings, SET_INTER_BANDWIDTH))
        kind->gpu.inter_bandwidth = settings->inter_bandwidth;
    if (setting_given(settings, SET_NVLINK_DOMAIN))
        kind->gpu.nvlink_domain = settings->nvlink_domain;
}

/* A job that does not fill whole racks of 72 is given 64 of each, so that its groups lie within
 * one. */
static int domain_nodes(const NodeKind *kind, const Settings *settings)
{
    int nodes = (int)CLAMP(kind->gpu.nvlink_domain / kind->gpus_per_node, 1, MAX_GPUS);
    long gpus = (long)nodes * kind->gpus_per_node;
    bool fills =
        setting_given(settings, SET_GPUS) && (settings->gpus <= gpus || settings->gpus % gpus == 0);
    return fills || setting_given(settings, SET_NVLINK_DOMAIN) ? nodes : 1 << ilogb(nodes);
}

/* --gpu with --hardware puts other GPUs into the same nodes, with the same links. */
static void replace_gpu(Gpu *in_node, Gpu gpu)
{
    gpu.intra_bandwidth = in_node->intra_bandwidth;
    gpu.intra_latency_ms = in_node->intra_latency_ms;
    gpu.reduce_latency_ms = in_node->reduce_latency_ms;
    gpu.inter_bandwidth = in_node->inter_bandwidth;
    gpu.inter_latency_ms = in_node->inter_latency_ms;
    gpu.network_cards = in_node->network_cards;
    gpu.nvlink_domain = in_node->nvlink_domain;
    *in_node = gpu;
}

/* Where some GPUs are stand-ins, only those are replaced, and they keep their memory. */
static void replace_gpus(Cluster *cluster, Gpu gpu)
{
    bool has_stand_ins = false;
    for (int k = 0; k < cluster->kind_count; k++)
        has_stand_ins |= cluster->kinds[k].stand_in;
    for (NodeKind *kind = cluster->kinds; kind < cluster->kinds + cluster->kind_count; kind++) {
        if (kind->stand_in) {
            gpu.memory_bytes = kind->gpu.memory_bytes;
            gpu.used_bytes = kind->gpu.used_bytes;
        }
        if (kind->stand_in || !has_stand_ins)
            replace_gpu(&kind->gpu, gpu);
    }
}

bool cluster_build(Cluster *cluster, const Settings *settings, const char *default_gpu,
                   Error *error)
{
    Gpu gpu;
    if (!gpu_find(setting_given(settings, SET_GPU) ? settings->gpu : default_gpu, &gpu, error))
        return false;
    *cluster = (Cluster){.kinds = {{gpu, (int)gpu.node_gpus}}, .kind_count = 1};
    if (settings->hardware && settings->hardware_text &&
        !cluster_parse(cluster, settings->hardware, settings->hardware_text, error))
        return false;
    if (settings->hardware && setting_given(settings, SET_GPU))
        replace_gpus(cluster, gpu);
    long gpus = 0;
    int domains = 0;
    for (int k = 0; k < cluster->kind_count; k++) {
        NodeKind *kind = &cluster->kinds[k];
        override(kind, settings);
        if (settings->free_memory && !setting_given(settings, SET_MEMORY))
            kind->gpu.memory_bytes = MAX(1, kind->gpu.memory_bytes - kind->gpu.used_bytes);
        kind->first_gpu = (int)gpus;
        gpus += (long)kind->nodes * kind->gpus_per_node;
        kind->domain_nodes = domain_nodes(kind, settings);
        kind->first_domain = domains;
        domains += (kind->nodes + kind->domain_nodes - 1) / kind->domain_nodes;
        if (gpus > MAX_GPUS)
            return fail(error, "%s: more than %d GPUs", settings->hardware, MAX_GPUS);
        cluster->gpu_limit = kind->nodes ? (int)gpus : 0;
    }
    cluster->flat_bandwidth = settings->bandwidth;
    cluster->inter_share = 1;
    return true;
}

int cluster_kind_of(const Cluster *cluster, int gpu)
{
    int k = cluster->kind_count - 1;
    while (k > 0 && cluster->kinds[k].first_gpu > gpu)
        k--;
    return k;
}

int cluster_host_gpus(const Cluster *cluster)
{
    int gpus = cluster->kinds[0].gpus_per_node;
    for (int k = 1; k < cluster->kind_count && cluster->kinds[k].same_host; k++)
        gpus += cluster->kinds[k].gpus_per_node;
    return gpus;
}

static int domain_of(const Cluster *cluster, int gpu)
{
    const NodeKind *kind = &cluster->kinds[cluster_kind_of(cluster, gpu)];
    return kind->first_domain + (gpu - kind->first_gpu) / kind->gpus_per_node / kind->domain_nodes;
}

int cluster_domains(const Cluster *cluster, int first_gpu, int last_gpu)
{
    return domain_of(cluster, last_gpu) - domain_of(cluster, first_gpu) + 1;
}

double cluster_capacity_bytes(const Cluster *cluster, int first_gpu, int count)
{
    double least = INFINITY;
    int last = cluster_kind_of(cluster, first_gpu + count - 1);
    for (int k = cluster_kind_of(cluster, first_gpu); k <= last; k++)
        least = fmin(least, cluster->kinds[k].gpu.memory_bytes);
    return least;
}

bool cluster_is_uniform(const Cluster *cluster, int gpus)
{
    return cluster_kind_of(cluster, gpus - 1) == 0 &&
           (cluster->flat_bandwidth > 0 || cluster_domains(cluster, 0, gpus - 1) == 1);
}

/* Of the kinds of node up to `last`: their one rate, or the slowest and the fastest. */
static void put_network_rates(const Cluster *cluster, int last, Buffer *text)
{
    double least = INFINITY, most = 0;
    for (const NodeKind *kind = cluster->kinds; kind <= cluster->kinds + last; kind++) {
        least = fmin(least, kind->domain_nodes * kind->gpu.inter_bandwidth);
        most = fmax(most, kind->domain_nodes * kind->gpu.inter_bandwidth);
    }
    if (least < most)
        buffer_printf(text, "%s to ", format_rate(least).text);
    buffer_puts(text, format_rate(most).text);
}

void cluster_put_gpus(const Cluster *cluster, int gpus, Buffer *text)
{
    int last = cluster_kind_of(cluster, gpus - 1);
    for (int k = 0; k <= last; k++) {
        int end = k < last ? cluster->kinds[k + 1].first_gpu : gpus;
        buffer_printf(text, "%s%d x %s", k ? " + " : "", end - cluster->kinds[k].first_gpu,
                      cluster->kinds[k].gpu.name.text);
    }
}

void cluster_put_links(const Cluster *cluster, int gpus, Buffer *text)
{
    int domains = cluster_domains(cluster, 0, gpus - 1), last = cluster_kind_of(cluster, gpus - 1);
    if (cluster->flat_bandwidth > 0) {
        buffer_puts(text, format_rate(cluster->flat_bandwidth).text);
    } else if (domains == 1) {
        buffer_puts(text, format_rate(cluster->kinds[0].gpu.intra_bandwidth).text);
    } else {
        if (gpus > cluster_host_gpus(cluster))
            buffer_printf(text, "%d %s at ", domains,
                          cluster->kinds[0].domain_nodes > 1 ? "racks" : "nodes");
        put_network_rates(cluster, last, text);
    }
}
