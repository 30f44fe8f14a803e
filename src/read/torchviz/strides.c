#include "read/torchviz/strides.h"

#include "base/alloc.h"
#include "read/torchviz/propagation.h"

#include <math.h>

enum { LONGEST_BRANCH = 400, IMAGE_CHANNELS = 4, ROOT = -1 };

typedef enum { NO_IMAGE, IMAGE, POOLED } Content;

/* The trunk of an operation is the chain of those through which every path to it passes. */
typedef struct {
    Content content;
    int before; /* the previous operation of its trunk */
    int level;  /* the number of halvings so far */
    bool is_join, after_residual;
} Place;

typedef struct {
    Graph *graph;
    Place *places;
} Guess;

/* The part of a trunk between a fork and a join. */
typedef struct {
    int convolutions;
    GradNode *to_stride;  /* its first wide convolution, else its first */
    GradNode *inner_pool; /* one that a convolution follows */
    bool rescales;
} StrideBranch;

static double kernel_side(const GradNode *op)
{
    return op->kernel.known ? shape_dim(&op->kernel, -1) : 0;
}

static bool is_pool(const GradNode *op)
{
    return op->kind == KIND_POOL || op->kind == KIND_AVERAGE_POOL;
}

static bool is_depthwise(const GradNode *op)
{
    return op->kernel.rank >= 3 && op->kernel.dims[1] == 1;
}

/* The next operation that does more than change each element. */
static const GradNode *next_of_note(const Graph *graph, const GradNode *op)
{
    for (int step = 0; op->uses && step < 8; step++) {
        op = &graph->ops[op->first_user];
        if (op->kind != KIND_SAME && op->kind != KIND_CHANNEL_NORM &&
            (op->operand_count > 1 || (op->kind != KIND_ADD && op->kind != KIND_BROADCAST)))
            break;
    }
    return op;
}

static int usual_stride(const Graph *graph, const GradNode *op, bool is_first)
{
    double side = kernel_side(op);
    const GradNode *next = next_of_note(graph, op);
    if (!op->kernel.known)
        return is_first && is_pool(next) ? 2 : 1;
    if (op->transposed)
        return side > 1 ? 2 : 1;
    bool makes_patches = next->kind == KIND_RESHAPE || next->kind == KIND_TRANSPOSE;
    if (side >= 2 && side <= 64 && fmod(side, 2) == 0 && op->kernel.rank > 3)
        return is_first && (makes_patches || side > 8) ? (int)side : side == 8 ? 4 : 2;
    if (!is_first || shape_dim(&op->kernel, 1) > IMAGE_CHANNELS || op->kernel.rank < 4)
        return 1;
    return side == 11 ? 4 : side == 7 ? 2 : 1;
}

static int image_operand(const Guess *guess, const GradNode *op, int operand)
{
    int index = op->operands[operand].op;
    return index >= 0 && guess->places[index].content == IMAGE ? index : ROOT;
}

/* Where two trunks meet. Each operation comes after those of its trunk. */
static int fork_of(const Guess *guess, int a, int b)
{
    for (int step = 0; a != b && step < LONGEST_BRANCH; step++) {
        int *later = a > b ? &a : &b;
        *later = guess->places[*later].before;
    }
    return a == b ? a : ROOT;
}

static StrideBranch branch_of(const Guess *guess, int tip, int fork)
{
    StrideBranch branch = {0};
    for (int step = 0; tip > fork && step < LONGEST_BRANCH; step++) {
        GradNode *op = &guess->graph->ops[tip];
        if (is_pool(op) && branch.convolutions)
            branch.inner_pool = op;
        branch.rescales |= op->kind == KIND_UPSAMPLE || op->transposed;
        if (op->kind == KIND_CONVOLUTION && !op->transposed) {
            branch.convolutions++;
            if (op->stride == 1 &&
                (!branch.to_stride || kernel_side(op) > 1 || kernel_side(branch.to_stride) <= 1))
                branch.to_stride = op;
        }
        tip = guess->places[tip].before;
    }
    return branch;
}

/* Strides each branch of a join that is above `level`. */
static void bring_to_level(const Guess *guess, int join, int level)
{
    const GradNode *op = &guess->graph->ops[join];
    for (int o = 0; o < op->operand_count; o++) {
        int tip = image_operand(guess, op, o);
        if (tip == ROOT || guess->places[tip].level >= level)
            continue;
        StrideBranch branch = branch_of(guess, tip, guess->places[join].before);
        if (branch.to_stride)
            branch.to_stride->stride = 2;
    }
    guess->places[join].level = level;
}

/* A residual block whose shortcut is one widening convolution begins a new stage of the network,
 * unless it is the first. */
static bool begins_stage(const Guess *guess, const GradNode *op, int fork)
{
    if (op->kind != KIND_ADD || op->operand_count != 2 || fork == ROOT ||
        !guess->places[fork].after_residual)
        return false;
    StrideBranch a = branch_of(guess, op->operands[0].op, fork);
    StrideBranch b = branch_of(guess, op->operands[1].op, fork);
    const GradNode *shortcut = a.convolutions == 1 ? a.to_stride : b.to_stride;
    return MIN(a.convolutions, b.convolutions) == 1 && MAX(a.convolutions, b.convolutions) > 1 &&
           shortcut && kernel_side(shortcut) <= 1 &&
           (!shortcut->kernel.known || shortcut->kernel.dims[0] > shape_dim(&shortcut->kernel, 1));
}

static void settle_join(const Guess *guess, int join)
{
    const GradNode *op = &guess->graph->ops[join];
    Place *place = &guess->places[join];
    int lowest = place->level, highest = place->level;
    for (int o = 0; o < op->operand_count; o++) {
        int tip = image_operand(guess, op, o);
        if (tip == ROOT)
            continue;
        /* An Inception module pools at stride 1 beside its convolutions. */
        StrideBranch branch = branch_of(guess, tip, place->before);
        if (op->kind == KIND_CONCATENATE && branch.inner_pool && !branch.rescales &&
            branch.inner_pool->stride > 1 && branch.convolutions == 1) {
            branch.inner_pool->stride = 1;
            guess->places[tip].level--;
        }
        lowest = o ? MIN(lowest, guess->places[tip].level) : guess->places[tip].level;
        highest = o ? MAX(highest, guess->places[tip].level) : guess->places[tip].level;
    }
    bring_to_level(guess, join,
                   highest + (lowest == highest && begins_stage(guess, op, place->before)));
    place->after_residual = op->kind == KIND_ADD;
}

/* The place of an operation as far as its operands decide it. */
static Place inherit(const Guess *guess, const GradNode *op)
{
    Place place = {.before = ROOT};
    for (int o = 0; o < op->operand_count; o++) {
        int from = op->operands[o].op;
        if (from < 0 || guess->places[from].content == NO_IMAGE)
            continue;
        if (place.content == IMAGE && guess->places[from].content == IMAGE) {
            place.before = fork_of(guess, place.before, from);
            place.is_join = true;
        } else if (place.content != IMAGE) {
            place = guess->places[from];
            place.before = from;
            place.is_join = false;
        }
    }
    return place;
}

/* Returns whether the operation turns an image into something else. */
static bool place_op(const Guess *guess, int index)
{
    GradNode *op = &guess->graph->ops[index];
    Place *place = &guess->places[index];
    *place = inherit(guess, op);
    bool was_image = place->content == IMAGE;
    op->stride = is_pool(op) ? 2 : 1;
    if (op->kind == KIND_CONVOLUTION && place->content != POOLED) {
        op->stride = usual_stride(guess->graph, op, !was_image);
        place->content = IMAGE;
    }
    if (is_pool(op) && place->content == NO_IMAGE)
        place->content = IMAGE;
    if (op_joins_flattened(guess->graph, op) || op->kind == KIND_STACK || op->kind == KIND_SCATTER)
        *place = (Place){.before = place->before};
    if (place->is_join)
        settle_join(guess, index);
    else if (op->kind == KIND_CONVOLUTION || is_pool(op))
        place->after_residual = false;
    place->level += (int)lround(log2(op->stride)) * (op->transposed ? -1 : 1);
    place->level -= op->kind == KIND_UPSAMPLE || op->kind == KIND_PIXEL_SHUFFLE;
    if (was_image && (op->kind == KIND_REDUCE || op->kind == KIND_ADAPTIVE_POOL))
        place->content = POOLED;
    else if (op_is_product(op) || op->kind == KIND_DENSE || op->kind == KIND_REGIONS ||
             (op->kind == KIND_RESHAPE && op->wanted_features))
        place->content = NO_IMAGE;
    return was_image && place->content != IMAGE;
}

static bool can_stride_join(const Guess *guess, int join)
{
    const GradNode *op = &guess->graph->ops[join];
    for (int o = 0; o < op->operand_count; o++) {
        int tip = image_operand(guess, op, o), fork = guess->places[join].before;
        if (tip == ROOT || fork == ROOT || guess->places[fork].level != guess->places[join].level ||
            !branch_of(guess, tip, fork).to_stride)
            return false;
    }
    return true;
}

typedef enum { NEVER, UNLIKELY, LIKELY } Chance;

/* What lies between a step of the trunk and the head. */
typedef struct {
    int pools; /* on the whole trunk */
    bool pooled, branched;
    const GradNode *convolution; /* the next, or NULL */
} Later;

/* A network that pools does not also stride, but for its stem. */
static bool relies_on_pools(const Later *later)
{
    return later->pooled || later->pools > 1;
}

static Chance convolution_chance(const Guess *guess, int index, const Later *later)
{
    const GradNode *op = &guess->graph->ops[index];
    if (op->stride > 1 || op->transposed || kernel_side(op) <= 1)
        return NEVER;
    double channels = op->kernel.dims[0];
    if (op->kernel.rank < 4)
        return UNLIKELY;
    if (guess->places[index].before == ROOT)
        return later->branched || !later->pooled ? LIKELY : UNLIKELY;
    if (relies_on_pools(later))
        return UNLIKELY;
    if (!is_depthwise(op))
        return channels > shape_dim(&op->kernel, 1) ? LIKELY : UNLIKELY;
    /* The separable block just after the stem changes the width or the size; later ones, both. */
    bool after_stem = branch_of(guess, index, ROOT).convolutions == 2;
    bool keeps_width = later->convolution && shape_dim(&later->convolution->kernel, 0) == channels;
    return after_stem == keeps_width ? LIKELY : UNLIKELY;
}

/* By operation, up to `head`. The caller frees it. */
static Chance *trunk_chances(const Guess *guess, int head)
{
    Chance *chances = NEW(Chance, head + 1);
    Later later = {0};
    for (int i = head; i != ROOT; i = guess->places[i].before)
        later.pools += is_pool(&guess->graph->ops[i]);
    for (int i = head; i != ROOT; i = guess->places[i].before) {
        const GradNode *op = &guess->graph->ops[i];
        if (guess->places[i].is_join) {
            chances[i] = !relies_on_pools(&later) && can_stride_join(guess, i) ? LIKELY : NEVER;
        } else if (op->kind == KIND_CONVOLUTION) {
            chances[i] = convolution_chance(guess, i, &later);
            later.convolution = op;
        }
        later.pooled |= is_pool(op);
        later.branched |= guess->places[i].is_join;
    }
    return chances;
}

/* Strides `count` more steps of the trunk of `head`: the likeliest, and of those the earliest. */
static void stride_trunk(const Guess *guess, int head, int count, Chance least)
{
    Chance *chances = trunk_chances(guess, head);
    for (Chance chance = LIKELY; chance >= least; chance--)
        for (int i = 0; i <= head && count > 0; i++) {
            if (chances[i] != chance)
                continue;
            if (guess->places[i].is_join)
                bring_to_level(guess, i, guess->places[i].level + 1);
            else
                guess->graph->ops[i].stride = 2;
            count--;
        }
    free(chances);
}

/* Whether the image ends in a global pool, for a classifier. */
static bool classifies(const Guess *guess, int head)
{
    const GradNode *ops = guess->graph->ops, *op = &ops[head];
    return guess->places[head].content == POOLED && !op->wanted_channels &&
           (op->wanted_features || (op->uses && op_rearranges(&ops[op->first_user])));
}

/* Without a classifier, this is where a backbone of separable convolutions ends; or ROOT. */
static int widest_depthwise(const Guess *guess)
{
    const GradNode *ops = guess->graph->ops;
    int widest = ROOT;
    for (int i = 0; i < guess->graph->op_count; i++)
        if (ops[i].kind == KIND_CONVOLUTION && is_depthwise(&ops[i]) &&
            guess->places[i].before != ROOT &&
            (widest == ROOT || ops[i].kernel.dims[0] > ops[widest].kernel.dims[0]))
            widest = i;
    return widest;
}

void strides_guess(Graph *graph, int halvings, double side)
{
    Guess guess = {graph, NEW(Place, graph->op_count)};
    int head = ROOT;
    for (int i = 0; i < graph->op_count; i++)
        if (place_op(&guess, i))
            head = i;
    if (!halvings && (head == ROOT || !classifies(&guess, head)))
        head = widest_depthwise(&guess);
    /* Backbones end near 7 x 7, after five halvings at most. */
    int wanted = halvings ? halvings : (int)fmin(5, floor(log2(fmax(side, 7) / 7)));
    if (head != ROOT)
        stride_trunk(&guess, head, wanted - guess.places[head].level, halvings ? UNLIKELY : LIKELY);
    free(guess.places);
}
