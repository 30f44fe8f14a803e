/* The orders are those of torch.distributed.pipelining. For a number of micro-batches that it
 * refuses, the order is that of a larger number with the surplus left out, which cannot deadlock.
 */
#include "predict/schedule.h"

#include "base/alloc.h"

/* The chunks of a V: on the way down the ranks, and back up. */
enum { DOWN, UP };

/* Writes one rank's order. A stage takes its micro-batches in turn, so none is ever named. */
typedef struct {
    Shape shape;
    int rank;
    Actions *actions;
    struct {
        int stage;
        int forward, backward; /* the next micro-batch of each */
    } * chunks;
    int weights_end; /* the actions before this one owe no weight gradient */
} Writer;

/* A forward, and a backward in up to two parts. */
enum { MOST_PASSES = 3 };

static Writer writer_start(Shape shape, int rank, bool v_shaped, Actions *actions)
{
    Writer writer = {.shape = shape, .rank = rank, .actions = actions};
    writer.chunks = alloc_zeroed(shape.chunks, sizeof *writer.chunks);
    for (int chunk = 0; chunk < shape.chunks; chunk++)
        writer.chunks[chunk].stage =
            schedule_stage_of(&(Schedule){.v_shaped = v_shaped}, shape.ranks, rank, chunk);
    size_t most = (size_t)MOST_PASSES * shape.chunks * shape.microbatches;
    *actions = (Actions){.items = alloc_resize(actions->items, most, sizeof(Action))};
    return writer;
}

static inline void put(Writer *writer, ActionKind kind, int stage, int microbatch)
{
    writer->actions->items[writer->actions->count++] =
        (Action){.stage = stage, .microbatch = microbatch, .kind = kind, .fused = false};
}

/* False if the chunk has no micro-batch left for it. */
static inline bool add(Writer *writer, ActionKind kind, int chunk)
{
    int *next =
        kind == ACTION_FORWARD ? &writer->chunks[chunk].forward : &writer->chunks[chunk].backward;
    if (*next == writer->shape.microbatches)
        return false;
    put(writer, kind, writer->chunks[chunk].stage, (*next)++);
    return true;
}

/* The weight gradient that has been owed for longest. False if none is. */
static bool add_owed_weight(Writer *writer)
{
    while (writer->weights_end < writer->actions->count) {
        Action action = writer->actions->items[writer->weights_end++];
        if (action.kind == ACTION_INPUT_GRADIENT) {
            put(writer, ACTION_WEIGHT_GRADIENT, action.stage, action.microbatch);
            return true;
        }
    }
    return false;
}

/* `warmup` forwards, then a backward before each further one. */
static void alternate(Shape shape, int rank, int warmup, Actions *actions)
{
    Writer writer = writer_start(shape, rank, false, actions);
    for (int i = 0; i < warmup; i++)
        add(&writer, ACTION_FORWARD, 0);
    while (add(&writer, ACTION_BACKWARD, 0))
        add(&writer, ACTION_FORWARD, 0);
    free(writer.chunks);
}

static int warmup_gpipe(Shape shape, int rank, int chunk)
{
    return shape.microbatches;
}

static void order_gpipe(Shape shape, int rank, Actions *actions)
{
    alternate(shape, rank, warmup_gpipe(shape, rank, 0), actions);
}

static int warmup_1f1b(Shape shape, int rank, int chunk)
{
    return MIN(shape.microbatches, shape.ranks - rank);
}

static void order_1f1b(Shape shape, int rank, Actions *actions)
{
    alternate(shape, rank, warmup_1f1b(shape, rank, 0), actions);
}

static int warmup_serve(Shape shape, int rank, int chunk)
{
    return 1;
}

static void order_serve(Shape shape, int rank, Actions *actions)
{
    Writer writer = writer_start(shape, rank, false, actions);
    while (add(&writer, ACTION_FORWARD, 0))
        continue;
    free(writer.chunks);
}

/* Micro-batches pass through a rank's chunks in rounds, each of at least one per rank. Every round
 * has `size` slots in each chunk; the last slot is empty in all but the first `full` rounds. */
typedef struct {
    int count, size, full;
} Rounds;

static Rounds rounds_of(Shape shape)
{
    int count = MAX(1, shape.microbatches / shape.ranks);
    int size = (shape.microbatches + count - 1) / count;
    return (Rounds){count, size, shape.microbatches - count * (size - 1)};
}

typedef struct {
    int round, chunk, place;
} ChunkSlot;

/* And moves on to the next. A backward takes the chunks from the last to the first. */
static inline bool add_slot(Writer *writer, Rounds rounds, ActionKind kind, ChunkSlot *slot)
{
    int chunks = writer->shape.chunks;
    bool empty = slot->place == rounds.size - 1 && slot->round >= rounds.full;
    bool added = !empty &&
                 add(writer, kind, kind == ACTION_FORWARD ? slot->chunk : chunks - 1 - slot->chunk);
    if (++slot->place == rounds.size)
        *slot = slot->chunk + 1 < chunks
                    ? (ChunkSlot){.round = slot->round, .chunk = slot->chunk + 1}
                    : (ChunkSlot){.round = slot->round + 1};
    return added;
}

/* The forward slots before the one that is followed by the first backward. */
static int warmup_slots(Shape shape, Rounds rounds, int rank, bool zero_bubble)
{
    return (shape.chunks - 1) * rounds.size + (zero_bubble ? 1 : 2) * (shape.ranks - 1 - rank);
}

static int held_after_warmup(Shape shape, int rank, int chunk, bool zero_bubble)
{
    Rounds rounds = rounds_of(shape);
    int slots = warmup_slots(shape, rounds, rank, zero_bubble) + 1, held = 0;
    slots -= chunk * rounds.size;
    for (int round = 0; round < rounds.count && slots > 0; round++) {
        held += MIN(slots, rounds.size - (round >= rounds.full));
        slots -= shape.chunks * rounds.size;
    }
    return held;
}

static int warmup_interleaved(Shape shape, int rank, int chunk)
{
    return held_after_warmup(shape, rank, chunk, false);
}

static int warmup_interleaved_zb(Shape shape, int rank, int chunk)
{
    return held_after_warmup(shape, rank, chunk, true);
}

static void interleave(Shape shape, int rank, bool zero_bubble, Actions *actions)
{
    Writer writer = writer_start(shape, rank, false, actions);
    Rounds rounds = rounds_of(shape);
    ChunkSlot forward = {0}, backward = {0};
    int slots = rounds.count * rounds.size * shape.chunks, backwards = 0;
    int warmup = warmup_slots(shape, rounds, rank, zero_bubble);
    ActionKind kind = zero_bubble ? ACTION_INPUT_GRADIENT : ACTION_BACKWARD;
    for (int turn = 0; turn < slots + warmup; turn++) {
        if (turn < slots)
            add_slot(&writer, rounds, ACTION_FORWARD, &forward);
        if (turn >= warmup && add_slot(&writer, rounds, kind, &backward) && zero_bubble &&
            backwards++ >= rank)
            add_owed_weight(&writer);
    }
    while (zero_bubble && add_owed_weight(&writer))
        continue;
    free(writer.chunks);
}

static void order_interleaved(Shape shape, int rank, Actions *actions)
{
    interleave(shape, rank, false, actions);
}

static void order_interleaved_zb(Shape shape, int rank, Actions *actions)
{
    interleave(shape, rank, true, actions);
}

static int warmup_zbv(Shape shape, int rank, int chunk)
{
    return MIN(shape.microbatches, chunk == DOWN ? 2 * shape.ranks - 1 - rank : rank + 1);
}

static void add_both_gradients(Writer *writer, int chunk)
{
    if (add(writer, ACTION_INPUT_GRADIENT, chunk))
        add_owed_weight(writer);
}

static void drain_zbv(Writer *writer)
{
    int ranks = writer->shape.ranks, rank = writer->rank;
    int owed_down = writer->chunks[DOWN].backward, owed_up = writer->chunks[UP].backward;
    for (int i = 0; i < ranks; i++) {
        add(writer, ACTION_INPUT_GRADIENT, DOWN);
        if (i < rank)
            add(writer, ACTION_INPUT_GRADIENT, UP);
        else if (owed_down < writer->shape.microbatches)
            put(writer, ACTION_WEIGHT_GRADIENT, rank, owed_down++);
    }
    while (owed_up < writer->shape.microbatches)
        put(writer, ACTION_WEIGHT_GRADIENT, 2 * ranks - 1 - rank, owed_up++);
    while (owed_down < writer->shape.microbatches)
        put(writer, ACTION_WEIGHT_GRADIENT, rank, owed_down++);
}

static void order_zbv(Shape shape, int rank, Actions *actions)
{
    Writer writer = writer_start(shape, rank, true, actions);
    int ranks = shape.ranks;
    for (int i = 0; i < 2 * (ranks - rank) - 1; i++)
        add(&writer, ACTION_FORWARD, DOWN);
    for (int i = 0; i < MAX(2 * ranks - 1, shape.microbatches); i++) {
        if (i >= ranks) {
            add(&writer, ACTION_FORWARD, DOWN);
            add_both_gradients(&writer, DOWN);
        }
        add(&writer, ACTION_FORWARD, UP);
        if (i < rank)
            add(&writer, ACTION_FORWARD, DOWN);
        else
            add_both_gradients(&writer, UP);
    }
    drain_zbv(&writer);
    free(writer.chunks);
}

/* A forward of this chunk, and a backward of the other. */
static void add_pair(Writer *writer, int chunk, bool fused)
{
    bool forward = add(writer, ACTION_FORWARD, chunk);
    if (add(writer, ACTION_BACKWARD, !chunk) && forward)
        writer->actions->items[writer->actions->count - 2].fused = fused;
}

static void drain_dualpipev(Writer *writer)
{
    int rank = writer->rank;
    for (int i = 0; i < 2 * (rank + 1); i++)
        add(writer, i > rank ? ACTION_INPUT_GRADIENT : ACTION_BACKWARD, i % 2 ? DOWN : UP);
    for (int i = rank + 1; i < writer->shape.ranks; i++) {
        add_owed_weight(writer);
        add(writer, ACTION_INPUT_GRADIENT, DOWN);
    }
    while (add_owed_weight(writer))
        continue;
}

/* The last rank begins with a pair, and so with one more forward. */
static int warmup_dualpipev(Shape shape, int rank, int chunk)
{
    int more = rank + 1 == shape.ranks && chunk == DOWN;
    return MIN(shape.microbatches, warmup_zbv(shape, rank, chunk) + more);
}

static void order_dualpipev(Shape shape, int rank, Actions *actions)
{
    Writer writer = writer_start(shape, rank, true, actions);
    int below = shape.ranks - 1 - rank;
    for (int i = -2 * below; i <= rank; i++) {
        add(&writer, ACTION_FORWARD, DOWN);
        if (i >= 0)
            add(&writer, ACTION_FORWARD, UP);
    }
    for (int i = 0; i < below; i++) {
        add_both_gradients(&writer, UP);
        add(&writer, ACTION_FORWARD, UP);
    }
    for (int i = 0; i <= MAX(0, shape.microbatches - 2 * shape.ranks) + rank; i++) {
        add_pair(&writer, DOWN, i > 0 || below > 0);
        add_pair(&writer, UP, true);
    }
    for (int i = 0; i < below; i++) {
        add(&writer, ACTION_BACKWARD, UP);
        add_pair(&writer, UP, true);
    }
    drain_dualpipev(&writer);
    free(writer.chunks);
}

const Schedule schedule_table[SCHEDULE_COUNT] = {
    [SCHEDULE_PIPEDREAM] = {.usual_chunks = 1, .fixed_chunks = true},
    [SCHEDULE_2BW] = {.usual_chunks = 1, .fixed_chunks = true},
    [SCHEDULE_GPIPE] = {order_gpipe, warmup_gpipe, .usual_chunks = 1, .fixed_chunks = true},
    [SCHEDULE_1F1B] = {order_1f1b, warmup_1f1b, .usual_chunks = 1, .fixed_chunks = true},
    [SCHEDULE_INTERLEAVED] = {order_interleaved, warmup_interleaved, .usual_chunks = 2},
    [SCHEDULE_INTERLEAVED_ZB] = {order_interleaved_zb, warmup_interleaved_zb, .usual_chunks = 2,
                                 .defers_weights = true},
    [SCHEDULE_ZBV] = {order_zbv, warmup_zbv, .usual_chunks = 2, .fixed_chunks = true,
                      .v_shaped = true, .defers_weights = true},
    [SCHEDULE_DUALPIPEV] = {order_dualpipev, warmup_dualpipev, .usual_chunks = 2,
                            .fixed_chunks = true, .v_shaped = true, .defers_weights = true},
    [SCHEDULE_SERVE] = {order_serve, warmup_serve, .usual_chunks = 1, .fixed_chunks = true,
                        .forward_only = true},
};

int schedule_rank_of(const Schedule *schedule, int ranks, int stage)
{
    bool going_up = schedule->v_shaped && stage / ranks % 2;
    return going_up ? ranks - 1 - stage % ranks : stage % ranks;
}

int schedule_stage_of(const Schedule *schedule, int ranks, int rank, int chunk)
{
    return chunk * ranks + schedule_rank_of(schedule, ranks, chunk * ranks + rank);
}
