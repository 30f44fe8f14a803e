#include "predict/steps.h"

#include <math.h>

Job step_decode_job(const Setup *setup, double requests)
{
    Job job = setup->job;
    Workload *work = &job.workload;
    work->phase = PHASE_DECODE;
    work->samples = requests;
    work->context = work->seq_len + (work->output_len - 1) / 2;
    work->seq_len = 1;
    return job;
}

/* A chunk counts as a share of a whole prompt, and so as the mean of its chunks. */
static Job prompt_job(const Setup *setup, double tokens)
{
    Job job = setup->job;
    job.workload.samples = tokens / job.workload.seq_len;
    return job;
}

/* One step's layers, as they are priced in turn. */
typedef struct {
    StepSize size;
    Job decoding, prompting;
    PricedOps priced;
} Pricer;

/* *context_ms gets the part that goes by each request's own context. */
static StepTime time_phase(Pricer *pricer, const Job *job, int layer, const Device *device,
                           double *context_ms)
{
    PricedOps *priced = &pricer->priced;
    layer_price(job, layer, device, RECOMPUTE_NONE, priced);
    StepTime time = {.ms = priced->total.load.forward_ms};
    *context_ms = 0;
    for (int i = 0; i < priced->ops.count; i++) {
        const Op *op = &priced->ops.items[i];
        double ms = priced->shares[i].forward_ms;
        *context_ms += op->kind == OP_ATTENTION || op->cache_read_bytes > 0 ? ms : 0;
        time.expert_ms += op->weight.expert ? ms : 0;
    }
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        time.collective_ms[group] = priced->total.collective_ms[group];
    return time;
}

/* In a mixed step all tokens pass the weights together, and each phase attends on its own. */
static StepTime time_layer(Pricer *pricer, int layer, const Device *device)
{
    StepSize size = pricer->size;
    StepTime decode = {0};
    double decode_context_ms = 0, prompt_context_ms;
    if (size.requests > 0)
        decode = time_phase(pricer, &pricer->decoding, layer, device, &decode_context_ms);
    if (!(size.prompt_tokens > 0))
        return decode;
    StepTime mixed = time_phase(pricer, &pricer->prompting, layer, device, &prompt_context_ms);
    double decoding_share = size.requests / (size.requests + size.prompt_tokens);
    mixed.ms += decode_context_ms - decoding_share * prompt_context_ms;
    return mixed.ms > decode.ms ? mixed : decode;
}

static void add_time(StepTime *sum, const StepTime *more)
{
    sum->ms += more->ms;
    sum->expert_ms += more->expert_ms;
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        sum->collective_ms[group] += more->collective_ms[group];
}

/* The last layer that was priced of one list of parts. */
typedef struct {
    const Device *device;
    int layer;
    StepTime time;
} Known;

static const StepTime *known_time(Pricer *pricer, Known *known, int layer, const Device *device)
{
    if (known->device != device || !layers_cost_alike(&pricer->decoding, known->layer, layer))
        *known = (Known){device, layer, time_layer(pricer, layer, device)};
    return &known->time;
}

void steps_time(const Setup *setup, const Plan *plan, const Prediction *prediction, StepSize size,
                StepTime *times)
{
    const Model *model = setup->model;
    double tokens = size.requests + size.prompt_tokens;
    Pricer pricer = {.size = size,
                     .decoding = step_decode_job(setup, size.requests),
                     .prompting = prompt_job(setup, tokens)};
    Known *known = NEW(Known, model->part_list_count);
    for (int s = 0; s < plan->stage_count; s++) {
        const StagePrediction *stage = &prediction->stages[s];
        const Device *device = &setup->variants.devices[prediction->ranks[s].placement.device];
        Traffic traffic = {.bytes = stage->traffic.bytes * tokens / setup->settings.seq_len};
        times[s] = (StepTime){.send_ms = stage_transfer(setup, stage->link, traffic).send_ms};
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++) {
            int layer = plan->order[i];
            add_time(&times[s],
                     known_time(&pricer, &known[model->layers[layer].parts], layer, device));
        }
    }
    free(known);
    priced_ops_free(&pricer.priced);
}
