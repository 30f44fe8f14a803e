#include "predict/simulate.h"

#include "base/alloc.h"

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

static double crossing_ms(const StageTimes *before, bool forward)
{
    return forward ? before->send_ms : before->return_ms;
}

void spans_add(Spans *spans, TimeSpan span, SpanKind kind, double start_ms, double end_ms)
{
    span.kind = kind;
    span.start_ms = start_ms;
    span.end_ms = end_ms;
    if (end_ms > start_ms)
        APPEND(spans->items, spans->count, span);
}

/* One micro-batch through every stage, and the rest at the pace of the busiest rank. Exact for
 * equal stages under gpipe and 1f1b with free transfers. */
static void estimate(const Timetable *timetable, const StageTimes *stages, bool overlap,
                     double *end_ms)
{
    Shape shape = timetable->shape;
    double before_ms = 0, through_ms = 0, pace_ms = 0;
    for (int rank = 0; rank < shape.ranks; rank++)
        end_ms[rank] = 0;
    for (int s = 0; s < shape.ranks * shape.chunks; s++) {
        double compute_ms = stages[s].forward_ms + stages[s].backward_ms;
        double after_ms = stages[s].send_ms + stages[s].return_ms;
        double *busy_ms = &end_ms[timetable->rank_of[s]];
        *busy_ms += compute_ms + (overlap ? 0 : before_ms + after_ms);
        pace_ms = MAX(pace_ms, MAX(*busy_ms, stages[s].send_ms));
        through_ms += compute_ms + after_ms;
        before_ms = after_ms;
    }
    double fill_ms = MAX(0, through_ms - pace_ms) / shape.chunks;
    for (int rank = 0; rank < shape.ranks; rank++)
        end_ms[rank] = fill_ms + shape.microbatches * pace_ms;
}

void simulate_actions(const Timetable *timetable, const StageTimes *stages, bool overlap,
                      double *end_ms, ActionTimes *times)
{
    Shape shape = timetable->shape;
    /* When a message has arrived or, without overlap, when its receiver can start to take it. */
    double *ready_ms = NEW(double, timetable->mailboxes + 2 * shape.ranks * shape.chunks);
    double *link_free_ms = ready_ms + timetable->mailboxes;
    for (int rank = 0; rank < shape.ranks; rank++)
        end_ms[rank] = 0;
    for (int i = 0; i < timetable->actions.count; i++) {
        Action action = timetable->actions.items[i];
        Mail mail = timetable->mail[i];
        int rank = timetable->rank_of[action.stage], forward = action.kind == ACTION_FORWARD;
        double receive_ms =
            mail.in && !overlap ? crossing_ms(&stages[action.stage - forward], forward) : 0;
        double woken_ms = MAX(end_ms[rank], ready_ms[mail.in]), start_ms = woken_ms + receive_ms;
        double done_ms = start_ms + duration_ms(&stages[action.stage], action);
        double sending_ms = done_ms, sent_ms = done_ms;
        if (mail.out) {
            int boundary = action.stage - !forward;
            double *free_ms = &link_free_ms[2 * boundary + forward];
            sending_ms = MAX(*free_ms, done_ms);
            *free_ms = sent_ms = sending_ms + crossing_ms(&stages[boundary], forward);
            ready_ms[mail.out] = overlap ? sent_ms : sending_ms;
        }
        end_ms[rank] = overlap ? done_ms : sent_ms;
        if (times)
            times[i] = (ActionTimes){.woken_ms = woken_ms,
                                     .start_ms = start_ms,
                                     .done_ms = done_ms,
                                     .sending_ms = sending_ms,
                                     .sent_ms = sent_ms};
    }
    free(ready_ms);
}

void simulate(const Timetable *timetable, const StageTimes *stages, bool overlap, double *end_ms,
              Spans *spans)
{
    if (!timetable->actions.count) {
        estimate(timetable, stages, overlap, end_ms);
        return;
    }
    ActionTimes *times = spans ? NEW(ActionTimes, timetable->actions.count) : NULL;
    simulate_actions(timetable, stages, overlap, end_ms, times);
    for (int i = 0; spans && i < timetable->actions.count; i++) {
        TimeSpan span = {.action = timetable->actions.items[i]};
        span.rank = timetable->rank_of[span.action.stage];
        spans_add(spans, span, SPAN_RECEIVE, times[i].woken_ms, times[i].start_ms);
        spans_add(spans, span, SPAN_COMPUTE, times[i].start_ms, times[i].done_ms);
        spans_add(spans, span, SPAN_SEND, times[i].sending_ms, times[i].sent_ms);
    }
    free(times);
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
