#include "predict/memory.h"

#include "base/alloc.h"

#include <math.h>

double memory_gradient_ratio(const Setup *setup)
{
    if (setup->schedule->forward_only)
        return 0;
    return setup->settings.precision == PRECISION_BF16 ? 2 : 1;
}

double memory_optimizer_ratio(const Setup *setup)
{
    static const int moments[] = {
        [OPTIMIZER_SGD] = 0, [OPTIMIZER_MOMENTUM] = 1, [OPTIMIZER_ADAM] = 2};
    if (setup->schedule->forward_only)
        return 0;
    int master_weights = setup->settings.precision != PRECISION_FP32;
    return 4.0 * (moments[setup->settings.optimizer] + master_weights) / setup_element_bytes(setup);
}

double memory_optimized_bytes(const Setup *setup, const Load *load, int replicas)
{
    if (!setup->settings.zero)
        return load->parameter_bytes;
    int expert_replicas = MAX(1, replicas / setup->settings.ep);
    return (load->parameter_bytes - load->expert_bytes) / replicas +
           load->expert_bytes / expert_replicas;
}

Footprint memory_footprint(const Setup *setup, const Load *load, double received_bytes,
                           double sent_bytes)
{
    Footprint footprint = {.activation_bytes = load->saved_bytes,
                           .input_bytes = received_bytes,
                           .workspace_bytes = load->workspace_bytes,
                           .buffer_bytes = sent_bytes};
    const Settings *settings = &setup->settings;
    if (setup->model->transformer) { /* its layers save their own inputs, recomputed or not */
        footprint.input_bytes = 0;
        footprint.buffer_bytes =
            (received_bytes + sent_bytes) / (settings->sequence_parallel ? settings->tp : 1);
    } else if (settings->recompute == RECOMPUTE_FULL && !setup->schedule->forward_only) {
        footprint.activation_bytes = received_bytes;
        footprint.input_bytes = 0;
        footprint.workspace_bytes = load->saved_bytes;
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
    double factor = setup->settings.memory_factor;
    if (setup->model->transformer && !setup->schedule->forward_only) {
        /* The rest of its workspace is gradients on their way. */
        double passing_bytes = MAX(0, peak.workspace_bytes - setup->recomputed_bytes);
        peak.workspace_bytes -= passing_bytes;
        peak.buffer_bytes += passing_bytes;
    }
    Memory memory = {
        .weights = factor * weight_versions(setup, in_flight) * load->parameter_bytes,
        .gradients = factor * memory_gradient_ratio(setup) * load->parameter_bytes,
        .optimizer =
            factor * memory_optimizer_ratio(setup) * memory_optimized_bytes(setup, load, replicas),
        .activations = factor * (peak.activation_bytes + peak.workspace_bytes),
        .other = setup->settings.reserve_bytes + factor * (peak.input_bytes + peak.buffer_bytes),
        .capacity = capacity_bytes,
        .kv_tokens = NAN};
    memory.total =
        memory.weights + memory.gradients + memory.optimizer + memory.activations + memory.other;
    if (setup->schedule->forward_only && load->kv_bytes > 0)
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
