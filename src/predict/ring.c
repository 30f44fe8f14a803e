#include "predict/ring.h"

#include "predict/cache.h"

#include <math.h>

static double prompt_chunks(const Workload *work)
{
    return ceil(work->seq_len / work->chunk);
}

/* That one request takes part in. */
static double request_steps(const Workload *work)
{
    return prompt_chunks(work) + work->output_len - 1;
}

static double most_groups(const Setup *setup, const Prediction *prediction)
{
    return setup_engine(setup)->serving.fills_ring ? prediction->stage_count : 1;
}

/* A step of so many tokens can feed only so many requests with their prompts. */
double ring_most_running(const Setup *setup, const Prediction *prediction)
{
    const Workload *work = &setup->job.workload;
    double fed = work->chunk * request_steps(work) / (work->seq_len + work->output_len - 1);
    double most =
        fmin(work->most_requests, floor(prediction->kv_tokens / cache_request_tokens(setup)));
    if (setup_engine(setup)->serving.mixes_phases)
        most = fmin(most, floor(fed) * most_groups(setup, prediction));
    return fmax(1, most);
}

/* Prompts come one by one, until every step has some. Where phases do not mix, a step with prompts
 * holds up the decoding. */
static void plan_steps(const Setup *setup, Ring *ring)
{
    const Workload *work = &setup->job.workload;
    double batch = ring->running / ring->groups, steps = request_steps(work);
    StepKind *prompt = &ring->prompt, *decode = &ring->decode;
    prompt->count = fmin(steps, batch * ring->chunks);
    if (setup_engine(setup)->serving.mixes_phases) {
        prompt->size.requests = fmax(0, batch - batch * ring->chunks / prompt->count);
        decode->count = steps - prompt->count;
    } else {
        prompt->count = fmax(prompt->count, batch * work->seq_len / work->chunk);
        decode->count = work->output_len - 1;
    }
    prompt->size.prompt_tokens = batch * work->seq_len / prompt->count;
    decode->size.requests = batch;
}

static void time_kind(const Setup *setup, const Plan *plan, const Prediction *prediction,
                      StepKind *kind)
{
    const Engine *engine = setup_engine(setup);
    kind->stages = NEW(StepTime, plan->stage_count);
    steps_time(setup, plan, prediction, kind->size, kind->stages);
    kind->host_ms = (engine->step_overhead_ms + kind->size.requests * engine->serving.request_ms) *
                    setup->settings.time_factor;
}

/* How many of so many steps have prompts in at least one of so many groups that move together. */
static double steps_held_up(double steps, double with_prompts, double groups)
{
    return steps * (1 - pow(1 - with_prompts / steps, groups));
}

/* Replicas that share experts meet in every layer, so all wait where one has a prompt; but all
 * their GPUs then share its experts' work. */
static void join_replicas(const Setup *setup, int stage_count, Ring *ring)
{
    int replicas = mesh_replica_step(setup->mesh);
    StepKind *prompt = &ring->prompt, *decode = &ring->decode;
    if (replicas == 1)
        return;
    double count = steps_held_up(prompt->count + decode->count, prompt->count, replicas);
    for (int s = 0; s < stage_count; s++) {
        double own_ms = fmax(0, prompt->stages[s].expert_ms - decode->stages[s].expert_ms);
        prompt->stages[s].ms -= own_ms * (1 - prompt->count / count);
    }
    if (setup_engine(setup)->serving.mixes_phases)
        decode->count -= count - prompt->count;
    prompt->count = count;
}

static double stage_ms(const StepKind *kind, int stage, int stage_count)
{
    return kind->stages[stage].ms + kind->stages[stage].send_ms +
           (stage + 1 == stage_count ? kind->host_ms : 0);
}

/* One step through all stages, and the longest of those. */
typedef struct {
    double ms, slowest_ms;
} Passage;

static Passage passage_of(const StepKind *kind, int stage_count)
{
    Passage passage = {0};
    for (int s = 0; s < stage_count; s++) {
        passage.ms += stage_ms(kind, s, stage_count);
        passage.slowest_ms = fmax(passage.slowest_ms, stage_ms(kind, s, stage_count));
    }
    return passage;
}

static double busiest_ms(const Ring *ring, int stage_count)
{
    double most_ms = 0;
    for (int s = 0; s < stage_count; s++)
        most_ms = fmax(most_ms, ring->prompt.count * stage_ms(&ring->prompt, s, stage_count) +
                                    ring->decode.count * stage_ms(&ring->decode, s, stage_count));
    return ring->groups * most_ms;
}

/* A prompt's chunks follow each other through the stages. No step passes another, so a round with a
 * prompt in any group is a long one for the groups behind it. */
static void find_cycle(const Setup *setup, int stage_count, Ring *ring)
{
    const ServingEngine *engine = &setup_engine(setup)->serving;
    Passage prompt = passage_of(&ring->prompt, stage_count);
    Passage decode = passage_of(&ring->decode, stage_count);
    double spacing_ms = fmax(prompt.slowest_ms, prompt.ms / engine->chunks_in_flight);
    double own_ms = prompt.ms + (ring->chunks - 1) * spacing_ms;
    ring->round_ms = fmax(decode.ms, ring->groups * decode.slowest_ms);

    double steps = ring->prompt.count + ring->decode.count;
    double long_steps =
        steps_held_up(steps, ring->prompt.count, 1 + engine->held_up * (ring->groups - 1));
    double later_steps = setup->job.workload.output_len - 1;
    double others_ms = (long_steps - ring->chunks) *
                       fmax(0, own_ms / ring->chunks - (engine->mixes_phases ? ring->round_ms : 0));
    double decoding_ms = later_steps * ring->round_ms;
    ring->cycle_ms = fmax(own_ms + others_ms + decoding_ms, busiest_ms(ring, stage_count));
    double stalled_ms = ring->cycle_ms - own_ms - decoding_ms;
    ring->prefill_ms = own_ms + (later_steps > 0 ? engine->bunched : 1) * stalled_ms;
}

static Ring run_groups(const Setup *setup, const Plan *plan, const Prediction *prediction,
                       double running, double groups)
{
    Ring ring = {
        .running = running, .groups = groups, .chunks = prompt_chunks(&setup->job.workload)};
    plan_steps(setup, &ring);
    time_kind(setup, plan, prediction, &ring.prompt);
    time_kind(setup, plan, prediction, &ring.decode);
    join_replicas(setup, plan->stage_count, &ring);
    find_cycle(setup, plan->stage_count, &ring);
    return ring;
}

/* Groups that would queue for the slowest stage merge, where that is quicker. */
Ring ring_run(const Setup *setup, const Plan *plan, const Prediction *prediction, double running)
{
    double groups = fmin(floor(running), most_groups(setup, prediction));
    Ring ring = run_groups(setup, plan, prediction, running, groups);
    Passage decode = passage_of(&ring.decode, plan->stage_count);
    double fewer = floor(decode.ms / decode.slowest_ms);
    if (!(fewer < groups))
        return ring;
    Ring merged = run_groups(setup, plan, prediction, running, fewer);
    bool quicker = merged.cycle_ms < ring.cycle_ms;
    ring_free(quicker ? &ring : &merged);
    return quicker ? merged : ring;
}

void ring_free(Ring *ring)
{
    free(ring->prompt.stages);
    free(ring->decode.stages);
}
