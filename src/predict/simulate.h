/* The event simulator for synchronous schedules: one pass over a timetable's actions. */
#ifndef STAGECUT_SIMULATE_H
#define STAGECUT_SIMULATE_H

#include "predict/timetable.h"

/* Of one micro-batch. */
typedef struct {
    double forward_ms, backward_ms, weight_ms;
    double send_ms, return_ms; /* to the next stage, and of the gradient that comes back */
} StageTimes;

typedef enum { SPAN_COMPUTE, SPAN_SEND, SPAN_RECEIVE, SPAN_SYNC, SPAN_UPDATE } SpanKind;

/* A stretch of one rank's time. With overlap, a send runs beside the rank's other work. */
typedef struct {
    Action action;
    SpanKind kind;
    int rank;
    double start_ms, end_ms;
    int replica; /* under an asynchronous schedule */
    /* Where requests decode, the action's micro-batch is a group of them, in one of these steps. */
    bool decodes, prompts;
} TimeSpan;

typedef struct {
    TimeSpan *items;
    int count;
} Spans;

/* Unless it takes no time. */
void spans_add(Spans *spans, TimeSpan span, SpanKind kind, double start_ms, double end_ms);

/* Its input is received from `woken_ms` on, it runs, and its output is sent. */
typedef struct {
    double woken_ms, start_ms, done_ms, sending_ms, sent_ms;
} ActionTimes;

/* For a timetable that has actions; `times` is by action, or NULL. */
void simulate_actions(const Timetable *timetable, const StageTimes *stages, bool overlap,
                      double *end_ms, ActionTimes *times);
/* Gives the time at which each rank is done, and adds to `spans` unless that is NULL. */
void simulate(const Timetable *timetable, const StageTimes *stages, bool overlap, double *end_ms,
              Spans *spans);

/* For each rank, the most that it holds at once when a micro-batch in stage s weighs bytes[s]. If
 * `held` is not NULL it gets, by stage, the most micro-batches held. */
void simulate_peaks(const Timetable *timetable, const double *bytes, double *peak_bytes, int *held);

#endif
