#include "optimize/shares.h"

#include <math.h>

/* Shares are merged that lie in one cell of a grid of work and extra time. */
enum { GRID = 48, MOST_SHARES = 200 };

typedef struct {
    const Sharing *sharing;
    int rank;
    Shares shares;
    short cells[GRID][GRID]; /* an item's index plus 1 */
} Gatherer;

static bool fits(const Gatherer *gatherer, const Share *share)
{
    const Pipeline *pipeline = gatherer->sharing->pipeline;
    const Setup *setup = &pipeline->problem->setup;
    const Placement *placement = &pipeline->placements[gatherer->rank];
    Load load = share->load;
    for (int t = 0; t < setup->model->tie_count; t++) /* each chunk may have counted it */
        load_drop_copies(&load, setup->ties[t], pipeline->shape.chunks - 1);
    Memory memory = memory_of_rank(setup, &load, share->peak, 1, placement->replicas,
                                   placement->capacity_bytes);
    return memory.total <= memory.budget * (1 + TOLERANCE);
}

static void lower(Share *least, const Share *other)
{
    Footprint *peak = &least->peak;
    least->work_ms = MAX(least->work_ms, other->work_ms);
    least->extra_ms = MIN(least->extra_ms, other->extra_ms);
    load_lower(&least->load, &other->load);
    peak->activation_bytes = MIN(peak->activation_bytes, other->peak.activation_bytes);
    peak->input_bytes = MIN(peak->input_bytes, other->peak.input_bytes);
    peak->workspace_bytes = MIN(peak->workspace_bytes, other->peak.workspace_bytes);
    peak->buffer_bytes = MIN(peak->buffer_bytes, other->peak.buffer_bytes);
    peak->piped &= other->peak.piped;
}

static void gather(Gatherer *gatherer, const Share *share)
{
    double most_ms = gatherer->sharing->most_ms;
    if (load_ms(&share->load) > most_ms || !fits(gatherer, share))
        return;
    short *cell = &gatherer->cells[band_at(share->work_ms, most_ms, GRID)]
                                  [band_at(share->extra_ms, most_ms, GRID)];
    if (*cell) {
        lower(&gatherer->shares.items[*cell - 1], share);
        return;
    }
    APPEND(gatherer->shares.items, gatherer->shares.count, *share);
    *cell = (short)gatherer->shares.count;
}

static void gather_priced(Gatherer *gatherer, int stage, int first, int end, Pricing pricing)
{
    const Sharing *sharing = gatherer->sharing;
    const PrefixSums *sums = sharing->sums;
    Load least = load_between(&sums->least_before[first], &sums->least_before[end]);
    Share share = {.work_ms = load_ms(&least), .load = prefix_sums_load(sums, pricing, first, end)};
    share.extra_ms = fmax(0, share.load.backward_ms - least.backward_ms -
                                 (share.load.weight_ms - least.weight_ms));
    footprint_add(
        &share.peak,
        memory_footprint(sums->setup, &share.load, sums->cuts[first].bytes, sums->cuts[end].bytes),
        sharing->held[stage]);
    gather(gatherer, &share);
    problem_spend(sharing->pipeline->problem, 3);
}

static void gather_layers(Gatherer *gatherer, int stage, int first, int end)
{
    const Sharing *sharing = gatherer->sharing;
    Pricing pricing = sharing->pipeline->pricings[stage];
    int blocks = prefix_sums_blocks(sharing->sums, first, end);
    if (pricing.blocks != CHOSEN_BLOCKS) {
        gather_priced(gatherer, stage, first, end, pricing);
        return;
    }
    for (int k = MIN(sharing->fewest_blocks, blocks); k <= MIN(sharing->most_blocks, blocks); k++)
        gather_priced(gatherer, stage, first, end, pricing_with(pricing, k, blocks));
}

static Shares shares_of_stage(const Sharing *sharing, int stage)
{
    const Pipeline *pipeline = sharing->pipeline;
    const Load *before = sharing->sums->least_before;
    const int *at = sharing->places->positions;
    int later = pipeline->stage_count - 1 - stage, last = sharing->places->count - 1 - later;
    Gatherer gatherer = {.sharing = sharing, .rank = pipeline->rank_of[stage]};
    for (int from = stage; from < (stage ? last : 1); from++)
        for (int to = later ? from + 1 : last;
             to <= last &&
             load_ms(&before[at[to]]) - load_ms(&before[at[from]]) <= sharing->most_ms;
             to++)
            gather_layers(&gatherer, stage, at[from], at[to]);
    return gatherer.shares;
}

/* Frees both. */
static Shares combine(const Sharing *sharing, int rank, Shares some, Shares others)
{
    Gatherer gatherer = {.sharing = sharing, .rank = rank};
    for (const Share *one = some.items; one < some.items + some.count; one++)
        for (const Share *other = others.items; other < others.items + others.count; other++) {
            Share both = *one;
            both.work_ms += other->work_ms;
            both.extra_ms += other->extra_ms;
            load_add(&both.load, &other->load);
            footprint_add(&both.peak, other->peak, 1);
            gather(&gatherer, &both);
        }
    problem_spend(sharing->pipeline->problem, 2L * some.count * others.count);
    free(some.items);
    free(others.items);
    return gatherer.shares;
}

bool shares_of_rank(const Sharing *sharing, int rank, Shares *shares)
{
    const Pipeline *pipeline = sharing->pipeline;
    for (int chunk = 0; chunk < pipeline->shape.chunks; chunk++) {
        int stage = schedule_stage_of(pipeline->problem->setup.schedule, pipeline->shape.ranks,
                                      rank, chunk);
        Shares own = shares_of_stage(sharing, stage);
        *shares = chunk ? combine(sharing, rank, *shares, own) : own;
        if (shares->count > MOST_SHARES || problem_spend(pipeline->problem, 1)) {
            free(shares->items);
            return false;
        }
    }
    return true;
}
