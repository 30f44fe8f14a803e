#include "predict/simulate.h"

#include "base/alloc.h"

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

/* What one kind of action takes in one stage. Without overlap it receives its input itself. */
typedef struct {
    double receive_ms, duration_ms, send_ms;
    int rank, link;
} ActionCost;

enum { KINDS = ACTION_WEIGHT_GRADIENT + 1 };

/* By stage, and then by kind. Each kind of pass that sends has its own link, but for the two forms
 * of backward; the others have one on which nothing takes time. */
static ActionCost *list_passes(const Timetable *timetable, const StageTimes *stages, bool overlap)
{
    int count = timetable->shape.ranks * timetable->shape.chunks;
    ActionCost *passes = alloc_resize(NULL, count, KINDS * sizeof(ActionCost)), *own = passes;
    for (int s = 0; s < count; s++, own += KINDS) {
        StageTimes stage = stages[s], before = s ? stages[s - 1] : (StageTimes){0};
        if (s == count - 1)
            stage.send_ms = stage.return_ms = 0;
        int rank = timetable->rank_of[s];
        own[ACTION_FORWARD] = (ActionCost){.receive_ms = overlap ? 0 : before.send_ms,
                                           .duration_ms = stage.forward_ms,
                                           .send_ms = stage.send_ms,
                                           .rank = rank,
                                           .link = 3 * s};
        own[ACTION_BACKWARD] = (ActionCost){.receive_ms = overlap ? 0 : stage.return_ms,
                                            .duration_ms = stage.backward_ms,
                                            .send_ms = before.return_ms,
                                            .rank = rank,
                                            .link = 3 * s + 1};
        own[ACTION_INPUT_GRADIENT] = own[ACTION_BACKWARD];
        own[ACTION_INPUT_GRADIENT].duration_ms -= stage.weight_ms;
        own[ACTION_WEIGHT_GRADIENT] =
            (ActionCost){.duration_ms = stage.weight_ms, .rank = rank, .link = 3 * s + 2};
    }
    return passes;
}

/* Inline, so that a caller with constant arguments gets a loop without branches. */
static inline void run_actions(const Timetable *timetable, const ActionCost *passes, bool overlap,
                               double *end_ms, ActionTimes *times)
{
    /* When a message has arrived or, without overlap, when its receiver can start to take it. */
    Shape shape = timetable->shape;
    double *ready_ms = NEW(double, timetable->mailboxes + 3 * shape.ranks * shape.chunks);
    double *link_free_ms = ready_ms + timetable->mailboxes;
    for (int i = 0; i < timetable->actions.count; i++) {
        const Action *action = &timetable->actions.items[i];
        const ActionCost *pass = &passes[KINDS * action->stage + action->kind];
        Mail mail = timetable->mail[i];
        double woken_ms = MAX(end_ms[pass->rank], ready_ms[mail.in]);
        double start_ms = overlap ? woken_ms : woken_ms + pass->receive_ms;
        double done_ms = start_ms + pass->duration_ms;
        double sending_ms = overlap ? MAX(link_free_ms[pass->link], done_ms) : done_ms;
        double sent_ms = sending_ms + pass->send_ms;
        if (overlap)
            link_free_ms[pass->link] = sent_ms;
        ready_ms[mail.out] = overlap ? sent_ms : sending_ms;
        ready_ms[0] = 0;
        end_ms[pass->rank] = overlap ? done_ms : sent_ms;
        if (times)
            times[i] = (ActionTimes){.woken_ms = woken_ms,
                                     .start_ms = start_ms,
                                     .done_ms = done_ms,
                                     .sending_ms = sending_ms,
                                     .sent_ms = sent_ms};
    }
    free(ready_ms);
}

void simulate_actions(const Timetable *timetable, const StageTimes *stages, bool overlap,
                      double *end_ms, ActionTimes *times)
{
    ActionCost *passes = list_passes(timetable, stages, overlap);
    for (int rank = 0; rank < timetable->shape.ranks; rank++)
        end_ms[rank] = 0;
    if (times)
        run_actions(timetable, passes, overlap, end_ms, times);
    else if (overlap)
        run_actions(timetable, passes, true, end_ms, NULL);
    else
        run_actions(timetable, passes, false, end_ms, NULL);
    free(passes);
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
