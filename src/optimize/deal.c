#include "optimize/deal.h"

#include "framework/framework.h"
#include "optimize/hand.h"

#include <math.h>

/* Recomputing everything hardly makes a step longer than by this. */
static const double DEAREST = 1.5;

/* What the other ranks must take at least. */
static int fewest_after_first(const Dealer *dealer)
{
    int stages = dealer->shape.ranks * dealer->shape.chunks;
    bool last_is_first =
        !schedule_rank_of(dealer->setup->schedule, dealer->shape.ranks, stages - 1);
    if (!dealer->class)
        return dealer->shape.ranks - 1;
    return dealer->class->count < dealer->outline->inner.count
               ? 0
               : stages - dealer->shape.chunks - !last_is_first;
}

/* For each of its stages to have a layer. */
static int fewest_dealt(Dealer *dealer, int rank)
{
    if (!dealer->class)
        return 1;
    return dealer->class->count < dealer->outline->inner.count
               ? 0
               : dealer_rank(dealer, rank)->inner_stages;
}

/* The furthest end of a hand from `low` to `high`, or low - 1. The search begins at hand.to. */
static int furthest_end(Dealer *dealer, Hand hand, int low, int high)
{
    int good = low - 1, bad = high + 1;
    double good_ms = 0;
    hand.to = CLAMP(hand.to, low, high);
    for (int stride = 1; good + 1 < bad; stride *= 2) {
        double ms = hand_ms(dealer, hand);
        if (ms < dealer->step_ms) {
            good = hand.to;
            good_ms = ms;
        } else {
            bad = hand.to;
        }
        hand.to = good < low   ? MAX(low, bad - stride)
                  : bad > high ? MIN(high, good + stride)
                               : (good + bad) / 2;
    }
    dealer->worst_ms = MAX(dealer->worst_ms, good_ms);
    return good;
}

/* False if so many ranks plainly have no time for the layers from there on. */
static bool may_have_time(const Dealer *dealer, int from, int ranks)
{
    const Outline *outline = dealer->outline;
    const Load *before = outline->sums.least_before;
    double each_ms = dealer->step_ms / dealer->shape.microbatches;
    if (dealer->class) {
        const LayerClass *class = dealer->class;
        double layer_ms = MIN(load_ms(&class->plain), load_ms(&class->recomputed));
        return !(dealer->count - from > ranks * floor(each_ms / layer_ms));
    }
    int blocks = outline->blocks ? prefix_sums_blocks(&outline->sums, from, dealer->count) : 0;
    return load_ms(&before[dealer->count]) - load_ms(&before[from]) <= ranks * each_ms &&
           !(blocks > ranks * floor(each_ms / outline->block_ms));
}

/* To the ranks after the first. A rank that starts later can end later, so none leaves anything to
 * the next that it could take. In order, one that can take nothing might have taken earlier layers.
 */
static bool deals_rest(Dealer *dealer, int from)
{
    int ranks = dealer->shape.ranks, kept = fewest_after_first(dealer), taken = from;
    dealer->ranks[0].end = from;
    for (int r = 1; r < ranks; r++) {
        if (!may_have_time(dealer, from, ranks - r))
            return false;
        kept -= fewest_dealt(dealer, r);
        int high = dealer->count - kept;
        int low = r + 1 < ranks ? from + fewest_dealt(dealer, r) : high;
        int end = furthest_end(dealer, (Hand){r, from, from + taken}, low, high);
        if (end < low && (dealer->class || dealer->estimates || r + 1 == ranks))
            return false;
        taken = end - from;
        dealer->ranks[r].end = from = end;
    }
    return true;
}

/* With an end from `low` to `high` for rank 0, whose sync the other ranks' last backward precedes.
 */
static bool deals_between(Dealer *dealer, int low, int high, double own_ms)
{
    dealer->finish_ms = hand_least_finish_ms(dealer, (Hand){.to = low});
    dealer->worst_ms = own_ms;
    if (!deals_rest(dealer, high))
        return false;
    int middle = (low + high) / 2;
    return low == high || deals_between(dealer, middle + 1, high, own_ms) ||
           deals_between(dealer, low, middle, own_ms);
}

static bool deals(Dealer *dealer, double step_ms)
{
    int ranks = dealer->shape.ranks, high = dealer->count - fewest_after_first(dealer);
    int low = ranks > 1 ? fewest_dealt(dealer, 0) : high;
    dealer->step_ms = step_ms * (1 + ROUNDING);
    dealer->finish_ms = dealer->worst_ms = 0;
    dealer->recomputed = 0;
    if (!may_have_time(dealer, 0, ranks))
        return false;
    high = furthest_end(dealer, (Hand){.to = dealer->count / ranks}, low, high);
    double own_ms = dealer->worst_ms;
    if (high < low)
        return false;
    return deals_between(dealer, high, high, own_ms) ||
           (high > low &&
            deals_between(dealer, dealer->estimates ? high - 1 : low, high - 1, own_ms));
}

/* The least step lies between these. */
typedef struct {
    double low_ms, high_ms;
    int recomputed; /* the most blocks of a rank, by auto's choice, at the high end */
} Bracket;

static Bracket first_deal(Dealer *dealer, double low_ms, double high_ms)
{
    if (low_ms >= high_ms || !deals(dealer, fmin(high_ms, 1e300)))
        return (Bracket){INFINITY, INFINITY};
    return (Bracket){low_ms, dealer->worst_ms, dealer->recomputed};
}

/* A bisection, every other turn of which tries just below the last deal that worked. */
static Bracket narrow(Dealer *dealer, Bracket step)
{
    const double close = 1.002;
    for (int turn = 0; step.high_ms > close * close * step.low_ms && step.low_ms > 0; turn++) {
        double tried_ms = turn % 2 ? step.high_ms / close : sqrt(step.low_ms * step.high_ms);
        if (deals(dealer, tried_ms))
            step = (Bracket){step.low_ms, fmin(tried_ms, dealer->worst_ms), dealer->recomputed};
        else
            step.low_ms = tried_ms;
    }
    return step;
}

/* Some frameworks recompute as many blocks in every stage as any needs. This tries the counts, for
 * steps up to what recomputing all may cost, and leaves the best in the dealer. An estimate goes
 * down from what the ranks needed on their `own`, while that helps. */
static Bracket least_common_step(Dealer *dealer, Bracket own, double high_ms)
{
    Shape shape = dealer->shape;
    double most_ms =
        isinf(high_ms) || dealer->estimates ? fmin(high_ms, DEAREST * own.low_ms) : high_ms;
    int most = (int)fmin(dealer->outline->blocks,
                         most_ms / shape.microbatches / dealer->outline->block_ms);
    int needed = MIN(most, (own.recomputed + shape.chunks - 1) / shape.chunks);
    int best_count = EACH_ITS_OWN;
    Bracket best = {most_ms < high_ms ? most_ms : INFINITY, INFINITY};
    for (int turn = 0; turn <= (dealer->estimates ? needed : most); turn++) {
        dealer->common = turn <= needed ? needed - turn : turn;
        Bracket step = narrow(dealer, first_deal(dealer, own.low_ms, fmin(most_ms, best.low_ms)));
        if (isfinite(step.low_ms)) {
            best = step;
            best_count = dealer->common;
        } else if (dealer->estimates && best_count != EACH_ITS_OWN) {
            break;
        }
    }
    dealer->common = best_count;
    return best;
}

static Bracket step_with(Dealer *dealer, const LayerClass *class, double low_ms, double high_ms)
{
    const Outline *outline = dealer->outline;
    dealer->class = class;
    dealer->count = class ? class->count : outline->sums.layer_count;
    dealer->common = EACH_ITS_OWN;
    Bracket step = first_deal(dealer, low_ms, high_ms);
    bool alike = framework_of(dealer->setup->settings.target)->stages_alike &&
                 dealer->setup->variants.stage_count == 1 && outline->has_like_blocks;
    /* For a bound, the common count rules out most, and its test is the quicker. */
    if (alike && step.recomputed && !dealer->estimates && isfinite(high_ms)) {
        low_ms = least_common_step(dealer, step, high_ms).low_ms;
        dealer->common = EACH_ITS_OWN;
        step.low_ms = low_ms;
        return narrow(dealer, step);
    }
    step = narrow(dealer, step);
    return alike && step.recomputed ? least_common_step(dealer, step, high_ms) : step;
}

/* Where a cut may carry nothing, a stage may not count as one of several. And a stage that
 * recomputes a given number of blocks may take longer for starting later, if they differ much. */
static bool can_be_bounded(Outline *outline, int stages)
{
    const Variants *variants = &outline->setup->variants;
    if (stages > 1 && !outline->is_chain)
        return false;
    outline_detail(outline);
    for (int s = 0; s < variants->stage_count && !outline->has_like_blocks; s++)
        if (variants->stages[s].blocks < CHOSEN_BLOCKS)
            return false;
    return stages == 1 || outline->least_cut.bytes > 0;
}

double deal_bound_ms(Outline *outline, Deal deal)
{
    int chunks = outline->setup->settings.chunks;
    if (!can_be_bounded(outline, deal.ranks * chunks))
        return deal.low_ms < deal.high_ms ? deal.low_ms : INFINITY;
    Dealer dealer = dealer_of(outline, deal.ranks, deal.replicas, false);
    double ms = deal.low_ms;
    if (chunks > 1 && outline->heavy.count < outline->inner.count)
        ms = step_with(&dealer, &outline->heavy, ms, deal.high_ms).low_ms;
    ms = step_with(&dealer, chunks > 1 ? &outline->inner : NULL, ms, deal.high_ms).low_ms;
    dealer_free(&dealer);
    return ms;
}

/* A rank's chunks lie apart, so where layers are unlike, their order gives only a rough idea. */
static Bracket estimate(Dealer *dealer, Deal deal)
{
    const Outline *outline = dealer->outline;
    bool typical = dealer->shape.chunks > 1 && outline->blocks;
    return step_with(dealer, typical ? &outline->typical : NULL, deal.low_ms, deal.high_ms);
}

double deal_estimate_ms(Outline *outline, Deal deal, double share)
{
    Dealer dealer = dealer_of(outline, deal.ranks, deal.replicas, true);
    dealer.share = share;
    double ms = estimate(&dealer, deal).high_ms;
    dealer_free(&dealer);
    return ms;
}

/* Later chunks hold fewer micro-batches, so they get what is left over; but the embedding and the
 * head count as a layer only where none is. */
static void share_among_chunks(Dealer *dealer, int r, int *sizes)
{
    const Rank *rank = dealer_rank(dealer, r);
    int chunks = dealer->shape.chunks, layers = rank->end - (r ? rank[-1].end : 0);
    if (dealer->class)
        layers += !r + rank->has_last;
    int more = layers % chunks, first_more = !r && more;
    int end = chunks - (rank->has_last && more - first_more < chunks - 1);
    for (int chunk = 0; chunk < chunks; chunk++)
        sizes[schedule_stage_of(dealer->setup->schedule, dealer->shape.ranks, r, chunk)] =
            layers / chunks +
            ((!chunk && first_more) || (chunk < end && chunk >= end - (more - first_more)));
}

bool deal_cut(Outline *outline, Deal deal, Plan *plan)
{
    Dealer dealer = dealer_of(outline, deal.ranks, deal.replicas, true);
    int stages = deal.ranks * dealer.shape.chunks, *sizes = NEW(int, stages);
    double ms =
        dealer.shape.chunks == 1 || outline->blocks ? estimate(&dealer, deal).high_ms : INFINITY;
    bool dealt = isfinite(ms) && deals(&dealer, ms * (1 + 1e-6));
    for (int r = 0; dealt && r < deal.ranks; r++)
        share_among_chunks(&dealer, r, sizes);
    if (dealt) {
        plan_set_sizes(plan, sizes, stages);
        plan_set_replicas(plan, deal.replicas);
    }
    free(sizes);
    dealer_free(&dealer);
    return dealt;
}
