/* Writes what each rank does: in order for PyTorch's runtime, and in time for Perfetto. */
#include "predict/timeline.h"
#include "base/alloc.h"
#include "base/json_writer.h"
#include "export/summary.h"
#include "framework/target.h"

#include <math.h>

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
    if (prediction_decodes(study->prediction))
        return fail_usage(error, "PyTorch's schedules do not decode: unset output-len");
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

static void put_span(JsonWriter *json, int track, const TimeSpan *span)
{
    static const char *const passes[] = {"forward", "backward", "input gradient",
                                         "weight gradient"};
    static const char *const kinds[] = {NULL, "send", "receive", "sync", "update"};
    Label name =
        label_of("%d%c%d", span->action.stage, timeline_letter(span), span->action.microbatch);
    const char *pass = span->decodes   ? "decode"
                       : span->prompts ? "prefill"
                                       : passes[span->action.kind];
    if (span->kind == SPAN_SEND || span->kind == SPAN_RECEIVE)
        name = label_of("%s %s", kinds[span->kind], name.text);
    else if (span->kind != SPAN_COMPUTE)
        name = label_of(span->kind == SPAN_SYNC ? "gradient sync" : "optimizer step");
    put_event(json, track, kinds[span->kind] ? kinds[span->kind] : pass, name.text, span->start_ms,
              span->end_ms);
}

/* A track for each replica that is shown. Sends that overlap other work get two more for each of
 * its stages, one in each direction. A track is named at its first use. */
static int track_of(JsonWriter *json, const Study *study, const TimeSpan *span, bool *named)
{
    const Prediction *prediction = study->prediction;
    int stage = span->action.stage;
    bool synchronous = study->setup->schedule->order,
         backward = span->action.kind != ACTION_FORWARD;
    GpuSpan gpus = prediction->ranks[span->rank].placement.gpus;
    int track =
        synchronous ? span->rank : mesh_replicas_on(study->setup->mesh, gpus.first) + span->replica;
    Label name = synchronous ? label_of("rank %d, %s", span->rank, summary_gpus(gpus).text)
                             : label_of("stage %d, replica %d", stage, span->replica);
    if (timeline_is_beside(study->setup, span)) {
        track = prediction->gpus + 2 * (synchronous ? stage : track) + backward;
        name = label_of("stage %d to %d", stage, stage + 1 - 2 * backward);
    }
    if (!named[track])
        put_name(json, "thread_name", 1 + track, name.text);
    named[track] = true;
    return 1 + track;
}

bool export_trace(const Study *study, Buffer *out, Error *error)
{
    const Prediction *prediction = study->prediction;
    Spans spans = timeline_build(study->predictor, prediction);
    if (!spans.count && prediction->period_ms > 0)
        return fail_too_long(error);
    JsonWriter json = {out};
    json_open_object(&json, NULL);
    json_put_string(&json, "displayTimeUnit", "ms");
    json_open_array(&json, "traceEvents");
    put_name(&json, "process_name", 1, study->setup->model->name);
    bool *named = NEW(bool, 3 * prediction->gpus + 2 * prediction->stage_count);
    for (int i = 0; i < spans.count; i++)
        put_span(&json, track_of(&json, study, &spans.items[i], named), &spans.items[i]);
    json_close_array(&json);
    json_close_object(&json);
    free(named);
    free(spans.items);
    return true;
}
