#include "export/summary.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

double summary_unit(unsigned traits, const Settings *settings, bool batch_known, const char **unit)
{
    bool tokens = traits & COUNTS_TOKENS;
    *unit = tokens ? "tokens/s" : batch_known ? "samples/s" : "batches/s";
    return traits & DECODES ? settings->output_len : tokens ? settings->seq_len : 1;
}

Label summary_figure(double throughput)
{
    return throughput < 1000 ? format_figure(throughput) : format_grouped(throughput);
}

Label summary_throughput(const Setup *setup, double samples_per_s)
{
    const char *unit;
    double per_sample = summary_unit(setup->traits, &setup->settings, setup->batch_known, &unit);
    return label_of("%s %s", summary_figure(samples_per_s * per_sample).text, unit);
}

Label summary_pace(const Prediction *prediction)
{
    if (prediction_decodes(prediction))
        return summary_tpot(&prediction->serving);
    return label_of("%s %s", isnan(prediction->step_ms) ? "period" : "step",
                    format_duration(prediction_cost_ms(prediction)).text);
}

Label summary_fit(const Setup *setup, const Prediction *prediction)
{
    const Memory *memory = &prediction->ranks[prediction->fullest_rank].memory;
    if (prediction->tight)
        return label_of("tight");
    if (prediction->fits)
        return label_of(setup->parameters_known && setup->saved_known ? "fits" : "memory unknown");
    return label_of("%s is %s over",
                    prediction_rank_name(prediction, prediction->fullest_rank).text,
                    format_size(memory_excess_bytes(memory)).text);
}

static Label named_span(const char *name, GpuSpan gpus)
{
    if (gpus.count == 1)
        return label_of("%s %d", name, gpus.first);
    return label_of("%s %d-%d", name, gpus.first, gpus.first + gpus.count - 1);
}

Label summary_gpus(GpuSpan gpus)
{
    return named_span("GPU", gpus);
}

Label summary_rank_gpus(const Setup *setup, const Placement *placement)
{
    bool mixed = setup->variants.device_count > 1;
    return named_span(mixed ? placement_gpu(setup, placement)->name.text : "GPU", placement->gpus);
}

Label summary_outcome(const Outcome *outcome, const Prediction *prediction)
{
    const char *among = outcome->kept_shape ? " cuts" : outcome->piped ? " pipeline" : "";
    if (!outcome->ran)
        return NO_LABEL;
    if (!prediction->fits)
        return label_of(outcome->kept_shape
                            ? (outcome->proven ? "no cuts fit" : "no cuts that fit were found")
                        : outcome->proven    ? "no plan fits"
                        : outcome->timed_out ? "no plan that fits was found in time"
                                             : "no plan that fits was found");
    if (outcome->headroom_price)
        return label_of("kept, as using the headroom gains %s",
                        format_gain(outcome->headroom_price).text);
    if (prediction->tight)
        return label_of(outcome->proven ? "nothing leaves the headroom"
                                        : "nothing found leaves the headroom");
    if (prediction->serving.too_slow)
        return label_of(outcome->proven ? "nothing meets max-tpot"
                                        : "nothing found meets max-tpot");
    if (outcome->proven)
        return label_of("proven best%s", among);
    if (!(outcome->lower_bound_ms > 0))
        return label_of("best found");
    double gap = prediction_cost_ms(prediction) / outcome->lower_bound_ms - 1;
    return label_of("within %s%% of the best%s", format_figure(ceil(1e4 * gap) / 100).text, among);
}

/* Times from an unknown device are not the default GPU's, so that is not named unless asked for. */
static bool hides_gpu(const Setup *setup)
{
    return setup->has_times && !setup->origin_known && !setting_given(&setup->settings, SET_GPU) &&
           !setting_given(&setup->settings, SET_HARDWARE);
}

static void put_ranks_gpus(const Study *study, Buffer *text)
{
    const Prediction *prediction = study->prediction;
    Strings names = {0};
    int *counts = NEW(int, prediction->rank_count);
    for (int r = 0; r < prediction->rank_count; r++) {
        const Placement *placement = &prediction->ranks[r].placement;
        const char *name = placement_gpu(study->setup, placement)->name.text;
        strings_add_once(&names, "%s", name);
        counts[strings_find(&names, name)] += placement->gpus.count;
    }
    for (int i = 0; i < names.count; i++)
        buffer_printf(text, "%s%d x %s", i ? " + " : "", counts[i], names.items[i]);
    strings_free(&names);
    free(counts);
}

char *summary_hardware(const Study *study)
{
    const Setup *setup = study->setup;
    int gpus = setup->settings.gpus;
    bool one_cluster = setup->hardware.cluster_count == 1;
    Buffer text = {0};
    if (hides_gpu(setup))
        buffer_printf(&text, "%d GPU%s", gpus, text_plural(gpus));
    else if (one_cluster)
        cluster_put_gpus(setup_cluster(setup), gpus, &text);
    else
        put_ranks_gpus(study, &text);
    if (one_cluster || setup->settings.bandwidth > 0) {
        buffer_puts(&text, ", ");
        cluster_put_links(setup_cluster(setup), gpus, &text);
    }
    return buffer_take(&text);
}

Label summary_cut(const Study *study, int cut)
{
    const StagePrediction *before = &study->prediction->stages[cut - 1];
    double known = study->setup->outputs_known ? 1 : NAN;
    double own_rate = hardware_cut_rate(&study->setup->hardware, cut);
    double ms = study->shows_decode ? before->decode.send_ms : before->transfer.send_ms;
    return label_of("%s, %s%s%s",
                    format_size(known * study_shown_share(study) * before->traffic.bytes).text,
                    format_duration(known * ms).text, own_rate > 0 ? " at " : "",
                    own_rate > 0 ? format_rate(own_rate).text : "");
}

Label summary_recomputation(const Study *study, int stage)
{
    const StagePrediction *own = &study->prediction->stages[stage];
    const int *before = study->predictor->sums.blocks_before, *first = &study->plan->first[stage];
    int mode = study->setup->variants.items[own->pricing.variant].recompute;
    if (own->rest < first[1])
        return label_of("recompute %d of %d", own->pricing.blocks,
                        before[first[1]] - before[first[0]]);
    return mode == RECOMPUTE_NONE ? NO_LABEL
                                  : label_of("recompute %s", setting_choice(SET_RECOMPUTE, mode));
}

Label summary_per_gpu(const Prediction *prediction)
{
    double tokens_per_s = prediction_decodes(prediction) ? prediction->serving.output_tokens_per_s
                                                         : prediction->tokens_per_s;
    return isnan(tokens_per_s)
               ? NO_LABEL
               : label_of("%s tokens/s/GPU", summary_figure(tokens_per_s / prediction->gpus).text);
}

Label summary_mfu(const Prediction *prediction)
{
    return isnan(prediction->mfu)
               ? NO_LABEL
               : label_of("MFU %.*f%%", prediction->mfu < 0.0995, 100 * prediction->mfu);
}

Label summary_budget(const Prediction *prediction)
{
    if (isnan(prediction->days))
        return NO_LABEL;
    bool brief = prediction->days < 1;
    Label cost = isnan(prediction->cost)
                     ? NO_LABEL
                     : label_of(", cost %s", summary_figure(prediction->cost).text);
    return label_of("%s %s%s", summary_figure(prediction->days * (brief ? 24 : 1)).text,
                    brief ? "hours" : "days", cost.text);
}

Label summary_range(ErrorRange range)
{
    return range.runs
               ? label_of("%+.0f%% to %+.0f%%", 100 * (range.low - 1), 100 * (range.high - 1))
               : NO_LABEL;
}

char *summary_trust(const Setup *setup)
{
    Trust trust = trust_of(setup);
    if (setup->settings.time_factor != 1)
        return text_copy("times are calibrated to your own run");
    if (!trust.time.runs)
        return text_copy("no measured runs are like this one, so its error is unknown");
    Buffer text = {0};
    buffer_printf(
        &text, "of %.0f measured runs like it (%s%s), four in five took %s on the predicted time",
        trust.time.runs, trust_kind(setup, trust.same_gpu).text,
        trust.same_gpu ? "" : ", on other GPUs", summary_range(trust.time).text);
    if (trust.first_token.runs)
        buffer_printf(&text, "; of %.0f, %s on the time to the first token", trust.first_token.runs,
                      summary_range(trust.first_token).text);
    else if (trust.memory.runs)
        buffer_printf(&text, "; of %.0f, %s on the memory", trust.memory.runs,
                      summary_range(trust.memory).text);
    else if (setup->traits & TRAINS)
        buffer_puts(&text, "; none gives its memory");
    return buffer_take(&text);
}

char *summary_no_pipeline(const Study *study)
{
    const Trial *pipeline = study->pipeline;
    if (!pipeline || !pipeline->model)
        return NULL;
    Buffer text = {0};
    double behind = 1 - pipeline->merit / prediction_merit(study->setup, study->prediction);
    buffer_printf(&text, "no pipeline is best here: the best pipeline%s, of %d stages on %d GPUs, ",
                  pipeline->outcome.proven ? "" : " found", pipeline->plan.stage_count,
                  pipeline->gpus);
    if (pipeline->fits)
        buffer_printf(&text, "is %.*f%% behind", behind < 0.0995, 100 * fmax(0, behind));
    else
        buffer_puts(&text, "does not fit");
    return buffer_take(&text);
}

/* "serve 1024+256 c=64" or "1f1b m=16 b=1 v=2". */
static void put_batches(Buffer *out, const Settings *settings, Batches batches)
{
    buffer_puts(out, setting_choice(SET_SCHEDULE, settings->schedule));
    if (batches.concurrency > 0) {
        buffer_printf(out, " %d+%d c=%.0f", settings->seq_len, settings->output_len,
                      batches.concurrency);
        return;
    }
    if (settings->schedule != SCHEDULE_PIPEDREAM)
        buffer_printf(out, " m=%d", batches.microbatches);
    if (batches.size_known)
        buffer_printf(out, " b=%d", settings->microbatch_size);
    if (settings->chunks > 1)
        buffer_printf(out, " v=%d", settings->chunks);
}

char *summary_schedule(const Study *study)
{
    const Prediction *prediction = study->prediction;
    return summary_job(&study->setup->settings,
                       (Batches){.size_known = study->setup->batch_known,
                                 .microbatches = prediction->microbatches,
                                 .concurrency = prediction->serving.concurrency});
}

char *summary_job(const Settings *settings, Batches batches)
{
    Buffer text = {0};
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].is_degree && setting_changed(settings, id))
            buffer_printf(&text, "%s=%.0f ", setting_table[id].name, setting_number(settings, id));
    put_batches(&text, settings, batches);
    for (int id = 0; id < SETTING_COUNT; id++) {
        const char *tag = setting_table[id].tag;
        bool is_off = setting_table[id].choices && tag && !text_ends(tag, "=") &&
                      !setting_number(settings, id);
        if (!tag || is_off || !setting_changed(settings, id))
            continue;
        char *value =
            per_stage_varies(settings, id) ? text_copy("mixed") : setting_text(settings, id);
        buffer_printf(&text, " %s%.*s", tag + text_equal(tag, "="),
                      text_ends(tag, "=") ? (int)strcspn(value, ",") : 0, value);
        free(value);
    }
    return buffer_take(&text);
}

Label summary_running(const Serving *serving)
{
    if (serving->running < serving->concurrency)
        return label_of("%s of %s run", format_grouped(serving->running).text,
                        format_grouped(serving->concurrency).text);
    return label_of("%s run%s", format_grouped(serving->running).text,
                    serving->running == 1 ? "s" : "");
}

Label summary_ttft(const Serving *serving)
{
    return isnan(serving->ttft_ms) ? NO_LABEL
                                   : label_of("TTFT %s", format_duration(serving->ttft_ms).text);
}

Label summary_tpot(const Serving *serving)
{
    return isnan(serving->tpot_ms) ? NO_LABEL
                                   : label_of("TPOT %s", format_duration(serving->tpot_ms).text);
}
