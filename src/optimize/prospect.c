#include "optimize/prospect.h"

#include "model/blocks.h"
#include "predict/memory.h"
#include "predict/stage_cost.h"

#include <math.h>

Whole whole_of(const Setup *setup)
{
    const Model *model = setup->model;
    Whole whole = {.blocks = blocks_in_model(model)};
    whole.block_ms = whole.blocks ? INFINITY : 0;
    for (int i = 0; i < model->layer_count; i++) {
        load_add(&whole.load, setup_least_load(setup, i));
        if (model->layers[i].role == ROLE_BLOCK)
            whole.block_ms = fmin(whole.block_ms, load_ms(setup_least_load(setup, i)));
    }
    for (int t = 0; t < model->tie_count; t++)
        load_drop_copies(&whole.load, setup->ties[t], MAX(0, model->ties[t].layer_count - 1));
    return whole;
}

double whole_most_merit(const Whole *whole, const Setup *setup, int slots)
{
    return setup->settings.objective == OBJECTIVE_CAPACITY
               ? INFINITY
               : 1000.0 * setup->settings.microbatch_size * slots / load_ms(&whole->load);
}

static Load share_of(const Load *total, int ranks)
{
    return (Load){.forward_ms = total->forward_ms / ranks,
                  .backward_ms = total->backward_ms / ranks,
                  .parameter_bytes = total->parameter_bytes / ranks,
                  .expert_bytes = total->expert_bytes / ranks,
                  .copy_bytes = total->copy_bytes / ranks,
                  .trained_parameters = total->trained_parameters / ranks,
                  .expert_parameters = total->expert_parameters / ranks,
                  .saved_bytes = total->saved_bytes / ranks,
                  .kv_bytes = total->kv_bytes / ranks};
}

static double busiest_rank_ms(const Whole *whole, int ranks)
{
    int most_blocks = (whole->blocks + ranks - 1) / ranks;
    return fmax(load_ms(&whole->load) / ranks, most_blocks * whole->block_ms);
}

/* Where the blocks divide evenly, some rank has the head or a block more. */
static double likely_rank_ms(const Whole *whole, const Setup *setup, int ranks)
{
    int last = setup->model->layer_count - 1, each = whole->blocks / ranks;
    double head_ms = load_ms(setup_least_load(setup, last));
    return fmax(busiest_rank_ms(whole, ranks),
                whole->blocks % ranks ? 0
                                      : each * whole->block_ms + fmin(head_ms, whole->block_ms));
}

/* Micro-batches' worth of idle time for each rank after the first. */
static double likely_bubble(const Settings *settings)
{
    bool filled =
        settings->schedule >= SCHEDULE_INTERLEAVED_ZB && settings->schedule <= SCHEDULE_DUALPIPEV;
    return (filled ? 0.3 : 0.9) / settings->chunks;
}

/* With one chunk, a stage idles for one micro-batch's time in all the stages before it. */
static double least_passes_ms(const Whole *whole, const Setup *setup, int ranks, int microbatches)
{
    int schedule = setup->settings.schedule;
    double ms = microbatches * busiest_rank_ms(whole, ranks);
    if (schedule == SCHEDULE_GPIPE || schedule == SCHEDULE_1F1B || setup->schedule->forward_only)
        ms = fmax(ms, load_ms(&whole->load) / (1 - pow(1 - 1.0 / microbatches, ranks)));
    return ms;
}

Prospect prospect_of(const Whole *whole, const Setup *setup, int ranks, int replicas)
{
    const Settings *settings = &setup->settings;
    int microbatches = setup_microbatches(setup, ranks, replicas);
    bool piped = ranks * settings->chunks > 1, capacity = settings->objective == OBJECTIVE_CAPACITY;
    bool alike = setup->variants.device_count == 1 && setup->hardware.rank_count == 1;
    Placement placement = placement_at(setup, 0, 0, replicas);
    Load share = share_of(&whole->load, ranks);
    double sharding_ms = microbatches * stage_add_sharding(setup, &placement, &share, piped);
    double sync_ms = stage_sync_ms(setup, &placement, &share, piped);
    double likely_ms = microbatches * likely_rank_ms(whole, setup, ranks) + sharding_ms + sync_ms +
                       likely_bubble(settings) * (ranks - 1) * load_ms(&whole->load) / ranks;
    /* Other ranks than the first may have better links. */
    double least_ms = least_passes_ms(whole, setup, ranks, microbatches) +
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
