#include "optimize/pack.h"

#include "base/alloc.h"
#include "base/scramble.h"

#include <math.h>

/* Beyond this much work at one node, the clock is watched there too. */
enum { LONG_GATHER = 20000 };
/* Of problem_spend(), for weighing one label. */
enum { LABEL_WORK = 2 };

enum { FEW_PLACEMENTS = 128, PLACEMENTS_KEPT = 4096 }; /* powers of two */
enum { MOST_OPENINGS = 4000000, BUCKETS = 256, GUESSED_CLOSERS = 4 };

/* A stage that ends at a node, and the stages after it. */
typedef struct {
    int node, after; /* the opening of the next stage, or -1 */
    int replicas, slots_after, stages_after;
    int seen;        /* the node at which it was last weighed */
    double links_ms; /* of the boundary at its end, both ways */
} Opening;

/* That stage, if it started at the node at hand. */
typedef struct {
    int opening, next; /* the next label in its bucket */
    int slots_after;
    bool beaten;
    uint64_t rivals; /* only labels with the same can beat each other */
    double ms, bytes, workspace_bytes;
} Open;

typedef struct {
    int node, label;
} Bucket;

typedef struct {
    Open *items;
    int count, capacity;
    Bucket buckets[BUCKETS];
} OpenList;

/* A stage that can start at the node at hand. */
typedef struct {
    int opening, slots, stages;
} Closer;

typedef struct {
    Problem *problem;
    const Setup *setup;
    const Packing *packing;
    const Lattice *lattice;
    Opening *openings;
    int opening_count;
    OpenList levels[2];           /* of this level and the last, by turns */
    int *first_label, *end_label; /* by node */
    int waist;                    /* the next node that is alone in its level */
    OpenList ahead; /* labels of that node, for stages that cannot start before it is reached */
    Placement *placements; /* a cache */
    unsigned placement_mask;
    Closer *closers;
    int closer_capacity;
    int *opened; /* by choice of replicas: the group of closers that has opened it */
    int group;
    double rounding_ms; /* of sums over all layers */
} Sweep;

/* Its number matters only where the ranks are fixed. */
static int stage_of(const Sweep *sweep, const Opening *opening)
{
    return MAX(0, sweep->problem->ranks - 1 - opening->stages_after);
}

static const Placement *placement_for(Sweep *sweep, const Opening *opening)
{
    const Setup *setup = sweep->setup;
    int replicas = opening->replicas;
    int rank = setup->hardware.rank_count > 1 ? stage_of(sweep, opening) : 0;
    int first_slot =
        sweep->problem->uniform ? 0 : sweep->packing->slots - opening->slots_after - replicas;
    int first_gpu = (int)mesh_gpus(setup->mesh, first_slot);
    Placement *placement =
        &sweep->placements[(first_slot * 67u + rank * 521u + replicas) & sweep->placement_mask];
    if (placement->replicas != replicas || placement->gpus.first != first_gpu ||
        placement->rank != rank)
        *placement = placement_at(setup, rank, first_gpu, replicas);
    return placement;
}

static Pricing pricing_of(const Sweep *sweep, const Opening *opening, const Placement *placement)
{
    return placement_pricing(sweep->setup, placement, stage_of(sweep, opening));
}

/* Of the stage from `node` on. */
static Load exact_load(const Sweep *sweep, int node, const Opening *opening, Pricing pricing,
                       double workspace_bytes)
{
    if (pricing.blocks != ALL_BLOCKS)
        return lattice_partial_load(sweep->lattice, pricing, node, opening->node);
    uint64_t kind;
    Load load = lattice_load(sweep->lattice, pricing.variant, node, opening->node, &kind);
    load.workspace_bytes = workspace_bytes;
    return load;
}

static double memory_bytes(const Sweep *sweep, const Opening *opening, const Load *load,
                           double received_bytes)
{
    int in_flight = stage_in_flight(opening->replicas, opening->slots_after + opening->replicas);
    return memory_of_stage(sweep->setup, load, received_bytes,
                           sweep->lattice->nodes[opening->node].cut.bytes, in_flight,
                           opening->replicas, 0)
        .total;
}

/* The most time that the layers before a cut can take, with that many replicas after it. */
static double most_before_ms(const Sweep *sweep, int slots_after)
{
    const Packing *packing = sweep->packing;
    int left = packing->slots - slots_after;
    double unidle_ms = left ? left * packing->period_ms : 0;
    return packing->most_before_ms ? MIN(unidle_ms, packing->most_before_ms[slots_after])
                                   : unidle_ms;
}

/* Whether the layers before a node may be left, if a stage can still take `spare_ms` of them and
 * that many replicas are used by it and after it. */
static bool can_finish(const Sweep *sweep, int node, double spare_ms, int slots_used)
{
    return load_ms(&sweep->lattice->nodes[node].load) <=
           most_before_ms(sweep, slots_used) + spare_ms + sweep->rounding_ms;
}

/* Fills in a label for a stage that is extended to `node`, by this step unless that is NULL. False
 * if the stage is too slow or too large. One that recomputes only its first blocks may get faster
 * as it grows, so until it closes it is weighed by the least that it could be, and has no rival
 * that ends elsewhere. */
static bool weigh(Sweep *sweep, int node, const Step *step, Open *label)
{
    const Packing *packing = sweep->packing;
    const Opening *opening = &sweep->openings[label->opening];
    const Placement *placement = placement_for(sweep, opening);
    Pricing pricing = pricing_of(sweep, opening, placement);
    bool partial = pricing.blocks != ALL_BLOCKS;
    int variant = partial ? sweep->setup->variants.least : pricing.variant;
    uint64_t kind;
    Load load = lattice_load(sweep->lattice, variant, node, opening->node, &kind);
    label->ms = stage_period_ms(sweep->setup, placement, &load, opening->links_ms, 1);
    if (label->ms > packing->period_ms ||
        !can_finish(sweep, node, (packing->period_ms - label->ms) * opening->replicas,
                    opening->slots_after + opening->replicas))
        return false;
    uint64_t stages = sweep->problem->ranks
                          ? opening->stages_after
                          : sweep->problem->request->needs_pipeline && opening->slots_after;
    uint64_t slots = packing->mode == PACK_FULL ? opening->slots_after : 0;
    label->rivals = scramble(partial ? (uint64_t)opening->node : kind) ^
                    (stages << 42 | slots << 21 | opening->replicas);
    label->slots_after = opening->slots_after;
    if (isinf(packing->slack_bytes))
        return true;
    /* The workspace is a maximum, not a sum, so it is compared apart. */
    label->workspace_bytes =
        fmax(label->workspace_bytes,
             step ? lattice_step_workspace(sweep->lattice, variant, step)
                  : lattice_workspace(sweep->lattice, variant, node, opening->node));
    label->bytes = memory_bytes(sweep, opening, &load, 0);
    return label->bytes <= placement->budget_bytes + packing->slack_bytes;
}

static bool beats(const Open *a, const Open *b)
{
    return a->slots_after <= b->slots_after && a->ms <= b->ms && a->bytes <= b->bytes &&
           a->workspace_bytes <= b->workspace_bytes;
}

static void push(OpenList *labels, Open label)
{
    if (labels->count == labels->capacity) {
        labels->capacity *= 2;
        labels->items = alloc_resize(labels->items, labels->capacity, sizeof label);
    }
    labels->items[labels->count++] = label;
}

static void insert(int node, OpenList *labels, Open label)
{
    Bucket *bucket = &labels->buckets[scramble(label.rivals) % BUCKETS];
    if (bucket->node != node + 1)
        *bucket = (Bucket){node + 1, -1};
    for (int *link = &bucket->label; *link >= 0;) {
        Open *other = &labels->items[*link];
        if (other->rivals == label.rivals && beats(other, &label))
            return;
        other->beaten = other->rivals == label.rivals && beats(&label, other);
        if (other->beaten)
            *link = other->next;
        else
            link = &other->next;
    }
    label.next = bucket->label;
    bucket->label = labels->count;
    push(labels, label);
}

/* Carries the open stages of every node one step up down to this one. Returns the work done, or -1
 * if time runs out. */
static long gather(Sweep *sweep, int node, OpenList *labels, const OpenList *above)
{
    const Node *own = &sweep->lattice->nodes[node];
    int first = labels->count;
    long work = 1;
    if (node == sweep->waist) {
        for (int i = 0; i < sweep->ahead.count; i++)
            if (!sweep->ahead.items[i].beaten)
                insert(node, labels, sweep->ahead.items[i]);
        sweep->ahead.count = 0;
    }
    for (int s = own[0].first_step; s < own[1].first_step; s++) {
        const Step *step = &sweep->lattice->steps[s];
        for (int i = sweep->first_label[step->node]; i < sweep->end_label[step->node]; i++) {
            Opening *opening = &sweep->openings[above->items[i].opening];
            if (opening->seen == node)
                continue;
            opening->seen = node;
            Open label = {above->items[i].opening,
                          .workspace_bytes = above->items[i].workspace_bytes};
            if (weigh(sweep, node, step, &label))
                insert(node, labels, label);
            work += 1 + sweep->setup->model->tie_count;
            if (work > LONG_GATHER && problem_spend(sweep->problem, labels->count / 1024 + 1))
                return -1;
        }
    }
    int kept = first;
    for (int i = first; i < labels->count; i++)
        if (!labels->items[i].beaten)
            labels->items[kept++] = labels->items[i];
    labels->count = kept;
    return work;
}

/* Whether the stage can start at `node`, as far as weigh() could not tell. */
static bool can_close(Sweep *sweep, int node, const Open *label)
{
    const Packing *packing = sweep->packing;
    if (isinf(packing->slack_bytes) && !sweep->setup->variants.partial)
        return true;
    const Opening *opening = &sweep->openings[label->opening];
    const Placement *placement = placement_for(sweep, opening);
    Pricing pricing = pricing_of(sweep, opening, placement);
    Load load = exact_load(sweep, node, opening, pricing, label->workspace_bytes);
    if (pricing.blocks != ALL_BLOCKS) {
        problem_spend(sweep->problem, sweep->lattice->count / 8);
        if (stage_period_ms(sweep->setup, placement, &load, opening->links_ms, 1) >
            packing->period_ms)
            return false;
    }
    return memory_bytes(sweep, opening, &load, sweep->lattice->nodes[node].cut.bytes) <=
           placement->budget_bytes + packing->slack_bytes;
}

/* Whether a stage with that many replicas can come just before this one, which starts at `node`. */
static bool can_join(Sweep *sweep, int node, const Opening *later, int replicas, double *links_ms)
{
    const Setup *setup = sweep->setup;
    const Placement *placement = placement_for(sweep, later);
    int stage = stage_of(sweep, later), gpus = (int)mesh_gpus(setup->mesh, replicas);
    RankGpus from = {MAX(0, stage - 1), {MAX(0, placement->gpus.first - gpus), gpus}};
    Link link = hardware_cut_link(&setup->hardware, stage, from, placement_gpus(placement));
    Transfer transfer = stage_transfer(setup, link, sweep->lattice->nodes[node].cut);
    *links_ms = transfer_ms(transfer);
    if (boundary_period_ms(transfer, replicas, later->replicas) > sweep->packing->period_ms)
        return false;
    if (setup->settings.overlap)
        return true;
    Load load = exact_load(sweep, node, later, pricing_of(sweep, later, placement), 0);
    return stage_period_ms(setup, placement, &load, later->links_ms + *links_ms, 1) <=
           sweep->packing->period_ms;
}

/* Opens a stage that ends at `node` for each choice of replicas that this group has not opened. */
static void open_stages(Sweep *sweep, int node, Closer closer, OpenList *labels)
{
    const Problem *problem = sweep->problem;
    Counts choices = sweep->packing->choices;
    if (problem->replicas.count > 1)
        choices = (Counts){&problem->replicas.items[problem->ranks - 1 - closer.stages], 1};
    /* Without overlap, each way to join gives the new stage another load. */
    bool alike = problem->uniform || sweep->setup->settings.overlap;
    for (int c = 0; c < choices.count && closer.slots + choices.items[c] <= sweep->packing->slots;
         c++) {
        double links_ms = 0;
        if ((alike && sweep->opened[c] == sweep->group) ||
            !can_finish(sweep, node, choices.items[c] * sweep->packing->period_ms,
                        closer.slots + choices.items[c]) ||
            (closer.opening >= 0 &&
             !can_join(sweep, node, &sweep->openings[closer.opening], choices.items[c], &links_ms)))
            continue;
        sweep->opened[c] = sweep->group;
        push(labels, (Open){sweep->opening_count});
        APPEND(sweep->openings, sweep->opening_count,
               (Opening){.node = node,
                         .after = closer.opening,
                         .replicas = choices.items[c],
                         .slots_after = closer.slots,
                         .stages_after = closer.stages,
                         .seen = -1,
                         .links_ms = links_ms});
    }
}

static int compare_closers(const void *a, const void *b)
{
    const Closer *left = a, *right = b;
    if (left->stages != right->stages)
        return left->stages - right->stages;
    return left->slots != right->slots ? left->slots - right->slots
                                       : left->opening - right->opening;
}

/* The stages that can start at this node and leave enough for the rest: fewest GPUs first. */
static int list_closers(Sweep *sweep, int node, const OpenList *labels, int first)
{
    const Problem *problem = sweep->problem;
    int count = 0, slots = sweep->packing->slots;
    bool only_best = problem->uniform && !problem->ranks && sweep->packing->mode == PACK_FEWEST;
    if (sweep->closer_capacity < labels->count - first) {
        sweep->closer_capacity = 2 * (labels->count - first);
        sweep->closers = alloc_resize(sweep->closers, sweep->closer_capacity, sizeof(Closer));
    }
    for (int i = first; i < labels->count; i++) {
        const Opening *opening = &sweep->openings[labels->items[i].opening];
        Closer closer = {labels->items[i].opening, opening->slots_after + opening->replicas,
                         problem->ranks ? opening->stages_after + 1 : 0};
        if (only_best && count && compare_closers(&closer, sweep->closers) > 0)
            continue;
        int stages_left = problem->ranks - closer.stages;
        double links_ms;
        bool goes_on =
            node ? closer.slots < slots && can_finish(sweep, node, 0, closer.slots) &&
                       (!problem->ranks || (stages_left > 0 && stages_left <= slots - closer.slots))
                 : !stages_left && (opening->slots_after || !problem->request->needs_pipeline) &&
                       (sweep->packing->mode == PACK_FEWEST || closer.slots == slots);
        if (goes_on && node && problem->uniform)
            goes_on = can_join(sweep, node, opening, opening->replicas, &links_ms);
        if (goes_on && can_close(sweep, node, &labels->items[i])) {
            count = only_best ? 1 : count + 1;
            sweep->closers[count - 1] = closer;
        }
    }
    if (count > 1)
        qsort(sweep->closers, count, sizeof(Closer), compare_closers);
    return count;
}

/* Returns the work done. */
static long cut_here(Sweep *sweep, int node, OpenList *labels, int first)
{
    const Node *own = &sweep->lattice->nodes[node];
    bool full = sweep->packing->mode == PACK_FULL;
    int count = own->can_cut ? list_closers(sweep, node, labels, first) : 0;
    int most = full ? count : sweep->problem->uniform ? 1 : GUESSED_CLOSERS;
    long work = count;
    if (own->must_cut)
        labels->count = first;
    for (int i = 0, in_group = 0; i < count; i++, in_group++) {
        const Closer *closer = &sweep->closers[i];
        if (!i || closer[-1].stages != closer->stages ||
            (full && closer[-1].slots != closer->slots)) {
            sweep->group++;
            in_group = 0;
        }
        if (in_group < most) {
            open_stages(sweep, node, *closer, labels);
            work += sweep->packing->choices.count / 2;
        }
    }
    return work;
}

static int next_waist(const Lattice *lattice, int node)
{
    const Node *nodes = lattice->nodes;
    do
        node--;
    while (node > 0 && (nodes[node - 1].level == nodes[node].level ||
                        nodes[node + 1].level == nodes[node].level));
    return node;
}

/* Every chain of nodes leads through a waist. A stage that must reach the next one goes straight
 * there, and not through all the nodes between. Returns the work done. */
static long send_ahead(Sweep *sweep, OpenList *labels, int first)
{
    int kept = first, count = labels->count;
    for (int i = first; i < count; i++) {
        Open label = labels->items[i];
        const Opening *opening = &sweep->openings[label.opening];
        if (can_finish(sweep, sweep->waist, 0, opening->slots_after + opening->replicas))
            labels->items[kept++] = label;
        else if (weigh(sweep, sweep->waist, NULL, &label))
            insert(sweep->waist, &sweep->ahead, label);
    }
    labels->count = kept;
    return count - kept;
}

/* Settles which labels of a node are carried on. Returns the work done. */
static long leave_node(Sweep *sweep, int node, OpenList *labels, int first_opening)
{
    int first = sweep->first_label[node];
    if (node == sweep->waist)
        sweep->waist = next_waist(sweep->lattice, node);
    else
        while (first < labels->count && labels->items[first].opening < first_opening)
            first++;
    long work = sweep->waist < node - 1 ? send_ahead(sweep, labels, first) : 0;
    sweep->end_label[node] = labels->count;
    return work;
}

static Score offer_found(Sweep *sweep, int opening)
{
    int *ends = NULL, *replicas = NULL, count = 0, also = 0;
    for (; opening >= 0; opening = sweep->openings[opening].after) {
        APPEND(ends, count, sweep->openings[opening].node);
        APPEND(replicas, also, sweep->openings[opening].replicas);
    }
    Score score = lattice_offer(sweep->lattice, sweep->problem, ends, replicas, count);
    free(ends);
    free(replicas);
    return score;
}

static PackResult run(Sweep *sweep, Score *score)
{
    const Lattice *lattice = sweep->lattice;
    int whole = lattice->node_count - 1, level = lattice->nodes[whole].level;
    if (sweep->packing->slots < 1 || !can_finish(sweep, whole, 0, 0))
        return PACK_NONE;
    sweep->group = 1;
    open_stages(sweep, whole, (Closer){-1}, &sweep->levels[level % 2]);
    sweep->waist = whole;
    leave_node(sweep, whole, &sweep->levels[level % 2], 0);
    for (int node = whole - 1;; node--) {
        bool carries_none = lattice->nodes[node].level != level && !sweep->levels[level % 2].count;
        if (carries_none && !sweep->ahead.count)
            return PACK_NONE;
        if (carries_none) /* the nodes that are passed over have no labels */
            node = sweep->waist;
        OpenList *labels = &sweep->levels[lattice->nodes[node].level % 2];
        if (lattice->nodes[node].level != level) {
            level = lattice->nodes[node].level;
            labels->count = 0;
        }
        int first = sweep->first_label[node] = labels->count;
        long work = gather(sweep, node, labels, &sweep->levels[(level + 1) % 2]);
        if (work < 0)
            return PACK_GAVE_UP;
        if (node == 0 && !list_closers(sweep, node, labels, first))
            return PACK_NONE;
        if (node == 0) {
            *score = offer_found(sweep, sweep->closers[0].opening);
            return PACK_FOUND;
        }
        int first_opening = sweep->opening_count;
        if (labels->count > first)
            work += cut_here(sweep, node, labels, first);
        work += leave_node(sweep, node, labels, first_opening);
        if (problem_spend(sweep->problem, LABEL_WORK * work) ||
            sweep->opening_count > MOST_OPENINGS)
            return PACK_GAVE_UP;
    }
}

PackResult pack(Problem *problem, const Packing *packing, Score *score)
{
    int nodes = packing->lattice->node_count;
    bool one_place = problem->uniform && problem->setup.hardware.rank_count == 1;
    unsigned placements =
        one_place && packing->slots < FEW_PLACEMENTS ? FEW_PLACEMENTS : PLACEMENTS_KEPT;
    Sweep sweep = {.problem = problem,
                   .setup = &problem->setup,
                   .packing = packing,
                   .lattice = packing->lattice,
                   .openings = NEW(Opening, 1),
                   .levels = {{NEW(Open, 1), 0, 1}, {NEW(Open, 1), 0, 1}},
                   .ahead = {NEW(Open, 1), 0, 1},
                   .closers = NEW(Closer, 1),
                   .first_label = NEW(int, nodes),
                   .end_label = NEW(int, nodes),
                   .placements = NEW(Placement, placements),
                   .placement_mask = placements - 1,
                   .rounding_ms = 1e-12 * load_ms(&packing->lattice->nodes[nodes - 1].load),
                   .opened = NEW(int, packing->choices.count + 1)};
    PackResult result = run(&sweep, score);
    void *owned[] = {sweep.openings,    sweep.levels[0].items, sweep.levels[1].items,
                     sweep.first_label, sweep.end_label,       sweep.placements,
                     sweep.closers,     sweep.opened,          sweep.ahead.items};
    for (int i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    return result;
}
