#include "optimize/prospect.h"

#include "predict/memory.h"
#include "predict/stage_cost.h"

#include <math.h>

static double busiest_rank_ms(const Outline *outline, int ranks)
{
    int most_blocks = (outline->blocks + ranks - 1) / ranks;
    return fmax(load_ms(&outline->load) / ranks, most_blocks * outline->block_ms);
}

/* Where the blocks divide evenly, some rank has the head or a block more. */
static double likely_rank_ms(const Outline *outline, int ranks)
{
    const Setup *setup = outline->setup;
    int last = setup->model->layer_count - 1, each = outline->blocks / ranks;
    double head_ms = load_ms(setup_least_load(setup, last));
    return fmax(
        busiest_rank_ms(outline, ranks),
        outline->blocks % ranks ? 0 : each * outline->block_ms + fmin(head_ms, outline->block_ms));
}

/* Micro-batches' worth of idle time for each rank after the first. */
static double likely_bubble(const Setup *setup)
{
    return (setup->schedule->defers_weights ? 0.3 : 0.9) / setup->settings.chunks;
}

/* With one chunk, a stage idles for one micro-batch's time in all the stages before it. */
double prospect_passes_ms(const Outline *outline, int ranks, int microbatches)
{
    const Setup *setup = outline->setup;
    double ms = fmax(microbatches * busiest_rank_ms(outline, ranks), outline->passage_ms);
    if (setup->settings.chunks == 1 && !setup->schedule->defers_weights)
        ms = fmax(ms, load_ms(&outline->load) / (1 - pow(1 - 1.0 / microbatches, ranks)));
    return ms;
}

Prospect prospect_of(const Outline *outline, int ranks, int replicas)
{
    const Setup *setup = outline->setup;
    const Settings *settings = &setup->settings;
    int microbatches = setup_microbatches(setup, ranks, replicas);
    bool piped = ranks * settings->chunks > 1, capacity = settings->objective == OBJECTIVE_CAPACITY;
    bool alike = setup->variants.device_count == 1 && setup->hardware.rank_count == 1;
    Placement placement = placement_at(setup, 0, 0, replicas);
    Load share = load_times(&outline->load, 1.0 / ranks);
    share.workspace_bytes = share.replayed_bytes = 0;
    double sharding_ms = microbatches * stage_add_sharding(setup, &placement, &share, piped);
    double sync_ms = stage_sync_ms(setup, &placement, &share, piped);
    double likely_ms = microbatches * likely_rank_ms(outline, ranks) + sharding_ms + sync_ms +
                       likely_bubble(setup) * (ranks - 1) * load_ms(&outline->load) / ranks;
    /* Other ranks than the first may have better links. */
    double least_ms = prospect_passes_ms(outline, ranks, microbatches) +
                      (alike && !piped ? sharding_ms + sync_ms : 0);
    int held = setup->schedule->forward_only ? 1 : MAX(1, MIN(microbatches, ranks) / 2);
    Memory least = memory_of_stage(setup, &share, 0, 0, 1, replicas, placement.capacity_bytes),
           likely = memory_of_stage(setup, &share, 0, 0, held, replicas, placement.capacity_bytes);
    double samples = 1000.0 * settings->global_batch;
    return (Prospect){.most_merit = capacity ? INFINITY : samples / least_ms,
                      .least_fill =
                          alike && settings->zero < 2 + !piped ? least.total / least.budget : 0,
                      .merit = capacity ? likely.kv_tokens : samples / likely_ms,
                      .fill = alike ? likely.total / likely.budget : 0};
}
