#include "hardware/hardware.h"

#include "base/alloc.h"
#include "base/text.h"

#include <strings.h>

/* `gpus` names the GPU that each cluster so far was given, or is "". */
static bool add_rank(Hardware *hardware, const Settings *settings, const char *default_gpu,
                     Strings *gpus, Error *error)
{
    Settings own = per_stage_settings(settings, hardware->rank_count, 0);
    RankHardware rank = {0};
    if (settings->lists[SET_MEMORY]) {
        rank.memory_bytes = own.memory_bytes;
        setting_unset(&own, SET_MEMORY);
    }
    const char *gpu = setting_given(&own, SET_GPU) ? own.gpu : "";
    while (rank.cluster < gpus->count && strcasecmp(gpus->items[rank.cluster], gpu) != 0)
        rank.cluster++;
    bool ok = true;
    if (rank.cluster == gpus->count) {
        strings_add(gpus, "%s", gpu);
        APPEND(hardware->clusters, hardware->cluster_count, (Cluster){0});
        ok = cluster_build(&hardware->clusters[rank.cluster], &own, default_gpu, error);
    }
    APPEND(hardware->ranks, hardware->rank_count, rank);
    settings_free(&own);
    return ok;
}

bool hardware_build(Hardware *hardware, const Settings *settings, const char *default_gpu,
                    Error *error)
{
    *hardware = (Hardware){0};
    Strings gpus = {0};
    bool ok =
        cut_rates_parse(settings->cut_bandwidth, &hardware->cuts, &hardware->cut_count, error);
    for (int count = per_stage_count(settings, EACH_RANK); ok && count > 0; count--)
        ok = add_rank(hardware, settings, default_gpu, &gpus, error);
    strings_free(&gpus);
    return ok;
}

Hardware hardware_copy(const Hardware *hardware)
{
    Hardware copy = *hardware;
    copy.clusters = COPY(hardware->clusters, hardware->cluster_count);
    copy.ranks = COPY(hardware->ranks, hardware->rank_count);
    copy.cuts = COPY(hardware->cuts, hardware->cut_count);
    return copy;
}

void hardware_free(Hardware *hardware)
{
    free(hardware->clusters);
    free(hardware->ranks);
    free(hardware->cuts);
}

static const RankHardware *rank_hardware(const Hardware *hardware, int rank)
{
    return &hardware->ranks[MIN(rank, hardware->rank_count - 1)];
}

int hardware_cluster_of(const Hardware *hardware, int rank)
{
    return rank_hardware(hardware, rank)->cluster;
}

double hardware_capacity_bytes(const Hardware *hardware, RankGpus place)
{
    const RankHardware *own = rank_hardware(hardware, place.rank);
    return own->memory_bytes ? own->memory_bytes
                             : cluster_capacity_bytes(&hardware->clusters[own->cluster],
                                                      place.gpus.first, place.gpus.count);
}

Link hardware_link(const Hardware *hardware, RankGpus from, RankGpus to)
{
    int near = hardware_cluster_of(hardware, from.rank),
        far = hardware_cluster_of(hardware, to.rank);
    Link link = network_link(&hardware->clusters[near], from.gpus, to.gpus);
    if (near == far)
        return link;
    Link other = network_link(&hardware->clusters[far], from.gpus, to.gpus);
    return (Link){MAX(link.latency_ms, other.latency_ms), MAX(link.ms_per_byte, other.ms_per_byte)};
}

double hardware_cut_rate(const Hardware *hardware, int cut)
{
    for (int i = 0; i < hardware->cut_count; i++)
        if (hardware->cuts[i].cut == cut)
            return hardware->cuts[i].bytes_per_s;
    return 0;
}

Link hardware_cut_link(const Hardware *hardware, int cut, RankGpus from, RankGpus to)
{
    double bytes_per_s = hardware_cut_rate(hardware, cut);
    return bytes_per_s > 0 ? link_at_rate(bytes_per_s) : hardware_link(hardware, from, to);
}

bool hardware_is_uniform(const Hardware *hardware, int gpus)
{
    return cluster_is_uniform(&hardware->clusters[0], gpus);
}

const Gpu *hardware_without_bf16(const Hardware *hardware)
{
    for (int c = 0; c < hardware->cluster_count; c++)
        for (int k = 0; k < hardware->clusters[c].kind_count; k++)
            if (!hardware->clusters[c].kinds[k].gpu.bf16)
                return &hardware->clusters[c].kinds[k].gpu;
    return NULL;
}
