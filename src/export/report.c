/* --report: the plan and its prediction for people. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/wrap.h"
#include "export/explain.h"
#include "export/serving_text.h"
#include "export/summary.h"
#include "export/trial_table.h"

#include <math.h>
#include <string.h>

static void put_line(Buffer *out, const char *head, const char *text)
{
    char *safe = text_printable(text);
    buffer_printf(out, "%-12s%s\n", head, safe);
    free(safe);
}

static void put_owned_line(Buffer *out, const char *head, char *text)
{
    put_line(out, head, text);
    free(text);
}

static void put_throughput(const Study *study, Buffer *out)
{
    const Prediction *prediction = study->prediction;
    const Serving *serving = &prediction->serving;
    if (prediction_decodes(prediction))
        put_owned_line(out, "throughput",
                       text_format("%s output tokens/s, %s requests/s; %s",
                                   summary_figure(serving->output_tokens_per_s).text,
                                   summary_figure(prediction->samples_per_s).text,
                                   summary_running(serving).text));
    else
        put_owned_line(out, "throughput",
                       text_format("%s, %s, bubble %.0f%%",
                                   summary_throughput(study->setup, prediction->samples_per_s).text,
                                   summary_pace(prediction).text, 100 * prediction->bubble));
    Label per_gpu = summary_per_gpu(prediction), mfu = summary_mfu(prediction);
    if (*per_gpu.text || *mfu.text)
        put_owned_line(
            out, "",
            text_format("%s%s%s", per_gpu.text, *per_gpu.text && *mfu.text ? ", " : "", mfu.text));
}

static void put_latency(const Serving *serving, Buffer *out)
{
    put_owned_line(out, "latency",
                   text_format("first token %s, then %s each: %s tokens/s for a user",
                               format_duration(serving->ttft_ms).text,
                               format_duration(serving->tpot_ms).text,
                               summary_figure(1000 / serving->tpot_ms).text));
}

static void put_outcome(const Study *study, Buffer *out)
{
    const Outcome *outcome = study->outcome;
    char *text = text_format("%s%s%s", summary_outcome(outcome, study->prediction).text,
                             outcome->headroom_price ? "; give --headroom to leave it free" : "",
                             outcome->timed_out && study->prediction->fits
                                 ? "; time ran out, and time-limit gives it more"
                                 : "");
    put_line(out, "optimizer", text);
    free(text);
}

static void put_summary(const Study *study, Buffer *out)
{
    enum { MOST_LISTED = 8 };
    const Setup *setup = study->setup;
    const Model *model = setup->model;
    const Prediction *prediction = study->prediction;
    put_owned_line(out, "model",
                   text_format("%s: %d layer%s, %s parameters, times %s", model->name,
                               model->layer_count, text_plural(model->layer_count),
                               format_grouped(setup->parameters).text,
                               prediction_timing(setup, study->plan, prediction)));
    for (int i = 0; i < model->detail_count; i++)
        put_owned_line(out, "",
                       text_format("%s %s", model->details[i].key,
                                   format_figure(model->details[i].value).text));
    put_owned_line(out, "hardware", summary_hardware(study));
    put_owned_line(out, "schedule", summary_schedule(study));
    char *split = plan_split_text(study->plan), *replicas = plan_replicas_text(study->plan);
    if (study->plan->stage_count > MOST_LISTED && plan_is_uniform(study->plan))
        replicas[strcspn(replicas, ",")] = '\0';
    put_owned_line(out, "plan",
                   text_format("split %s, replicas %s, on %d GPU%s", split, replicas,
                               prediction->gpus, text_plural(prediction->gpus)));
    free(split);
    free(replicas);
    put_throughput(study, out);
    if (prediction_decodes(prediction))
        put_latency(&prediction->serving, out);
    if (!isnan(prediction->kv_tokens))
        put_owned_line(out, "KV cache",
                       text_format("%s tokens", format_grouped(prediction->kv_tokens).text));
    if (setup->traits & USES_HOST)
        put_owned_line(out, "CPU",
                       text_format("holds %s", format_size(study_host_bytes(study)).text));
    if (!isnan(prediction->days))
        put_owned_line(out, setup->traits & TRAINS ? "training" : "serving",
                       text_format("%s tokens take %s", format_scaled(setup->settings.tokens).text,
                                   summary_budget(prediction).text));
    put_line(out, "bottleneck", prediction_limit(prediction).text);
    put_owned_line(
        out, "memory",
        text_format("%s%s%s",
                    prediction->fits ? "" : "DOES NOT FIT: ", summary_fit(setup, prediction).text,
                    prediction->tight ? label_of(": it fits, but leaves less than %g%% free",
                                                 setup->settings.headroom)
                                            .text
                                      : ""));
    if (study->outcome->ran)
        put_outcome(study, out);
    if (study->gain != 1 && !isnan(study->gain))
        put_line(out, "gain",
                 label_of("%s on the %s", format_gain(study->gain).text, study->baseline).text);
}

static void put_stages(const Study *study, Buffer *out)
{
    const Plan *plan = study->plan;
    const Layer *layers = study->setup->model->layers;
    bool known = study->setup->outputs_known, decodes = prediction_decodes(study->prediction);
    buffer_printf(out, "\n%5s %6s %8s %10s %9s %9s %9s  %s\n", "stage", "layers", "replicas",
                  decodes ? "prefill" : "compute", "sends", "send time",
                  decodes ? "decode" : "in flight", "last layer");
    for (int s = 0; s < plan->stage_count; s++) {
        const StagePrediction *stage = &study->prediction->stages[s];
        Label own = per_stage_any(&study->setup->settings) || study->setup->variants.partial
                        ? summary_recomputation(study, s)
                        : (Label){0};
        char *last = text_printable(layer_label(&layers[plan->order[plan->first[s + 1] - 1]]));
        buffer_printf(
            out, "%5d %6d %8d %10s %9s %9s %9s  %s%s%s\n", s, plan_stage_size(plan, s),
            plan->replicas[s], format_duration(stage->compute_ms).text,
            format_size(known ? stage->traffic.bytes : NAN).text,
            format_duration(known ? stage->transfer.send_ms : NAN).text,
            (decodes ? format_duration(stage->decode.ms) : label_of("%d", stage->in_flight)).text,
            last, *own.text ? ", " : "", own.text);
        free(last);
    }
}

static void put_ranks(const Study *study, Buffer *out)
{
    static const int widths[MEMORY_USES] = {8, 9, 9, 11, 8};
    const Setup *setup = study->setup;
    MemoryPart parts[MEMORY_USES];
    int count = memory_parts(setup, &study->prediction->ranks[0].memory, parts);
    buffer_printf(out, "\n%-13s", "each of");
    for (int i = 0; i < count; i++)
        buffer_printf(out, " %*s", widths[parts[i].use], parts[i].name);
    buffer_printf(out, " %8s %8s\n", "total", "capacity");
    for (int r = 0; r < study->prediction->rank_count; r++) {
        const RankPrediction *rank = &study->prediction->ranks[r];
        const Memory *memory = &rank->memory;
        buffer_printf(out, "%-13s", summary_gpus(rank->placement.gpus).text);
        memory_parts(setup, memory, parts);
        for (int i = 0; i < count; i++)
            buffer_printf(out, " %*s", widths[parts[i].use],
                          format_size(parts[i].known ? parts[i].bytes : NAN).text);
        buffer_printf(out, " %8s %8s%s", format_size(memory->total).text,
                      format_size(memory->capacity).text,
                      memory_excess_bytes(memory) > 0  ? " OVER"
                      : memory->total > memory->budget ? " tight"
                                                       : "");
        if (setup->variants.device_count > 1)
            buffer_printf(out, " %s", placement_gpu(setup, &rank->placement)->name.text);
        buffer_putc(out, '\n');
    }
}

bool export_report(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    put_summary(study, out);
    put_stages(study, out);
    put_ranks(study, out);
    if (study->search) {
        buffer_puts(out, "\nThe search's best\n");
        trials_print(study->search, study->prediction->samples_per_s, out);
    }
    Buffer explanation = {0};
    explain_plan(study, &explanation);
    Strings lines = text_wrap(explanation.data, 79, false);
    for (int i = 0; i < lines.count; i++)
        buffer_printf(out, "%s%s\n", i ? "" : "\n", lines.items[i]);
    strings_free(&lines);
    buffer_free(&explanation);
    if (study->warnings->count)
        buffer_putc(out, '\n');
    for (int i = 0; i < study->warnings->count; i++)
        put_line(out, "warning", study->warnings->items[i]);
    return true;
}
