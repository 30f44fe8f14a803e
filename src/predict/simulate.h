/* The event simulator for synchronous schedules. A timetable fixes who waits for whom, which does
 * not depend on any duration; so each simulation of it is one pass over its actions. */
#ifndef STAGECUT_SIMULATE_H
#define STAGECUT_SIMULATE_H

#include "predict/schedule.h"

/* Beyond this many actions in a step, the step is estimated by a formula. */
enum { MAX_SIMULATED_ACTIONS = 4000000 };

typedef struct {
    const Schedule *schedule;
    Shape shape;
    /* Of all ranks, each after those that it waits for. None if the step is too large. */
    Actions actions;
    int *rank_of; /* by stage */
    int *held;    /* by stage: the most micro-batches at once; NULL without an order */
} Timetable;

bool timetable_build(Timetable *timetable, const Schedule *schedule, Shape shape, Error *error);
void timetable_free(Timetable *timetable);

/* Of one micro-batch. */
typedef struct {
    double forward_ms, backward_ms, weight_ms;
    double send_ms; /* to the next stage, and the same for the gradient that comes back */
} StageTimes;

typedef enum { SPAN_COMPUTE, SPAN_SEND, SPAN_RECEIVE } SpanKind;

/* A stretch of one rank's time. With overlap, a send runs beside the rank's other work. */
typedef struct {
    Action action;
    SpanKind kind;
    int rank;
    double start_ms, end_ms;
} Span;

typedef struct {
    Span *items;
    int count;
} Spans;

/* Gives the time at which each rank is done, and adds to `spans` unless that is NULL. */
void simulate(const Timetable *timetable, const StageTimes *stages, bool overlap, double *end_ms,
              Spans *spans);

/* How an action changes the micro-batches that its stage holds: by 1, 0 or -1. */
int action_holds(const Schedule *schedule, Action action);
/* For each rank, the most that it holds at once when a micro-batch in stage s weighs bytes[s]. If
 * `held` is not NULL it gets, by stage, the most micro-batches held. */
void simulate_peaks(const Timetable *timetable, const double *bytes, double *peak_bytes, int *held);

#endif
