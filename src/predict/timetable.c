#include "predict/timetable.h"

#include "base/alloc.h"

/* The index of the message that an action waits for or sends, or -1. Messages are numbered by
 * direction, the boundary that they cross, and micro-batch. */
static long message(Shape shape, Action action, bool sent)
{
    int boundaries = shape.ranks * shape.chunks - 1;
    bool forward = action.kind == ACTION_FORWARD;
    int boundary = action.stage - (forward != sent);
    if (action.kind == ACTION_WEIGHT_GRADIENT || boundary < 0 || boundary >= boundaries)
        return -1;
    return (2L * boundary + forward) * shape.microbatches + action.microbatch;
}

static long message_count(Shape shape)
{
    return 2L * shape.ranks * shape.chunks * shape.microbatches;
}

/* Takes each rank's actions as far as their inputs allow, waking a rank when it is sent something.
 */
static bool merge_orders(Timetable *timetable, const Actions *orders)
{
    Shape shape = timetable->shape;
    bool *sent = NEW(bool, message_count(shape)), *awake = NEW(bool, shape.ranks);
    int *next = NEW(int, shape.ranks), *stack = NEW(int, shape.ranks), depth = 0, total = 0;
    for (int rank = shape.ranks - 1; rank >= 0; rank--) {
        stack[depth++] = rank;
        awake[rank] = true;
        total += orders[rank].count;
    }
    timetable->actions.items = NEW(Action, total);
    while (depth) {
        int rank = stack[--depth];
        for (; next[rank] < orders[rank].count; next[rank]++) {
            Action action = orders[rank].items[next[rank]];
            long in = message(shape, action, false), out = message(shape, action, true);
            if (in >= 0 && !sent[in])
                break;
            timetable->actions.items[timetable->actions.count++] = action;
            if (out < 0)
                continue;
            sent[out] = true;
            int peer = timetable->rank_of[action.stage + (action.kind == ACTION_FORWARD ? 1 : -1)];
            if (!awake[peer])
                stack[depth++] = peer;
            awake[peer] = true;
        }
        awake[rank] = false;
    }
    free(sent);
    free(awake);
    free(next);
    free(stack);
    return timetable->actions.count == total;
}

/* A mailbox is free again once its message is taken, so that few are needed and they stay cached.
 */
static void assign_mailboxes(Timetable *timetable)
{
    Shape shape = timetable->shape;
    int *box_of = NEW(int, message_count(shape)), *spare = NEW(int, message_count(shape)),
        spare_count = 0;
    timetable->mail = NEW(Mail, timetable->actions.count);
    timetable->mailboxes = 1;
    for (int i = 0; i < timetable->actions.count; i++) {
        Action action = timetable->actions.items[i];
        long in = message(shape, action, false), out = message(shape, action, true);
        Mail *mail = &timetable->mail[i];
        if (in >= 0)
            spare[spare_count++] = mail->in = box_of[in];
        if (out >= 0)
            mail->out = box_of[out] = spare_count ? spare[--spare_count] : timetable->mailboxes++;
    }
    free(box_of);
    free(spare);
}

static int most_held(const Schedule *schedule, const Actions *order, int stage)
{
    int now = 0, most = 1;
    for (int i = 0; i < order->count; i++) {
        now += order->items[i].stage == stage ? action_holds(schedule, order->items[i]) : 0;
        most = MAX(most, now);
    }
    return most;
}

static void note_held(Timetable *timetable, int rank, const Actions *order)
{
    for (int chunk = 0; chunk < timetable->shape.chunks; chunk++) {
        int stage = schedule_stage_of(timetable->schedule, timetable->shape.ranks, rank, chunk);
        timetable->held[stage] = most_held(timetable->schedule, order, stage);
    }
}

/* For a step that is too large to list. Stages hold what they do in one that just fills the
 * pipeline; or, if that is too large as well, at most all of that one. */
static void estimate_held(Timetable *timetable)
{
    Shape shape = timetable->shape;
    if (timetable->schedule != &schedule_table[SCHEDULE_GPIPE])
        shape.microbatches = MIN(shape.microbatches, 3 * shape.ranks);
    for (int s = 0; s < shape.ranks * shape.chunks; s++)
        timetable->held[s] = timetable->schedule->forward_only ? 1 : shape.microbatches;
    for (int rank = 0; rank < shape.ranks && message_count(shape) <= MAX_SIMULATED_ACTIONS;
         rank++) {
        Actions order = {0};
        timetable->schedule->order(shape, rank, &order);
        note_held(timetable, rank, &order);
        free(order.items);
    }
}

static bool list_actions(Timetable *timetable)
{
    Shape shape = timetable->shape;
    Actions *orders = NEW(Actions, shape.ranks);
    for (int rank = 0; rank < shape.ranks; rank++) {
        timetable->schedule->order(shape, rank, &orders[rank]);
        note_held(timetable, rank, &orders[rank]);
    }
    bool ok = merge_orders(timetable, orders);
    for (int rank = 0; rank < shape.ranks; rank++)
        free(orders[rank].items);
    free(orders);
    assign_mailboxes(timetable);
    return ok;
}

bool timetable_build(Timetable *timetable, const Schedule *schedule, Shape shape, Error *error)
{
    int stages = shape.ranks * shape.chunks;
    *timetable = (Timetable){schedule, shape, .rank_of = NEW(int, stages)};
    for (int s = 0; s < stages; s++)
        timetable->rank_of[s] = schedule_rank_of(schedule, shape.ranks, s);
    if (!schedule->order)
        return true;
    timetable->held = NEW(int, stages);
    if (message_count(shape) > MAX_SIMULATED_ACTIONS) {
        estimate_held(timetable);
        return true;
    }
    if (list_actions(timetable))
        return true;
    timetable_free(timetable);
    return fail_usage(error, "this schedule deadlocks with %d micro-batches on %d ranks",
                      shape.microbatches, shape.ranks);
}

void timetable_free(Timetable *timetable)
{
    free(timetable->actions.items);
    free(timetable->rank_of);
    free(timetable->held);
    free(timetable->mail);
    *timetable = (Timetable){0};
}

int action_holds(const Schedule *schedule, Action action)
{
    if (schedule->forward_only || action.kind == ACTION_INPUT_GRADIENT)
        return 0;
    return action.kind == ACTION_FORWARD ? 1 : -1;
}
