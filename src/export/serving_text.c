#include "export/serving_text.h"

#include "base/text.h"
#include "export/summary.h"
#include "predict/cache.h"

#include <math.h>

static void explain_token(const Study *study, Buffer *out)
{
    const Prediction *prediction = study->prediction;
    const Serving *serving = &prediction->serving;
    bool stalls = serving->tpot_ms > 1.005 * serving->decode_ms;
    buffer_printf(out, "  A token takes %s", format_duration(serving->tpot_ms).text);
    if (stalls)
        buffer_printf(out, ": %s", format_duration(serving->decode_ms).text);
    buffer_printf(out, " to decode a batch of %s",
                  format_exact(round(10 * serving->batch) / 10).text);
    if (stalls)
        buffer_printf(out, ", and %s in stalls for the prompts of other requests",
                      format_duration(serving->tpot_ms - serving->decode_ms).text);
    buffer_puts(out, ".\n");
    if (serving->too_slow)
        buffer_printf(out, "  That is more than max-tpot %g: lower the concurrency, or raise tp.\n",
                      study->setup->settings.max_tpot_ms);
    if (prediction->stage_count == 1)
        return;
    buffer_printf(out,
                  "  Each token passes the %d stages in turn, so cuts add room and little speed. ",
                  prediction->stage_count);
    if (serving->groups > 1)
        buffer_printf(
            out, "The requests go round in %.0f groups, and each group reads all the weights.\n",
            serving->groups);
    else
        buffer_puts(out, "With one group of requests, one stage decodes at a time.\n");
}

static void explain_queue(const Study *study, Buffer *out)
{
    const Prediction *prediction = study->prediction;
    const Serving *serving = &prediction->serving;
    const Settings *settings = &study->setup->settings;
    double room = floor(prediction->kv_tokens / cache_request_tokens(study->setup));
    double running = serving->running / study->plan->replicas[0];
    if (!isnan(room))
        buffer_printf(out, "  The cache of a replica has room for %s request%s of %s tokens.\n",
                      format_grouped(room).text, room == 1 ? "" : "s",
                      format_grouped(cache_request_tokens(study->setup)).text);
    if (!(serving->running < serving->concurrency))
        return;
    buffer_printf(out, "  Only %s, and the others wait for %s: %s.\n",
                  summary_running(serving).text, format_duration(serving->queue_ms).text,
                  running >= room ? "make room with kv-precision, memory-fraction or more GPUs"
                  : running >= settings->max_requests
                      ? "raise max-requests"
                      : "steps are full of prompts, so raise prefill-chunk");
}

void serving_explain(const Study *study, Buffer *out)
{
    explain_token(study, out);
    explain_queue(study, out);
}

#define LOAD_ROW "  %-12s %10s %10s %10s%s\n"

void serving_explain_load(const Study *study, Buffer *out)
{
    static const double factors[] = {0.25, 0.5, 1, 2, 4};
    double now = study->prediction->serving.concurrency, last = 0;
    buffer_printf(out, "\nThe same plan under other loads; ':frontier' compares plans\n" LOAD_ROW,
                  "concurrency", "tokens/s", "TTFT", "TPOT", "");
    for (int i = 0; i < COUNT_OF(factors); i++) {
        double concurrency = fmin(ceil(factors[i] * now), setting_table[SET_CONCURRENCY].most);
        Settings settings = settings_with(&study->setup->settings, SET_CONCURRENCY, concurrency);
        Trial trial;
        if (concurrency == last ||
            !trial_predict(&trial, study->setup->model, &settings, study->plan, NULL))
            continue;
        const Serving *serving = &trial.serving;
        buffer_printf(out, LOAD_ROW, format_grouped(concurrency).text,
                      summary_figure(serving->output_tokens_per_s).text,
                      format_duration(serving->ttft_ms).text,
                      format_duration(serving->tpot_ms).text,
                      serving->running < serving->concurrency
                          ? label_of("  only %s", summary_running(serving).text).text
                          : "");
        trial_free(&trial);
        last = concurrency;
    }
}
