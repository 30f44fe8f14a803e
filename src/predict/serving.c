#include "predict/serving.h"

#include "predict/cache.h"
#include "predict/ring.h"

#include <math.h>

/* Any plan within max-tpot costs less than this many times a token's time. */
static const double MISSED = 1e12;

const Serving NO_SERVING = {.concurrency = NAN,
                            .running = NAN,
                            .groups = NAN,
                            .batch = NAN,
                            .ttft_ms = NAN,
                            .queue_ms = NAN,
                            .tpot_ms = NAN,
                            .decode_ms = NAN,
                            .output_tokens_per_s = NAN,
                            .host_ms = NAN,
                            .latency_ms = NAN,
                            .cost_ms = NAN};

/* An answer of one token has no later ones; a second would take a round. */
static double token_ms(const Setup *setup, const Ring *ring)
{
    double later_steps = setup->job.workload.output_len - 1;
    return later_steps > 0 ? (ring->cycle_ms - ring->prefill_ms) / later_steps : ring->round_ms;
}

/* For one replica, by bisection; 1 if even that is too slow. */
static double most_within_limit(const Setup *setup, const Plan *plan, const Prediction *prediction)
{
    double low = 1, high = ring_most_running(setup, prediction);
    while (low < high) {
        double middle = ceil((low + high) / 2);
        Ring ring = ring_run(setup, plan, prediction, middle);
        if (token_ms(setup, &ring) <= setup->settings.max_tpot_ms)
            low = middle;
        else
            high = middle - 1;
        ring_free(&ring);
    }
    return low;
}

static double concurrency_of(const Setup *setup, const Plan *plan, const Prediction *prediction)
{
    const Settings *settings = &setup->settings;
    if (setting_given(settings, SET_CONCURRENCY))
        return settings->concurrency;
    bool fills = setting_given(settings, SET_MAX_TPOT) && settings->objective != OBJECTIVE_LATENCY;
    return plan->replicas[0] * (fills ? most_within_limit(setup, plan, prediction) : 1);
}

/* The wait for room counts as if it were spread over the tokens: else the plan with the least cache
 * would win. */
static double latency_ms(const Setup *setup, const Serving *serving)
{
    if (setup->settings.output_len == 1)
        return serving->ttft_ms;
    return serving->tpot_ms * serving->concurrency / serving->running;
}

static double cost_ms(const Setup *setup, const Serving *serving, double period_ms)
{
    if (serving->too_slow)
        return MISSED * serving->tpot_ms;
    return setup->settings.objective == OBJECTIVE_LATENCY ? serving->latency_ms : period_ms;
}

/* Each request gets an equal share of what a group's steps take in a cycle. */
static void share_steps(const StepKind *kind, double groups_per_request, Prediction *prediction)
{
    double steps = kind->count * groups_per_request;
    for (int s = 0; s < prediction->stage_count; s++) {
        RankPrediction *rank = &prediction->ranks[s];
        const StepTime *time = &kind->stages[s];
        rank->compute_share_ms +=
            steps * (time->ms + (s + 1 == prediction->stage_count ? kind->host_ms : 0));
        rank->link_share_ms += steps * time->send_ms;
        rank->busy_ms = rank->compute_share_ms + rank->link_share_ms;
        for (GroupId group = 0; group < GROUP_COUNT; group++)
            rank->collective_share_ms[group] += steps * time->collective_ms[group];
    }
}

/* While a request waits for room, its arrival is dealt with too. */
static Serving serving_of(const Setup *setup, const Ring *ring, double concurrency, double replicas)
{
    const Settings *settings = &setup->settings;
    const ServingEngine *engine = &setup_engine(setup)->serving;
    Serving serving = {.concurrency = concurrency,
                       .running = fmin(concurrency, ring->running * replicas),
                       .groups = ring->groups,
                       .batch = ring->decode.size.requests,
                       .tpot_ms = token_ms(setup, ring),
                       .decode_ms = ring->round_ms,
                       .host_ms = ring->decode.host_ms};
    double arrival_ms = engine->arrival_ms * settings->time_factor +
                        (concurrency > replicas) * engine->waited_steps * ring->round_ms;
    serving.queue_ms = (concurrency / serving.running - 1) * ring->cycle_ms;
    serving.ttft_ms = fmax(arrival_ms, serving.queue_ms) + ring->prefill_ms;
    serving.too_slow =
        setting_given(settings, SET_MAX_TPOT) && serving.tpot_ms > settings->max_tpot_ms;
    serving.latency_ms = latency_ms(setup, &serving);
    return serving;
}

void serving_predict(const Setup *setup, const Plan *plan, Prediction *prediction)
{
    Serving *serving = &prediction->serving;
    double concurrency = concurrency_of(setup, plan, prediction), replicas = plan->replicas[0];
    double running = CLAMP(concurrency / replicas, 1, ring_most_running(setup, prediction));
    Ring ring = ring_run(setup, plan, prediction, running);
    *serving = serving_of(setup, &ring, concurrency, replicas);

    double output_len = setup->settings.output_len;
    prediction->step_ms = NAN;
    prediction->period_ms = (serving->ttft_ms + (output_len - 1) * serving->tpot_ms) / concurrency;
    serving->output_tokens_per_s = 1000 * output_len / prediction->period_ms;
    serving->cost_ms = cost_ms(setup, serving, prediction->period_ms);
    share_steps(&ring.prompt, ring.groups / running / replicas, prediction);
    share_steps(&ring.decode, ring.groups / running / replicas, prediction);
    for (int s = 0; s < plan->stage_count; s++) {
        const StepTime *decode = &ring.decode.stages[s], *prompt = &ring.prompt.stages[s];
        prediction->stages[s].decode = (StageStep){decode->ms, decode->send_ms};
        prediction->stages[s].prompt = (StageStep){prompt->ms, prompt->send_ms};
        cache_hold(&prediction->ranks[s].memory, ceil(running));
    }
    ring_free(&ring);
}
