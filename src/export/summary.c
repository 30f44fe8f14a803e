#include "export/summary.h"

#include <math.h>

double summary_unit(const Model *model, const Settings *settings, bool batch_known,
                    const char **unit)
{
    *unit = model->transformer ? "tokens/s" : batch_known ? "samples/s" : "batches/s";
    return model->transformer ? settings->seq_len : 1;
}

Label summary_figure(double throughput)
{
    return throughput < 1000 ? format_figure(throughput) : format_grouped(throughput);
}

Label summary_throughput(const Setup *setup, double samples_per_s)
{
    const char *unit;
    double per_sample = summary_unit(setup->model, &setup->settings, setup->batch_known, &unit);
    return label_of("%s %s", summary_figure(samples_per_s * per_sample).text, unit);
}

Label summary_pace(const Prediction *prediction)
{
    return label_of("%s %s", isnan(prediction->step_ms) ? "period" : "step",
                    format_duration(prediction_cost_ms(prediction)).text);
}

Label summary_fit(const Setup *setup, const Prediction *prediction)
{
    const Memory *memory = &prediction->ranks[prediction->fullest_rank].memory;
    if (prediction->fits)
        return label_of(setup->parameters_known && setup->saved_known ? "fits" : "memory unknown");
    return label_of("%s is %s over",
                    prediction_rank_name(prediction, prediction->fullest_rank).text,
                    format_size(memory->total - memory->capacity).text);
}

Label summary_gpus(GpuSpan gpus)
{
    if (gpus.count == 1)
        return label_of("GPU %d", gpus.first);
    return label_of("GPU %d-%d", gpus.first, gpus.first + gpus.count - 1);
}

Label summary_outcome(const Outcome *outcome, const Prediction *prediction)
{
    if (!outcome->ran)
        return label_of("%s", "");
    if (!prediction->fits)
        return label_of(outcome->proven ? "no plan fits" : "no plan that fits was found");
    if (outcome->proven)
        return label_of("proven best");
    if (!(outcome->lower_bound_ms > 0))
        return label_of("best found");
    double gap = prediction_cost_ms(prediction) / outcome->lower_bound_ms - 1;
    return label_of("within %s%% of the best", format_figure(ceil(1e4 * gap) / 100).text);
}

char *summary_training(const Settings *settings, bool batch_known, int microbatches)
{
    Buffer text = {0};
    if (settings->tp > 1)
        buffer_printf(&text, "tp=%d ", settings->tp);
    if (settings->ep > 1)
        buffer_printf(&text, "ep=%d ", settings->ep);
    buffer_puts(&text, setting_choice(SET_SCHEDULE, settings->schedule));
    if (settings->schedule != SCHEDULE_PIPEDREAM)
        buffer_printf(&text, " m=%d", microbatches);
    if (batch_known)
        buffer_printf(&text, " b=%d", settings->microbatch_size);
    if (settings->chunks > 1)
        buffer_printf(&text, " v=%d", settings->chunks);
    if (settings->zero)
        buffer_puts(&text, " zero");
    if (settings->recompute != RECOMPUTE_NONE)
        buffer_printf(&text, " recompute=%s", setting_choice(SET_RECOMPUTE, settings->recompute));
    return buffer_take(&text);
}

void summary_put_training(JsonWriter *json, const Settings *settings, bool batch_known,
                          int microbatches)
{
    json_put_string(json, "schedule", setting_choice(SET_SCHEDULE, settings->schedule));
    json_put_number(json, "chunks", settings->chunks);
    json_put_number(json, "tp", settings->tp);
    json_put_number(json, "ep", settings->ep);
    json_put_number(json, "zero", settings->zero);
    json_put_number(json, "microbatches", microbatches);
    json_put_number(json, "microbatch_size", batch_known ? (double)settings->microbatch_size : NAN);
    json_put_string(json, "precision", setting_choice(SET_PRECISION, settings->precision));
    json_put_string(json, "recompute", setting_choice(SET_RECOMPUTE, settings->recompute));
}
