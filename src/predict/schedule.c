#include "predict/schedule.h"

#include "base/alloc.h"

static void add(Actions *actions, ActionKind kind, int stage, int microbatch)
{
    APPEND(actions->items, actions->count, (Action){stage, microbatch, kind, false});
}

/* `warmup` forwards, then a backward before each further one. */
static void alternate(Shape shape, int rank, int warmup, Actions *actions)
{
    int forwards = 0;
    for (int m = 0; m < shape.microbatches; m++) {
        while (forwards < MIN(m + warmup, shape.microbatches))
            add(actions, ACTION_FORWARD, rank, forwards++);
        add(actions, ACTION_BACKWARD, rank, m);
    }
}

static void order_gpipe(Shape shape, int rank, Actions *actions)
{
    alternate(shape, rank, shape.microbatches, actions);
}

static void order_1f1b(Shape shape, int rank, Actions *actions)
{
    alternate(shape, rank, shape.ranks - rank, actions);
}

const Schedule schedule_table[SCHEDULE_COUNT] = {
    [SCHEDULE_PIPEDREAM] = {NULL, 1, .fixed_chunks = true},
    [SCHEDULE_2BW] = {NULL, 1, .fixed_chunks = true},
    [SCHEDULE_GPIPE] = {order_gpipe, 1, .fixed_chunks = true},
    [SCHEDULE_1F1B] = {order_1f1b, 1, .fixed_chunks = true},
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
