#include "predict/stage_cost.h"

#include "predict/memory.h"

Placement placement_at(const Setup *setup, int rank, int first_gpu, int replicas)
{
    const Hardware *hardware = &setup->hardware;
    const Cluster *cluster = &hardware->clusters[hardware_cluster_of(hardware, rank)];
    RankGpus place = {rank, {first_gpu, (int)mesh_gpus(setup->mesh, replicas)}};
    Placement placement = {.rank = rank,
                           .replicas = replicas,
                           .device = variants_device(&setup->variants, hardware, place),
                           .gpus = place.gpus,
                           .capacity_bytes = hardware_capacity_bytes(hardware, place)};
    placement.budget_bytes = memory_budget_bytes(setup, placement.capacity_bytes);
    for (int expert = 0; expert <= !!(setup->traits & HAS_EXPERTS); expert++) {
        GroupShape sharers = mesh_sharers(setup->mesh, replicas, expert);
        placement.sharers[expert] =
            network_all_reduce(cluster, (GpuSpan){first_gpu, sharers.gpus}, sharers.stride);
        if (!setup->mesh.shard_group)
            continue;
        placement.holders[expert] = network_all_reduce(cluster, place.gpus, sharers.gpus);
        placement.holders[expert].ms_per_byte /= group_members(sharers);
    }
    return placement;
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

/* Scattering or gathering is half of it. */
static double all_reduce_ms(const Setup *setup, const Link links[2], double bytes,
                            double expert_bytes)
{
    return (link_ms(links[0], bytes - expert_bytes) + link_ms(links[1], expert_bytes)) *
           setup->settings.time_factor;
}

/* Of this many bytes for each trained parameter. */
static double trained_ms(const Setup *setup, const Link links[2], const Load *load, double bytes)
{
    return all_reduce_ms(setup, links, bytes * load->trained_parameters,
                         bytes * load->expert_parameters);
}

/* PipeDream sums gradients at the size of the weights. */
static double summed_bytes(const Setup *setup)
{
    ParameterBytes each = memory_parameter_bytes(setup);
    return setup->schedule->order ? each.gradient : each.weight;
}

static double hidden_share(const Setup *setup)
{
    return setup->schedule->order && setup->settings.grad_overlap ? setup_engine(setup)->sync_hidden
                                                                  : 0;
}

double stage_add_sharding(const Setup *setup, const Placement *placement, Load *load, bool piped)
{
    if (!memory_shards_each_pass(setup, piped) || !(setup->parameter_bytes > 0))
        return 0;
    /* Each layer waits for the latency, so that is laid on the bytes of a mean layer. */
    double layers_per_byte = setup->weighted_layers / setup->parameter_bytes * setup->mesh.tp;
    Link links[2];
    for (int expert = 0; expert < 2; expert++) {
        Link link = placement->sharers[expert];
        links[expert] = (Link){0, link.ms_per_byte + link.latency_ms * layers_per_byte};
    }
    double gather_ms =
        setup->job.workload.zero == 3
            ? all_reduce_ms(setup, links, load->parameter_bytes, load->expert_bytes) / 2
            : 0;
    double scatter_ms = trained_ms(setup, links, load, summed_bytes(setup)) / 2;
    double forward_ms = exposed_ms(gather_ms, hidden_share(setup), load->forward_ms);
    double backward_ms = exposed_ms(gather_ms + scatter_ms, hidden_share(setup), load->backward_ms);
    load->forward_ms += forward_ms;
    load->backward_ms += backward_ms;
    return forward_ms + backward_ms;
}

/* Gradients are summed beside the last micro-batch's backward, and weights gathered beside the
 * first one's forward. */
double stage_sync_ms(const Setup *setup, const Placement *placement, const Load *load, bool piped)
{
    int zero = setup->job.workload.zero;
    if (!zero && !setup->settings.grad_overlap) /* the searches ask for this most */
        return trained_ms(setup, placement->sharers, load, summed_bytes(setup));
    bool each_pass = memory_shards_each_pass(setup, piped);
    bool late = zero == 1 && setup_engine(setup)->gathers_late;
    double share = each_pass ? 0 : zero && !late ? 0.5 : 1;
    double sum_ms = share * trained_ms(setup, placement->sharers, load, summed_bytes(setup));
    if (setup->mesh.shard_group)
        sum_ms += trained_ms(setup, placement->holders, load, summed_bytes(setup));
    double hidden = late ? 0 : hidden_share(setup);
    double ms = exposed_ms(sum_ms, hidden, load->backward_ms);
    if (!zero || (zero == 3 && each_pass))
        return ms;
    double gather_ms =
        trained_ms(setup, placement->sharers, load, memory_parameter_bytes(setup).weight) / 2;
    return ms + exposed_ms(gather_ms, hidden, load->forward_ms);
}

double stage_tie_ms(const Setup *setup, SharedWeight weight, int holders,
                    const Placement *placement, const Placement *peer)
{
    Link link = hardware_link(&setup->hardware, placement_gpus(placement), placement_gpus(peer));
    double bytes = weight.trained_parameters * memory_parameter_bytes(setup).gradient;
    return setup->settings.time_factor * link_ms(link, 2.0 * (holders - 1) / holders * bytes);
}

double stage_update_ms(const Setup *setup, const Placement *placement, const Load *load)
{
    /* It reads the gradients, and reads and writes the weights and its own state. */
    const Engine *engine = setup_engine(setup);
    ParameterBytes each = memory_parameter_bytes(setup);
    double moved_bytes = (each.gradient + 2 * (each.weight + each.optimizer)) * engine->update *
                         memory_optimized_parameters(setup, load, placement->replicas);
    if (load->trained_parameters > 0 && !setup->job.workload.lora_rank) /* and they are cast */
        moved_bytes += 2 * load->copy_bytes;
    double ms = gpu_roofline(placement_gpu(setup, placement), RATE_FP32, 0, moved_bytes).ms;
    return (ms + engine->step_overhead_ms) * setup->settings.time_factor;
}

double stage_period_ms(const Setup *setup, const Placement *placement, const Load *load,
                       double links_ms, int ranks)
{
    bool copied = placement->gpus.count > 1;
    double sync_ms = copied ? stage_sync_ms(setup, placement, load, false) : 0;
    if (setup->settings.schedule == SCHEDULE_2BW)
        sync_ms /= setup_microbatches(setup, ranks, placement->replicas);
    if (copied && setup->job.workload.zero >= 2) {
        Load sharded = *load;
        sync_ms += stage_add_sharding(setup, placement, &sharded, false);
    }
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
