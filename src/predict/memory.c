#include "predict/memory.h"

#include "predict/cache.h"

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

int memory_parts(const Setup *setup, const Memory *memory, MemoryPart parts[MEMORY_USES])
{
    int count = 0;
    for (MemoryUse use = 0; use < MEMORY_USES; use++) {
        MemoryPart part = {.name = memory_use_names[use],
                           .use = use,
                           .bytes =
                               memory->bytes[use] - (use == MEMORY_ACTIVATIONS ? memory->cache : 0),
                           .known = !isnan(memory_known_bytes(setup, memory, use))};
        if (setup->traits & SERVES && use == MEMORY_GRADIENTS)
            part = (MemoryPart){.name = "cache", .use = use, .bytes = memory->cache, .known = true};
        if (!(setup->traits & SERVES && use == MEMORY_OPTIMIZER))
            parts[count++] = part;
    }
    return count;
}

/* What one GPU holds of what ZeRO shards. */
typedef struct {
    int zero;
    int sharers, expert_sharers;
} Shards;

static Shards shards_of(const Setup *setup, int replicas)
{
    Shards shards = {.zero = setup->job.workload.zero, .sharers = 1, .expert_sharers = 1};
    if (shards.zero)
        shards.sharers = group_members(mesh_sharers(setup->mesh, replicas, false));
    if (shards.zero && setup->traits & HAS_EXPERTS)
        shards.expert_sharers = group_members(mesh_sharers(setup->mesh, replicas, true));
    return shards;
}

/* Of something of which `experts` is that much, from this level of ZeRO on. */
static double sharded(Shards shards, int level, double all, double experts)
{
    return shards.zero < level ? all
                               : (all - experts) / shards.sharers + experts / shards.expert_sharers;
}

double memory_optimized_parameters(const Setup *setup, const Load *load, int replicas)
{
    return sharded(shards_of(setup, replicas), 1, load->trained_parameters,
                   load->expert_parameters);
}

Footprint memory_footprint(const Setup *setup, const Load *load, double received_bytes,
                           double sent_bytes)
{
    Footprint footprint = {.activation_bytes = load->saved_bytes,
                           .input_bytes = received_bytes,
                           .workspace_bytes = load->workspace_bytes + load->replayed_bytes,
                           .buffer_bytes = sent_bytes,
                           .piped = received_bytes + sent_bytes > 0,
                           .remade_bytes =
                               setup->traits & TRAINS ? load->replayed_bytes : INFINITY};
    if (setup->traits & SAVES_INPUTS) {
        footprint.input_bytes = 0;
        footprint.buffer_bytes = (received_bytes + sent_bytes) *
                                 workload_peak_scale(&setup->job.workload) /
                                 mesh_hidden_parts(setup->mesh, setup->settings.sequence_parallel);
    }
    return footprint;
}

static int weight_versions(const Setup *setup, int in_flight)
{
    int schedule = setup->settings.schedule;
    return schedule == SCHEDULE_PIPEDREAM ? in_flight : schedule == SCHEDULE_2BW ? 2 : 1;
}

/* Whole copies of what is sharded, where the engine keeps them, and its buckets for syncing. */
static double sync_buffer_bytes(const Setup *setup, const Load *load, bool piped, int replicas)
{
    int zero = setup->job.workload.zero;
    if (group_members(mesh_copies(setup->mesh, replicas, false)) == 1)
        return 0;
    const Engine *engine = setup_engine(setup);
    double bytes =
        load->trained_parameters * (zero ? engine->zero_bucket_bytes : engine->bucket_bytes);
    if (zero >= 2 && !memory_shards_each_pass(setup, piped))
        bytes += load->trained_parameters * memory_parameter_bytes(setup).gradient +
                 (zero == 3) * load->parameter_bytes;
    return bytes;
}

/* Each group that a GPU is in has its own buffers. The allocator cannot reuse all that passing
 * tensors leave. */
static double reserve_bytes(const Setup *setup, Footprint peak, int replicas)
{
    const Engine *engine = setup_engine(setup);
    Mesh mesh = setup->mesh;
    if (setting_given(&setup->settings, SET_RESERVE))
        return setup->settings.reserve_bytes;
    int groups = (mesh.tp > 1) + (mesh.cp > 1) + (mesh.ep > 1) + (replicas > 1) + peak.piped;
    if (engine->serves) /* its replicas do not meet, and a pipeline's buffers are small */
        groups = !mesh_is_whole(mesh);
    return engine->context_bytes + groups * engine->communicator_bytes +
           engine->slack * (peak.activation_bytes + peak.workspace_bytes);
}

Memory memory_of_rank(const Setup *setup, const Load *load, Footprint peak, int in_flight,
                      int replicas, double capacity_bytes)
{
    ParameterBytes each = memory_parameter_bytes(setup);
    Shards shards = shards_of(setup, replicas);
    double remade_bytes = MIN(peak.workspace_bytes, peak.remade_bytes);
    double trained = load->trained_parameters, experts = load->expert_parameters;
    double stashed_bytes = (weight_versions(setup, in_flight) - 1) * each.weight;
    Memory memory = {
        .bytes = {[MEMORY_WEIGHTS] =
                      sharded(shards, 3, load->parameter_bytes + stashed_bytes * trained,
                              load->expert_bytes + stashed_bytes * experts) +
                      load->copy_bytes,
                  [MEMORY_GRADIENTS] = sharded(shards, 2, trained, experts) * each.gradient,
                  [MEMORY_OPTIMIZER] = sharded(shards, 1, trained, experts) * each.optimizer,
                  [MEMORY_ACTIVATIONS] = peak.activation_bytes + remade_bytes,
                  [MEMORY_OTHER] = peak.input_bytes + peak.buffer_bytes +
                                   (peak.workspace_bytes - remade_bytes) +
                                   sync_buffer_bytes(setup, load, peak.piped, replicas)},
        .capacity = capacity_bytes,
        .budget = memory_budget_bytes(setup, capacity_bytes),
        .reserve = reserve_bytes(setup, peak, replicas),
        .kv_tokens = NAN};
    for (MemoryUse use = 0; use < MEMORY_USES; use++) {
        memory.bytes[use] *= setup->settings.memory_factor;
        memory.bytes[use] += use == MEMORY_OTHER ? memory.reserve : 0;
        memory.total += memory.bytes[use];
    }
    if (setup->traits & SERVES)
        cache_allot(setup, load, &memory);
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
