#include "predict/memory.h"

#include <math.h>

const char *const memory_use_names[MEMORY_USES] = {[MEMORY_WEIGHTS] = "weights",
                                                   [MEMORY_GRADIENTS] = "gradients",
                                                   [MEMORY_OPTIMIZER] = "optimizer",
                                                   [MEMORY_ACTIVATIONS] = "activations",
                                                   [MEMORY_OTHER] = "other"};

double memory_known_bytes(const Setup *setup, const Memory *memory, MemoryUse use)
{
    bool known = use == MEMORY_OTHER ||
                 (use == MEMORY_ACTIVATIONS ? setup->saved_known : setup->parameters_known);
    return known ? memory->bytes[use] : NAN;
}

static int copies(const Setup *setup, int replicas, bool expert)
{
    GroupShape holders = mesh_copies(setup->mesh, replicas, expert);
    return MAX(1, holders.gpus / holders.stride);
}

double memory_optimized_parameters(const Setup *setup, const Load *load, int replicas)
{
    if (!setup->settings.zero)
        return load->trained_parameters;
    return (load->trained_parameters - load->expert_parameters) / copies(setup, replicas, false) +
           load->expert_parameters / copies(setup, replicas, true);
}

Footprint memory_footprint(const Setup *setup, const Load *load, double received_bytes,
                           double sent_bytes)
{
    Footprint footprint = {.activation_bytes = load->saved_bytes,
                           .input_bytes = received_bytes,
                           .workspace_bytes = load->workspace_bytes + load->replayed_bytes,
                           .buffer_bytes = sent_bytes,
                           .remade_bytes =
                               setup->traits & TRAINS ? load->replayed_bytes : INFINITY};
    if (setup->traits & SAVES_INPUTS) {
        footprint.input_bytes = 0;
        footprint.buffer_bytes = (received_bytes + sent_bytes) /
                                 (setup->settings.sequence_parallel ? setup->mesh.tp : 1);
    } else if (load->replayed_bytes > 0 ||
               (setup->traits & RECOMPUTES_FULLY && load->saved_bytes == 0)) {
        /* the input is what it is recomputed from */
        footprint.activation_bytes += received_bytes;
        footprint.input_bytes = 0;
    }
    return footprint;
}

static int weight_versions(const Setup *setup, int in_flight)
{
    int schedule = setup->settings.schedule;
    return schedule == SCHEDULE_PIPEDREAM ? in_flight : schedule == SCHEDULE_2BW ? 2 : 1;
}

Memory memory_of_rank(const Setup *setup, const Load *load, Footprint peak, int in_flight,
                      int replicas, double capacity_bytes)
{
    ParameterBytes each = memory_parameter_bytes(setup);
    double remade_bytes = MIN(peak.workspace_bytes, peak.remade_bytes);
    double stashed = (weight_versions(setup, in_flight) - 1) * load->trained_parameters;
    Memory memory = {
        .bytes = {[MEMORY_WEIGHTS] = load->parameter_bytes + stashed * each.weight,
                  [MEMORY_GRADIENTS] = load->trained_parameters * each.gradient,
                  [MEMORY_OPTIMIZER] =
                      memory_optimized_parameters(setup, load, replicas) * each.optimizer,
                  [MEMORY_ACTIVATIONS] = peak.activation_bytes + remade_bytes,
                  [MEMORY_OTHER] =
                      peak.input_bytes + peak.buffer_bytes + (peak.workspace_bytes - remade_bytes)},
        .capacity = capacity_bytes,
        .kv_tokens = NAN};
    for (MemoryUse use = 0; use < MEMORY_USES; use++) {
        memory.bytes[use] *= setup->settings.memory_factor;
        memory.bytes[use] += use == MEMORY_OTHER ? setup->settings.reserve_bytes : 0;
        memory.total += memory.bytes[use];
    }
    if (load->kv_bytes > 0)
        memory.kv_tokens = floor(MAX(0, capacity_bytes - memory.total) / load->kv_bytes);
    return memory;
}

Memory memory_of_stage(const Setup *setup, const Load *load, double received_bytes,
                       double sent_bytes, int in_flight, int replicas, double capacity_bytes)
{
    Footprint peak = memory_footprint(setup, load, received_bytes, sent_bytes);
    peak.activation_bytes *= in_flight;
    peak.input_bytes *= in_flight;
    return memory_of_rank(setup, load, peak, in_flight, replicas, capacity_bytes);
}
