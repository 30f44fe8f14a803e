/* Writes what each rank does: in order for PyTorch's runtime, and in time for Perfetto. */
#include "base/alloc.h"
#include "base/json_writer.h"
#include "export/words.h"
#include "model/target.h"

#include <math.h>

/* Perfetto is slow beyond a few hundred megabytes. */
enum { MAX_STEADY_EVENTS = 1000000 };

static Label action_name(Action action)
{
    return label_of("%d%c%d", action.stage, "FBIW"[action.kind], action.microbatch);
}

static bool fail_too_long(Error *error)
{
    return fail_usage(error, "there are too many actions to list; use fewer micro-batches or GPUs");
}

bool export_torch_schedule(const Study *study, Buffer *out, Error *error)
{
    const Setup *setup = study->setup;
    Shape shape = {study->prediction->rank_count, setup->settings.chunks,
                   study->prediction->microbatches};
    if (!target_check_schedule(TARGET_TORCH, &setup->settings, shape.ranks, shape.microbatches,
                               error))
        return false;
    if (!study->prediction->simulated)
        return fail_too_long(error);
    for (int rank = 0; rank < shape.ranks; rank++) {
        Actions actions = {0};
        setup->schedule->order(shape, rank, &actions);
        for (int i = 0; i < actions.count; i++) {
            Label name = action_name(actions.items[i]);
            buffer_puts(out, i ? "," : "");
            if (actions.items[i].fused)
                buffer_printf(out, "(%s;%s)OVERLAP_F_B", name.text,
                              action_name(actions.items[++i]).text);
            else
                buffer_puts(out, name.text);
        }
        buffer_putc(out, '\n');
        free(actions.items);
    }
    return true;
}

static void put_name(JsonWriter *json, const char *kind, int track, const char *name)
{
    json_open_object(json, NULL);
    json_put_string(json, "name", kind);
    json_put_string(json, "ph", "M");
    json_put_number(json, "pid", 1);
    json_put_number(json, "tid", track);
    json_open_object(json, "args");
    json_put_string(json, "name", name);
    json_close_object(json);
    json_close_object(json);
}

/* Tracks count from 1, as threads do. Both ends are rounded to the viewer's nanoseconds, so that
 * neighbours do not overlap. */
static void put_event(JsonWriter *json, int track, const char *category, const char *name,
                      double start_ms, double end_ms)
{
    double start_ns = round(1e6 * start_ms), end_ns = round(1e6 * end_ms);
    if (end_ns <= start_ns)
        return;
    json_open_object(json, NULL);
    json_put_string(json, "name", name);
    json_put_string(json, "cat", category);
    json_put_string(json, "ph", "X");
    json_put_number(json, "pid", 1);
    json_put_number(json, "tid", track);
    json_put_number(json, "ts", start_ns / 1000);
    json_put_number(json, "dur", (end_ns - start_ns) / 1000);
    json_close_object(json);
}

static void put_span(JsonWriter *json, int track, Span span)
{
    static const char *const passes[] = {"forward", "backward", "input gradient",
                                         "weight gradient"};
    const char *transfer = span.kind == SPAN_SEND ? "send" : "receive";
    Label name = action_name(span.action);
    if (span.kind == SPAN_COMPUTE)
        put_event(json, track, passes[span.action.kind], name.text, span.start_ms, span.end_ms);
    else
        put_event(json, track, transfer, label_of("%s %s", transfer, name.text).text, span.start_ms,
                  span.end_ms);
}

/* Sends that overlap other work get a track for each stage and direction. */
static int link_track(JsonWriter *json, int ranks, Action action, bool *named)
{
    int backward = action.kind != ACTION_FORWARD, link = 2 * action.stage + backward;
    if (!named[link])
        put_name(json, "thread_name", 1 + ranks + link,
                 label_of("stage %d to %d", action.stage, action.stage + 1 - 2 * backward).text);
    named[link] = true;
    return 1 + ranks + link;
}

static void put_step(JsonWriter *json, const Study *study)
{
    const Prediction *prediction = study->prediction;
    int ranks = prediction->rank_count;
    double *end_ms = NEW(double, ranks);
    bool *named = NEW(bool, 2 * prediction->stage_count);
    Spans spans = prediction_spans(study->predictor, prediction);
    for (int i = 0; i < spans.count; i++) {
        Span span = spans.items[i];
        bool beside = span.kind != SPAN_COMPUTE && study->setup->settings.overlap;
        put_span(json, beside ? link_track(json, ranks, span.action, named) : 1 + span.rank, span);
        if (!beside)
            end_ms[span.rank] = fmax(end_ms[span.rank], span.end_ms);
    }
    for (int r = 0; r < ranks; r++) {
        const RankPrediction *rank = &prediction->ranks[r];
        double synced_ms = end_ms[r] + rank->sync_ms;
        put_name(json, "thread_name", 1 + r,
                 label_of("rank %d, %s", r, words_gpus(rank->seat.gpus).text).text);
        put_event(json, 1 + r, "sync", "gradient sync", end_ms[r], synced_ms);
        put_event(json, 1 + r, "update", "optimizer step", synced_ms, synced_ms + rank->update_ms);
    }
    free(spans.items);
    free(named);
    free(end_ms);
}

/* When micro-batch 0 passes one stage, in each direction. */
typedef struct {
    double forward_ms, backward_ms;
    double forward_at_ms, backward_at_ms;
} Passage;

/* A new micro-batch enters every period. A backward follows the first forward of its replica that
 * ends once its gradient is there. */
static Passage *find_passages(const Prediction *prediction)
{
    Passage *passages = NEW(Passage, prediction->stage_count);
    double at_ms = 0;
    for (int s = 0; s < prediction->stage_count; s++) {
        const StagePrediction *stage = &prediction->stages[s];
        double slowdown = prediction->ranks[s].seat.slowdown;
        passages[s] =
            (Passage){stage->load.forward_ms * slowdown, stage->load.backward_ms * slowdown, at_ms};
        at_ms += passages[s].forward_ms + stage->send_ms;
    }
    for (int s = prediction->stage_count - 1; s >= 0; s--) {
        Passage *passage = &passages[s];
        double cycle_ms = prediction->period_ms * prediction->ranks[s].seat.replicas;
        double free_ms = passage->forward_at_ms + passage->forward_ms;
        double wait_ms = at_ms + prediction->stages[s].send_ms - free_ms;
        double cycles = cycle_ms > 0 ? ceil(wait_ms / cycle_ms - 1e-9) : 0;
        passage->backward_at_ms = free_ms + cycles * cycle_ms;
        at_ms = passage->backward_at_ms + passage->backward_ms;
    }
    return passages;
}

static void put_steady_stage(JsonWriter *json, const Prediction *prediction, int stage,
                             Passage passage, int microbatches)
{
    const RankPrediction *rank = &prediction->ranks[stage];
    int replicas = rank->seat.replicas, first_track = 1 + rank->seat.gpus.first;
    for (int r = 0; r < replicas; r++)
        put_name(json, "thread_name", first_track + r,
                 label_of("stage %d, replica %d", stage, r).text);
    for (int m = 0; m < microbatches; m++) {
        int track = first_track + m % replicas;
        double forward_ms = passage.forward_at_ms + m * prediction->period_ms;
        double backward_ms = passage.backward_at_ms + m * prediction->period_ms;
        double done_ms = backward_ms + passage.backward_ms;
        put_span(json, track,
                 (Span){{stage, m, ACTION_FORWARD},
                        .start_ms = forward_ms,
                        .end_ms = forward_ms + passage.forward_ms});
        put_span(json, track,
                 (Span){{stage, m, ACTION_BACKWARD}, .start_ms = backward_ms, .end_ms = done_ms});
        put_event(json, track, "sync", "gradient sync", done_ms,
                  done_ms + rank->sync_share_ms * replicas);
    }
}

/* An asynchronous schedule has no step, so this shows the pipeline fill, run and drain. */
static void put_steady_state(JsonWriter *json, const Prediction *prediction, int microbatches)
{
    Passage *passages = find_passages(prediction);
    for (int s = 0; s < prediction->stage_count; s++)
        put_steady_stage(json, prediction, s, passages[s], microbatches);
    free(passages);
}

bool export_trace(const Study *study, Buffer *out, Error *error)
{
    const Prediction *prediction = study->prediction;
    bool synchronous = study->setup->schedule->order;
    int steady_microbatches = 4 * prediction->stages[0].in_flight * study->plan->replicas[0];
    if (synchronous ? !prediction->simulated
                    : 3.0 * steady_microbatches * prediction->stage_count > MAX_STEADY_EVENTS)
        return fail_too_long(error);
    JsonWriter json = {out};
    json_open_object(&json, NULL);
    json_put_string(&json, "displayTimeUnit", "ms");
    json_open_array(&json, "traceEvents");
    put_name(&json, "process_name", 1, study->setup->model->name);
    if (synchronous)
        put_step(&json, study);
    else
        put_steady_state(&json, prediction, steady_microbatches);
    json_close_array(&json);
    json_close_object(&json);
    return true;
}
