#include "predict/stage_cost.h"

#include "base/alloc.h"
#include "predict/memory.h"

Placement placement_at(const Setup *setup, int first_gpu, int replicas)
{
    const Cluster *cluster = &setup->cluster;
    int tp = setup->settings.tp;
    GpuSpan gpus = {first_gpu, replicas * tp};
    return (Placement){gpus,
                       replicas,
                       setup_slowdown(setup, gpus),
                       cluster_capacity_bytes(cluster, gpus.first, gpus.count),
                       network_all_reduce(cluster, gpus, tp),
                       network_all_reduce(cluster, gpus, tp * setup->settings.ep)};
}

double stage_compute_ms(const Placement *placement, const Load *load)
{
    return load_ms(load) * placement->slowdown;
}

double stage_sync_ms(const Setup *setup, const Placement *placement, const Load *load, double ratio)
{
    if (setup->schedule->forward_only)
        return 0;
    if (setup->settings.zero) /* half of it scatters the gradients, and half gathers the weights */
        ratio = (ratio + 1) / 2;
    double ms = link_ms(placement->sync, ratio * (load->parameter_bytes - load->expert_bytes)) +
                link_ms(placement->expert_sync, ratio * load->expert_bytes);
    return ms * setup->settings.time_factor;
}

double stage_send_ms(const Setup *setup, Link link, double bytes)
{
    const Settings *settings = &setup->settings;
    return link_ms(link, bytes / settings->compression / settings->tp) * settings->time_factor;
}

double stage_update_ms(const Setup *setup, const Placement *placement, const Load *load)
{
    if (setup->schedule->forward_only)
        return 0;
    const Gpu *gpu =
        &setup->cluster.kinds[cluster_kind_of(&setup->cluster, placement->gpus.first)].gpu;
    /* It reads the gradients, and reads and writes the weights and its own state. */
    double passes = memory_gradient_ratio(setup) + 2 * (1 + memory_optimizer_ratio(setup));
    double moved_bytes = passes * memory_optimized_bytes(setup, load, placement->replicas);
    return gpu_kernel_ms(gpu, 0, moved_bytes, false) * setup->settings.time_factor;
}

double stage_period_ms(const Setup *setup, const Placement *placement, const Load *load,
                       double links_ms, int ranks)
{
    double sync_ms = stage_sync_ms(setup, placement, load, 1);
    if (setup->settings.schedule == SCHEDULE_2BW)
        sync_ms /= setup_microbatches(setup, ranks, placement->replicas);
    double blocked_ms = setup->settings.overlap ? 0 : 2 * links_ms; /* forward and backward */
    return (stage_compute_ms(placement, load) + sync_ms + blocked_ms) / placement->replicas;
}

double boundary_period_ms(double send_ms, int replicas_before, int replicas_after)
{
    return send_ms / MIN(replicas_before, replicas_after);
}

int stage_in_flight(int replicas, int replicas_to_end)
{
    return (replicas_to_end + replicas - 1) / replicas;
}
