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
    return read_engine(setting_choice(SET_ENGINE, engine));
}

Engine engine_plain(void)
{
    return read_engine("plain");
}
