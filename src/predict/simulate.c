#include "predict/simulate.h"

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
        awake[stack[depth++] = rank] = true;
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
                awake[stack[depth++] = peer] = true;
        }
        awake[rank] = false;
    }
    free(sent);
    free(awake);
    free(next);
    free(stack);
    return timetable->actions.count == total;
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
    *timetable = (Timetable){0};
}

static double duration_ms(const StageTimes *stage, Action action)
{
    switch (action.kind) {
    case ACTION_FORWARD:
        return stage->forward_ms;
    case ACTION_BACKWARD:
        return stage->backward_ms;
    case ACTION_INPUT_GRADIENT:
        return stage->backward_ms - stage->weight_ms;
    default:
        return stage->weight_ms;
    }
}

/* Moves *clock_ms on by `ms`. */
static void spend(double *clock_ms, double ms, Span span, Spans *spans)
{
    span.start_ms = *clock_ms;
    span.end_ms = *clock_ms += ms;
    if (spans && ms > 0)
        APPEND(spans->items, spans->count, span);
}

/* One micro-batch through every stage, and the rest at the pace of the busiest rank. Exact for
 * equal stages under gpipe and 1f1b with free transfers. */
static void estimate(const Timetable *timetable, const StageTimes *stages, bool overlap,
                     double *end_ms)
{
    Shape shape = timetable->shape;
    double passes = timetable->schedule->forward_only ? 1 : 2, through_ms = 0, pace_ms = 0;
    for (int s = 0; s < shape.ranks * shape.chunks; s++) {
        double compute_ms = stages[s].forward_ms + stages[s].backward_ms;
        double links_ms = stages[s].send_ms + (s ? stages[s - 1].send_ms : 0);
        double *busy_ms = &end_ms[timetable->rank_of[s]];
        *busy_ms += compute_ms + (overlap ? 0 : passes * links_ms);
        pace_ms = MAX(pace_ms, MAX(*busy_ms, stages[s].send_ms));
        through_ms += compute_ms + passes * stages[s].send_ms;
    }
    double fill_ms = MAX(0, through_ms - pace_ms) / shape.chunks;
    for (int rank = 0; rank < shape.ranks; rank++)
        end_ms[rank] = fill_ms + shape.microbatches * pace_ms;
}

void simulate(const Timetable *timetable, const StageTimes *stages, bool overlap, double *end_ms,
              Spans *spans)
{
    Shape shape = timetable->shape;
    for (int rank = 0; rank < shape.ranks; rank++)
        end_ms[rank] = 0;
    if (!timetable->actions.count) {
        estimate(timetable, stages, overlap, end_ms);
        return;
    }
    /* When a message has arrived or, without overlap, when its receiver can start to take it. */
    double *ready_ms = alloc_resize(NULL, message_count(shape), sizeof(double));
    double *link_free_ms = NEW(double, 2 * shape.ranks * shape.chunks);
    for (int i = 0; i < timetable->actions.count; i++) {
        Action action = timetable->actions.items[i];
        int rank = timetable->rank_of[action.stage], forward = action.kind == ACTION_FORWARD;
        double *clock_ms = &end_ms[rank];
        long in = message(shape, action, false), out = message(shape, action, true);
        if (in >= 0) {
            *clock_ms = MAX(*clock_ms, ready_ms[in]);
            if (!overlap)
                spend(clock_ms, stages[action.stage - forward].send_ms,
                      (Span){action, SPAN_RECEIVE, rank}, spans);
        }
        spend(clock_ms, duration_ms(&stages[action.stage], action),
              (Span){action, SPAN_COMPUTE, rank}, spans);
        if (out < 0)
            continue;
        int boundary = action.stage - !forward;
        double *sender_ms = overlap ? &link_free_ms[2 * boundary + forward] : clock_ms;
        ready_ms[out] = *sender_ms = MAX(*sender_ms, *clock_ms);
        spend(sender_ms, stages[boundary].send_ms, (Span){action, SPAN_SEND, rank}, spans);
        if (overlap)
            ready_ms[out] = *sender_ms;
    }
    free(ready_ms);
    free(link_free_ms);
}

int action_holds(const Schedule *schedule, Action action)
{
    if (schedule->forward_only || action.kind == ACTION_INPUT_GRADIENT)
        return 0;
    return action.kind == ACTION_FORWARD ? 1 : -1;
}

void simulate_peaks(const Timetable *timetable, const double *bytes, double *peak_bytes, int *held)
{
    Shape shape = timetable->shape;
    /* The chunks of a rank need not be at their fullest at the same time. */
    bool replay = shape.chunks > 1 && timetable->actions.count;
    for (int rank = 0; rank < shape.ranks; rank++)
        peak_bytes[rank] = 0;
    for (int s = 0; s < shape.ranks * shape.chunks; s++) {
        peak_bytes[timetable->rank_of[s]] += replay ? 0 : timetable->held[s] * bytes[s];
        if (held)
            held[s] = timetable->held[s];
    }
    double *now_bytes = NEW(double, shape.ranks);
    for (int i = 0; replay && i < timetable->actions.count; i++) {
        Action action = timetable->actions.items[i];
        int rank = timetable->rank_of[action.stage];
        now_bytes[rank] += action_holds(timetable->schedule, action) * bytes[action.stage];
        peak_bytes[rank] = MAX(peak_bytes[rank], now_bytes[rank]);
    }
    free(now_bytes);
}
