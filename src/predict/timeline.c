#include "predict/timeline.h"

#include "base/alloc.h"
#include "predict/pace.h"

#include <math.h>

enum { MOST_STEADY_SPANS = 1000000, STEADY_ROUNDS = 4 };

bool timeline_is_beside(const Setup *setup, const TimeSpan *span)
{
    return span->kind == SPAN_SEND && setup->settings.overlap && !(setup->traits & DECODES);
}

/* Returns when it ends. */
static double add(Spans *spans, TimeSpan span, SpanKind kind, double start_ms, double ms)
{
    spans_add(spans, span, kind, start_ms, start_ms + ms);
    return start_ms + ms;
}

static Spans step_spans(const Predictor *predictor, const Prediction *prediction)
{
    Spans spans = {0};
    double *end_ms = NEW(double, prediction->rank_count);
    pace_simulate(predictor, prediction, end_ms, &spans);
    for (int r = 0; r < prediction->rank_count; r++) {
        TimeSpan span = {.rank = r};
        double synced_ms = add(&spans, span, SPAN_SYNC, end_ms[r], prediction->ranks[r].sync_ms);
        add(&spans, span, SPAN_UPDATE, synced_ms, prediction->ranks[r].update_ms);
    }
    free(end_ms);
    return spans;
}

/* When micro-batch 0 passes one stage, in each direction. */
typedef struct {
    double forward_ms, backward_ms;
    double forward_at_ms, backward_at_ms;
} StagePassage;

/* A new micro-batch enters every period. A backward follows the first forward of its replica that
 * ends once its gradient is there. */
static StagePassage *find_passages(const Prediction *prediction)
{
    StagePassage *passages = NEW(StagePassage, prediction->stage_count);
    double at_ms = 0;
    for (int s = 0; s < prediction->stage_count; s++) {
        const StagePrediction *stage = &prediction->stages[s];
        passages[s] = (StagePassage){stage->load.forward_ms, stage->load.backward_ms, at_ms};
        at_ms += passages[s].forward_ms + stage->transfer.send_ms;
    }
    for (int s = prediction->stage_count - 1; s >= 0; s--) {
        StagePassage *passage = &passages[s];
        double cycle_ms = prediction->period_ms * prediction->ranks[s].placement.replicas;
        double free_ms = passage->forward_at_ms + passage->forward_ms;
        double wait_ms = at_ms + prediction->stages[s].transfer.return_ms - free_ms;
        double cycles = cycle_ms > 0 ? ceil(wait_ms / cycle_ms - 1e-9) : 0;
        passage->backward_at_ms = free_ms + cycles * cycle_ms;
        at_ms = passage->backward_at_ms + passage->backward_ms;
    }
    return passages;
}

static void add_passage(Spans *spans, const Predictor *predictor, const Prediction *prediction,
                        StagePassage passage, Action action)
{
    int s = action.stage, replicas = prediction->ranks[s].placement.replicas;
    bool beside = predictor->setup->settings.overlap;
    double later_ms = action.microbatch * prediction->period_ms;
    TimeSpan span = {action, .rank = s, .replica = action.microbatch % replicas};
    double at_ms =
        add(spans, span, SPAN_COMPUTE, passage.forward_at_ms + later_ms, passage.forward_ms);
    add(spans, span, SPAN_SEND, at_ms, beside ? prediction->stages[s].transfer.send_ms : 0);
    span.action.kind = ACTION_BACKWARD;
    at_ms = add(spans, span, SPAN_COMPUTE, passage.backward_at_ms + later_ms, passage.backward_ms);
    add(spans, span, SPAN_SEND, at_ms,
        beside && s ? prediction->stages[s - 1].transfer.return_ms : 0);
    /* Transfers that block are shown together, where they disturb nothing else. */
    at_ms = add(spans, span, SPAN_SYNC, at_ms, prediction->ranks[s].sync_share_ms * replicas);
    add(spans, span, SPAN_SEND, at_ms, prediction->ranks[s].link_share_ms * replicas);
}

static Spans steady_spans(const Predictor *predictor, const Prediction *prediction)
{
    Spans spans = {0};
    long microbatches = (long)STEADY_ROUNDS * prediction->stages[0].in_flight *
                        prediction->ranks[0].placement.replicas;
    if (5 * microbatches * prediction->stage_count > MOST_STEADY_SPANS)
        return spans;
    StagePassage *passages = find_passages(prediction);
    for (int s = 0; s < prediction->stage_count; s++)
        for (int m = 0; m < microbatches; m++)
            add_passage(&spans, predictor, prediction, passages[s], (Action){s, m, ACTION_FORWARD});
    free(passages);
    return spans;
}

/* One step through all stages, each of which is free from `free_ms`. Returns when it ends. */
static double add_step(Spans *spans, const Prediction *prediction, TimeSpan span, double at_ms,
                       double *free_ms)
{
    for (int s = 0; s < prediction->stage_count; s++) {
        StageStep step = span.prompts ? prediction->stages[s].prompt : prediction->stages[s].decode;
        span.rank = span.action.stage = s;
        at_ms = add(spans, span, SPAN_COMPUTE, fmax(at_ms, free_ms[s]), step.ms);
        at_ms = add(spans, span, SPAN_SEND, at_ms, step.send_ms);
        free_ms[s] = at_ms += s + 1 == prediction->stage_count ? prediction->serving.host_ms : 0;
    }
    return at_ms;
}

/* Some rounds, in the middle one of which the first group has prompts. */
static Spans ring_spans(const Prediction *prediction)
{
    enum { ROUNDS = 7 };
    Spans spans = {0};
    int groups = (int)prediction->serving.groups;
    if (2.0 * ROUNDS * groups * prediction->stage_count > MOST_STEADY_SPANS)
        return spans;
    double *free_ms = NEW(double, prediction->stage_count), *ready_ms = NEW(double, groups);
    for (int round = 0; round < ROUNDS; round++)
        for (int group = 0; group < groups; group++) {
            bool prompts = round == ROUNDS / 2 && !group;
            TimeSpan span = {.action.microbatch = group, .decodes = !prompts, .prompts = prompts};
            ready_ms[group] = add_step(&spans, prediction, span, ready_ms[group], free_ms);
        }
    free(free_ms);
    free(ready_ms);
    return spans;
}

char timeline_letter(const TimeSpan *span)
{
    return span->decodes ? 'D' : span->prompts ? 'P' : "FBIW"[span->action.kind];
}

Spans timeline_build(const Predictor *predictor, const Prediction *prediction)
{
    if (prediction_decodes(prediction))
        return ring_spans(prediction);
    if (!predictor->setup->schedule->order)
        return steady_spans(predictor, prediction);
    return prediction->simulated ? step_spans(predictor, prediction) : (Spans){0};
}
