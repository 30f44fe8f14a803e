#include "predict/stage_cost.h"

#include "predict/memory.h"

static Link sync_link(const Setup *setup, RankGpus place, int replicas, bool expert)
{
    const Hardware *hardware = &setup->hardware;
    return network_all_reduce(&hardware->clusters[hardware_cluster_of(hardware, place.rank)],
                              place.gpus, mesh_copies(setup->mesh, replicas, expert).stride);
}

Placement placement_at(const Setup *setup, int rank, int first_gpu, int replicas)
{
    RankGpus place = {rank, {first_gpu, (int)mesh_gpus(setup->mesh, replicas)}};
    return (Placement){.rank = rank,
                       .replicas = replicas,
                       .device = variants_device(&setup->variants, &setup->hardware, place),
                       .gpus = place.gpus,
                       .capacity_bytes = hardware_capacity_bytes(&setup->hardware, place),
                       .sync = sync_link(setup, place, replicas, false),
                       .expert_sync = sync_link(setup, place, replicas, true)};
}

const Gpu *placement_gpu(const Setup *setup, const Placement *placement)
{
    return &setup->variants.devices[placement->device].gpu;
}

Transfer stage_transfer(const Setup *setup, Link link, Traffic traffic)
{
    const Settings *settings = &setup->settings;
    double parts = settings->compression * (double)mesh_gpus(setup->mesh, 1);
    return (Transfer){link_ms(link, traffic.bytes / parts) * settings->time_factor,
                      link_ms(link, traffic.gradient_bytes / parts) * settings->time_factor};
}

double stage_sync_ms(const Setup *setup, const Placement *placement, const Load *load)
{
    /* PipeDream sums gradients at the size of the weights. */
    ParameterBytes each = memory_parameter_bytes(setup);
    double bytes = setup->schedule->order ? each.gradient : each.weight;
    if (setup->settings.zero) /* half of it scatters the gradients, and half gathers the weights */
        bytes = (bytes + each.weight) / 2;
    double ms =
        link_ms(placement->sync, bytes * (load->trained_parameters - load->expert_parameters)) +
        link_ms(placement->expert_sync, bytes * load->expert_parameters);
    return ms * setup->settings.time_factor;
}

double stage_update_ms(const Setup *setup, const Placement *placement, const Load *load)
{
    /* It reads the gradients, and reads and writes the weights and its own state. */
    ParameterBytes each = memory_parameter_bytes(setup);
    double moved_bytes = (each.gradient + 2 * (each.weight + each.optimizer)) *
                         memory_optimized_parameters(setup, load, placement->replicas);
    return gpu_roofline(placement_gpu(setup, placement), RATE_FP32, 0, moved_bytes).ms *
           setup->settings.time_factor;
}

double stage_period_ms(const Setup *setup, const Placement *placement, const Load *load,
                       double links_ms, int ranks)
{
    double sync_ms = placement->replicas > 1 ? stage_sync_ms(setup, placement, load) : 0;
    if (setup->settings.schedule == SCHEDULE_2BW)
        sync_ms /= setup_microbatches(setup, ranks, placement->replicas);
    double blocked_ms = setup->settings.overlap ? 0 : links_ms;
    return (load_ms(load) + sync_ms + blocked_ms) / placement->replicas;
}

double boundary_period_ms(Transfer transfer, int replicas_before, int replicas_after)
{
    return transfer.send_ms / MIN(replicas_before, replicas_after);
}

int stage_in_flight(int replicas, int replicas_to_end)
{
    return (replicas_to_end + replicas - 1) / replicas;
}
