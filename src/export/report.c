/* --report: the plan and its prediction for people. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/wrap.h"
#include "export/explain.h"
#include "export/summary.h"
#include "export/trial_table.h"

#include <math.h>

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

static void put_summary(const Study *study, Buffer *out)
{
    const Setup *setup = study->setup;
    const Model *model = setup->model;
    const Prediction *prediction = study->prediction;
    put_owned_line(out, "model",
                   text_format("%s: %d layer%s, %s parameters, times %s", model->name,
                               model->layer_count, text_plural(model->layer_count),
                               format_grouped(setup->parameters).text, setup_timing(setup)));
    for (int i = 0; i < model->detail_count; i++)
        put_owned_line(out, "",
                       text_format("%s %s", model->details[i].key,
                                   format_figure(model->details[i].value).text));
    put_owned_line(out, "hardware", cluster_describe(&setup->cluster, setup->settings.gpus));
    put_owned_line(
        out, "schedule",
        summary_training(&setup->settings, setup->batch_known, prediction->microbatches));
    char *split = plan_split_text(study->plan), *replicas = plan_replicas_text(study->plan);
    put_owned_line(out, "plan",
                   text_format("split %s, replicas %s, on %d GPU%s", split, replicas,
                               prediction->gpus, text_plural(prediction->gpus)));
    free(split);
    free(replicas);
    put_owned_line(out, "throughput",
                   text_format("%s, %s, bubble %.0f%%",
                               summary_throughput(setup, prediction->samples_per_s).text,
                               summary_pace(prediction).text, 100 * prediction->bubble));
    if (!isnan(prediction->kv_tokens))
        put_owned_line(out, "KV cache",
                       text_format("%s tokens", format_grouped(prediction->kv_tokens).text));
    put_line(out, "bottleneck", prediction_limit(prediction).text);
    put_owned_line(out, "memory",
                   text_format("%s%s", prediction->fits ? "" : "DOES NOT FIT: ",
                               summary_fit(setup, prediction).text));
    if (study->outcome->ran)
        put_line(out, "optimizer", summary_outcome(study->outcome, prediction).text);
    if (study->gain != 1 && !isnan(study->gain))
        put_line(out, "gain",
                 label_of("%s on the %s", format_gain(study->gain).text, study->baseline).text);
}

static void put_stages(const Study *study, Buffer *out)
{
    const Plan *plan = study->plan;
    const Layer *layers = study->setup->model->layers;
    bool known = study->setup->outputs_known;
    buffer_printf(out, "\n%5s %6s %8s %10s %9s %9s %9s  %s\n", "stage", "layers", "replicas",
                  "compute", "sends", "send time", "in flight", "last layer");
    for (int s = 0; s < plan->stage_count; s++) {
        const StagePrediction *stage = &study->prediction->stages[s];
        char *last = text_printable(layer_label(&layers[plan->order[plan->first[s + 1] - 1]]));
        buffer_printf(out, "%5d %6d %8d %10s %9s %9s %9d  %s\n", s, plan_stage_size(plan, s),
                      plan->replicas[s], format_duration(stage->compute_ms).text,
                      format_size(known ? stage->send_bytes : NAN).text,
                      format_duration(known ? stage->send_ms : NAN).text, stage->in_flight, last);
        free(last);
    }
}

static void put_ranks(const Study *study, Buffer *out)
{
    static const char row[] = "%-13s %8s %9s %9s %11s %8s %8s %8s%s\n";
    double weights = study->setup->parameters_known ? 1 : NAN;
    double saved = study->setup->saved_known ? 1 : NAN;
    buffer_putc(out, '\n');
    buffer_printf(out, row, "each of", "weights", "gradients", "optimizer", "activations", "other",
                  "total", "capacity", "");
    for (int r = 0; r < study->prediction->rank_count; r++) {
        const RankPrediction *rank = &study->prediction->ranks[r];
        const Memory *memory = &rank->memory;
        buffer_printf(out, row, summary_gpus(rank->placement.gpus).text,
                      format_size(weights * memory->weights).text,
                      format_size(weights * memory->gradients).text,
                      format_size(weights * memory->optimizer).text,
                      format_size(saved * memory->activations).text,
                      format_size(memory->other).text, format_size(memory->total).text,
                      format_size(memory->capacity).text,
                      memory->total > memory->capacity ? " OVER" : "");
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
