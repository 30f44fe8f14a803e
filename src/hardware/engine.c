#include "hardware/engine.h"

#include "settings/settings.h"

const Figure engine_figures[] = {
    {"overlaps_sync", offsetof(Engine, overlaps_sync), parse_number},
    {"overlaps_comm", offsetof(Engine, overlaps_comm), parse_number},
    {"keeps_gathered", offsetof(Engine, keeps_gathered), parse_number},
    {"gathers_late", offsetof(Engine, gathers_late), parse_number},
    {"selective_attention", offsetof(Engine, selective_attention), parse_number},
    {"selective_products", offsetof(Engine, selective_products), parse_number},
    {"selective_pointwise", offsetof(Engine, selective_pointwise), parse_number},
    {"loss_chunks", offsetof(Engine, loss_chunks), parse_positive},
    {"loss_copies", offsetof(Engine, loss_copies), parse_number},
    {"products", offsetof(Engine, products), parse_positive},
    {"fp8_products", offsetof(Engine, fp8_products), parse_positive},
    {"mxfp8_products", offsetof(Engine, mxfp8_products), parse_positive},
    {"fp4_products", offsetof(Engine, fp4_products), parse_positive},
    {"expert_products", offsetof(Engine, expert_products), parse_positive},
    {"attention", offsetof(Engine, attention), parse_positive},
    {"network", offsetof(Engine, network), parse_positive},
    {"pointwise", offsetof(Engine, pointwise), parse_positive},
    {"scores", offsetof(Engine, scores), parse_positive},
    {"casts", offsetof(Engine, casts), parse_positive},
    {"block_casts", offsetof(Engine, block_casts), parse_positive},
    {"routing", offsetof(Engine, routing), parse_positive},
    {"update", offsetof(Engine, update), parse_positive},
    {"compiled", offsetof(Engine, compiled), parse_positive},
    {"host", offsetof(Engine, host), parse_positive},
    {"graphed", offsetof(Engine, graphed), parse_positive},
    {"expert_overhead", offsetof(Engine, expert_overhead_ms), parse_duration},
    {"comm_hidden", offsetof(Engine, comm_hidden), parse_number},
    {"cp_hidden", offsetof(Engine, cp_hidden), parse_number},
    {"sync_hidden", offsetof(Engine, sync_hidden), parse_number},
    {"transfer_blocking", offsetof(Engine, transfer_blocking), parse_number},
    {"transfer_overhead", offsetof(Engine, transfer_overhead_ms), parse_duration},
    {"step_overhead", offsetof(Engine, step_overhead_ms), parse_duration},
    {"context", offsetof(Engine, context_bytes), parse_size},
    {"communicator", offsetof(Engine, communicator_bytes), parse_size},
    {"slack", offsetof(Engine, slack), parse_number},
    {"extra_saved", offsetof(Engine, extra_saved), parse_number},
    {"weight_copies", offsetof(Engine, weight_copies), parse_number},
    {"gathered_saved", offsetof(Engine, gathered_saved), parse_number},
    {"bucket_bytes", offsetof(Engine, bucket_bytes), parse_number},
    {"zero_bucket_bytes", offsetof(Engine, zero_bucket_bytes), parse_number},
    {"chunk", offsetof(Engine, serving.chunk), parse_positive},
    {"large_chunk", offsetof(Engine, serving.large_chunk), parse_positive},
    {"requests", offsetof(Engine, serving.requests), parse_positive},
    {"large_requests", offsetof(Engine, serving.large_requests), parse_positive},
    {"memory_fraction", offsetof(Engine, serving.memory_fraction), parse_number},
    {"fraction_of_free", offsetof(Engine, serving.fraction_of_free), parse_number},
    {"fraction_is_static", offsetof(Engine, serving.fraction_is_static), parse_number},
    {"sampler_bytes", offsetof(Engine, serving.sampler_bytes), parse_number},
    {"cache_page", offsetof(Engine, serving.cache_page), parse_number},
    {"uses_host", offsetof(Engine, serving.uses_host), parse_number},
    {"mixes_phases", offsetof(Engine, serving.mixes_phases), parse_number},
    {"fills_ring", offsetof(Engine, serving.fills_ring), parse_number},
    {"chunks_in_flight", offsetof(Engine, serving.chunks_in_flight), parse_positive},
    {"weight_reads", offsetof(Engine, serving.weight_reads), parse_positive},
    {"packed_reads", offsetof(Engine, serving.packed_reads), parse_positive},
    {"expert_reads", offsetof(Engine, serving.expert_reads), parse_positive},
    {"cache_reads", offsetof(Engine, serving.cache_reads), parse_positive},
    {"multiprocessor_bandwidth", offsetof(Engine, serving.multiprocessor_bandwidth), parse_rate},
    {"dequantized_products", offsetof(Engine, serving.dequantized_products), parse_positive},
    {"collectives", offsetof(Engine, serving.collectives), parse_positive},
    {"launches", offsetof(Engine, serving.launches), parse_positive},
    {"expert_launch", offsetof(Engine, serving.expert_launch_ms), parse_duration},
    {"exchange_overhead", offsetof(Engine, serving.exchange_ms), parse_duration},
    {"operator_overhead", offsetof(Engine, serving.operator_ms), parse_duration},
    {"request_overhead", offsetof(Engine, serving.request_ms), parse_duration},
    {"arrival_overhead", offsetof(Engine, serving.arrival_ms), parse_duration},
    {"waited_steps", offsetof(Engine, serving.waited_steps), parse_number},
    {"bunched", offsetof(Engine, serving.bunched), parse_share},
    {"held_up", offsetof(Engine, serving.held_up), parse_share},
    {"sums_narrowly", offsetof(Engine, serving.sums_narrowly), parse_number},
    {"collective_ramp", offsetof(Engine, serving.collective_ramp_bytes), parse_size},
    {"block_cast_launch", offsetof(Engine, serving.block_cast_ms), parse_duration},
    {NULL},
};

static Engine read_engine(const char *name)
{
    Engine engine = {.name = label_of("%s", name)};
    catalog_read("engines", name, true, engine_figures, &engine);
    return engine;
}

Engine engine_of(int engine)
{
    Engine found = read_engine(setting_choice(SET_ENGINE, engine));
    found.serves = engine_serves(engine);
    return found;
}

Engine engine_plain(void)
{
    return read_engine("plain");
}
