#include "optimize/hand.h"

#include "predict/auto_recompute.h"
#include "predict/memory.h"

#include <math.h>

Dealer dealer_of(Outline *outline, int ranks, int replicas, bool estimates)
{
    const Setup *setup = outline->setup;
    outline_detail(outline);
    return (Dealer){
        .outline = outline,
        .setup = setup,
        .shape = {ranks, setup->settings.chunks, setup_microbatches(setup, ranks, replicas)},
        .replicas = replicas,
        .ranks = alloc_resize(NULL, ranks, sizeof(Rank)),
        .estimates = estimates,
        .share = 1,
        .cut = estimates ? outline->mean_cut : outline->least_cut};
}

void dealer_free(Dealer *dealer)
{
    free(dealer->ranks);
}

static RankGpus gpus_of(const Dealer *dealer, int rank)
{
    int count = (int)mesh_gpus(dealer->setup->mesh, dealer->replicas);
    return (RankGpus){rank, {rank * count, count}};
}

/* At the cut before this stage. */
static Transfer transfer_to(const Dealer *dealer, int stage)
{
    const Setup *setup = dealer->setup;
    if (!stage || stage == dealer->shape.ranks * dealer->shape.chunks)
        return (Transfer){0};
    int from = schedule_rank_of(setup->schedule, dealer->shape.ranks, stage - 1);
    int to = schedule_rank_of(setup->schedule, dealer->shape.ranks, stage);
    if (from == to)
        return (Transfer){0};
    Link link =
        hardware_cut_link(&setup->hardware, stage, gpus_of(dealer, from), gpus_of(dealer, to));
    return stage_transfer(setup, link, dealer->cut);
}

static void note_stages(const Dealer *dealer, int r, Rank *rank)
{
    const Setup *setup = dealer->setup;
    Shape shape = dealer->shape;
    double beside = setup->settings.overlap, spent = 1 - beside + stage_interference(setup),
           all = 0;
    int least = INT_MAX, most = 0, last = shape.ranks * shape.chunks - 1;
    for (int chunk = 0; chunk < shape.chunks; chunk++) {
        int stage = schedule_stage_of(setup->schedule, shape.ranks, r, chunk);
        Transfer in = transfer_to(dealer, stage), out = transfer_to(dealer, stage + 1);
        rank->spent = transfer_plus(rank->spent, spent, transfer_plus(in, 1, out));
        rank->send_ms = MAX(rank->send_ms, out.send_ms);
        if (r && !chunk) {
            rank->before = transfer_plus(rank[-1].before, 1, in);
            rank->reached = transfer_plus(rank[-1].before, beside, in);
        }
        int held = setup->schedule->warmup(shape, r, chunk);
        least = MIN(least, held);
        most = MAX(most, held);
        all += held;
        rank->has_last |= stage == last;
        rank->inner_stages += stage && stage < last;
        rank->more_held += stage && stage < last ? held : 0;
    }
    rank->held = dealer->estimates ? all / shape.chunks : least;
    rank->more_held -= rank->inner_stages * least;
    rank->most_more_held = most - least;
}

const Rank *dealer_rank(Dealer *dealer, int rank)
{
    for (int r = dealer->known_ranks; r <= rank; r = ++dealer->known_ranks) {
        dealer->ranks[r] =
            (Rank){.placement = placement_at(dealer->setup, r, gpus_of(dealer, r).gpus.first,
                                             dealer->replicas)};
        note_stages(dealer, r, &dealer->ranks[r]);
    }
    return &dealer->ranks[rank];
}

static bool is_piped(const Dealer *dealer)
{
    return dealer->shape.ranks * dealer->shape.chunks > 1;
}

/* The blocks of which auto chooses how many to recompute. It does so only to fit the whole memory.
 */
static int blocks_to_choose(const Dealer *dealer, Hand hand)
{
    const Variants *variants = &dealer->setup->variants;
    if (!variants->chooses || dealer->share < 1)
        return 0;
    if (dealer->class)
        return hand.to - hand.from;
    return variants_pricing(variants, 0, hand.rank).blocks == CHOSEN_BLOCKS
               ? prefix_sums_blocks(&dealer->outline->sums, hand.from, hand.to)
               : 0;
}

static Load class_load(const Dealer *dealer, Hand hand, int recomputed)
{
    const Setup *setup = dealer->setup;
    const Model *model = setup->model;
    bool first = !hand.rank, last = dealer->ranks[hand.rank].has_last;
    Load load = load_times(&dealer->class->plain, hand.to - hand.from - recomputed);
    if (recomputed) {
        Load more = load_times(&dealer->class->recomputed, recomputed);
        load_add(&load, &more);
    }
    if (first)
        load_add(&load, setup_least_load(setup, 0));
    if (last)
        load_add(&load, setup_least_load(setup, model->layer_count - 1));
    for (int t = 0; ((first && last) || dealer->outline->inner_ties) && t < model->tie_count; t++)
        load_drop_copies(&load, setup->ties[t], MAX(0, model->ties[t].layer_count - 1));
    return load;
}

static Load load_of(const Dealer *dealer, Hand hand, int recomputed)
{
    const PrefixSums *sums = &dealer->outline->sums;
    if (dealer->class)
        return class_load(dealer, hand, recomputed);
    Pricing pricing =
        placement_pricing(dealer->setup, &dealer->ranks[hand.rank].placement, hand.rank);
    if (pricing.blocks == CHOSEN_BLOCKS)
        pricing = pricing_with(pricing, recomputed, prefix_sums_blocks(sums, hand.from, hand.to));
    return prefix_sums_load(sums, pricing, hand.from, hand.to);
}

/* Each inner stage has an inner layer at least, which its further micro-batches hold too. */
static double more_saved_bytes(const Dealer *dealer, const Rank *rank, int recomputed)
{
    const LayerClass *inner = &dealer->outline->inner;
    double lean_bytes = MIN(inner->plain.saved_bytes, inner->recomputed.saved_bytes);
    bool counted = dealer->class == inner || !dealer->common;
    int plain = counted ? rank->more_held - recomputed * rank->most_more_held : 0;
    return rank->more_held * lean_bytes + MAX(0, plain) * (inner->plain.saved_bytes - lean_bytes);
}

static bool fits(const Dealer *dealer, Hand hand, Load load, int recomputed)
{
    const Rank *rank = &dealer->ranks[hand.rank];
    bool chunked = dealer->shape.chunks > 1;
    load.replayed_bytes /= dealer->shape.chunks;
    Footprint peak =
        memory_footprint(dealer->setup, &load, hand.rank || chunked ? dealer->cut.bytes : 0,
                         !rank->has_last || chunked ? dealer->cut.bytes : 0);
    peak.activation_bytes *= rank->held;
    if (dealer->class && !dealer->estimates)
        peak.activation_bytes += more_saved_bytes(dealer, rank, recomputed);
    peak.input_bytes *= rank->held;
    peak.buffer_bytes *= MAX(1, rank->inner_stages);
    Memory memory = memory_of_rank(dealer->setup, &load, peak, 1, dealer->replicas,
                                   rank->placement.capacity_bytes);
    return memory.total <= dealer->share * memory.budget * (1 + ROUNDING);
}

static double finish_ms(const Dealer *dealer, const Rank *rank, const Load *load)
{
    return stage_sync_ms(dealer->setup, &rank->placement, load, is_piped(dealer)) +
           stage_update_ms(dealer->setup, &rank->placement, load);
}

/* Of one micro-batch in the stages before the rank's first: forward, and backward. */
static Transfer passes_before(const Dealer *dealer, Hand hand)
{
    const Outline *outline = dealer->outline;
    double part = 1.0 / dealer->shape.chunks;
    if (!hand.rank)
        return (Transfer){0};
    const Load *before = &outline->sums.least_before[dealer->class ? 1 : hand.from];
    Transfer passes = {before->forward_ms, before->backward_ms};
    if (!dealer->class)
        return transfer_plus((Transfer){0}, part, passes);
    const LayerClass *class = dealer->estimates ? dealer->class : &outline->inner;
    return transfer_plus(passes, dealer->estimates ? part * hand.from : hand.rank - 1,
                         (Transfer){MIN(class->plain.forward_ms, class->recomputed.forward_ms),
                                    MIN(class->plain.backward_ms, class->recomputed.backward_ms)});
}

static double step_ms(const Dealer *dealer, Hand hand, Load load)
{
    const Rank *rank = &dealer->ranks[hand.rank];
    int microbatches = dealer->shape.microbatches;
    stage_add_sharding(dealer->setup, &rank->placement, &load, is_piped(dealer));
    Transfer away = transfer_plus(rank->reached, 1, passes_before(dealer, hand));
    double tail_ms = !hand.rank || dealer->setup->schedule->defers_weights
                         ? finish_ms(dealer, rank, &load)
                         : away.return_ms + dealer->finish_ms;
    double span_ms = microbatches * (load_ms(&load) + transfer_ms(rank->spent)) + tail_ms;
    return away.send_ms + MAX(span_ms, microbatches * rank->send_ms);
}

/* Even chunks recompute the most. A bound has the time of the fewest: of one large chunk, and a
 * block in each of the others. */
static double common_hand_ms(const Dealer *dealer, Hand hand)
{
    int blocks = blocks_to_choose(dealer, hand);
    int most = MIN(blocks, dealer->common * dealer->shape.chunks);
    Load lean = load_of(dealer, hand, most), quick = lean;
    if (dealer->class && !dealer->estimates && dealer->common) {
        int stages = dealer->ranks[hand.rank].inner_stages;
        quick = load_of(dealer, hand, 0);
        quick.backward_ms += dealer->outline->least_repeat_ms *
                             MIN(MAX(blocks, stages), dealer->common + MAX(0, stages - 1));
    }
    double ms = step_ms(dealer, hand, quick);
    return ms >= dealer->step_ms || fits(dealer, hand, lean, most) ? ms : INFINITY;
}

double hand_ms(Dealer *dealer, Hand hand)
{
    dealer_rank(dealer, hand.rank);
    if (dealer->common != EACH_ITS_OWN)
        return common_hand_ms(dealer, hand);
    Load load = load_of(dealer, hand, 0);
    double ms = step_ms(dealer, hand, load);
    if (ms >= dealer->step_ms || fits(dealer, hand, load, 0))
        return ms;
    int blocks = blocks_to_choose(dealer, hand);
    if (!blocks || !fits(dealer, hand, load_of(dealer, hand, blocks), blocks))
        return INFINITY;
    Fewest fewest = {.too_few = 0, .enough = blocks};
    while (!fewest_is_known(fewest)) {
        int next = fewest_next(fewest);
        fewest_note(&fewest, fits(dealer, hand, load_of(dealer, hand, next), next));
    }
    ms = step_ms(dealer, hand, load_of(dealer, hand, fewest.enough));
    if (ms < dealer->step_ms)
        dealer->recomputed = MAX(dealer->recomputed, fewest.enough);
    return ms;
}

/* No more compute can hide the sync than the rank has time for. */
double hand_least_finish_ms(Dealer *dealer, Hand hand)
{
    const Rank *rank = dealer_rank(dealer, hand.rank);
    Load load = load_of(dealer, hand, 0);
    double spare_ms = fmax(0, dealer->step_ms / dealer->shape.microbatches - load_ms(&load));
    load.forward_ms += spare_ms;
    load.backward_ms += spare_ms;
    return finish_ms(dealer, rank, &load);
}
