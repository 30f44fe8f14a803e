/* --json: the plan and its prediction for programs. stagecut-json(5) lists the fields. */
#include "base/alloc.h"
#include "export/explain.h"
#include "export/in_force.h"
#include "export/measured.h"
#include "export/trial_table.h"
#include "predict/trust.h"

#include <math.h>

static void put_bytes(JsonWriter *json, const char *key, double bytes)
{
    json_put_number(json, key, round(bytes));
}

static double if_known(bool known, double value)
{
    return known ? value : NAN;
}

static void put_model(JsonWriter *json, const Setup *setup)
{
    const Model *model = setup->model;
    json_open_object(json, "model");
    json_put_string(json, "name", model->name);
    json_put_string(json, "source_format", model->format);
    json_put_number(json, "parameters", setup->parameters);
    json_put_number(json, "trained_parameters", setup->trained_parameters);
    json_put_flag(json, "exact", !setup->model->guessed);
    put_bytes(json, "parameter_bytes", setup->parameter_bytes);
    json_put_number(json, "forward_flops", setup->forward_flops);
    json_put_string(json, "device", model->device);
    json_open_object(json, "details");
    for (int i = 0; i < model->detail_count; i++)
        json_put_number(json, model->details[i].key, model->details[i].value);
    json_close_object(json);
    json_close_object(json);
}

static void put_settings(JsonWriter *json, const Study *study)
{
    json_open_object(json, "settings");
    in_force_put_json(study, json);
    json_close_object(json);
}

static const char *timing(bool estimated)
{
    return estimated ? "estimated" : "measured";
}

static void put_parts(JsonWriter *json, const Study *study, int position, PricedOps *priced)
{
    Breakdown breakdown;
    study_breakdown(study, &study->setup->job, position, priced, &breakdown);
    json_open_array(json, "parts");
    for (const PartCost *part = breakdown.parts; part < breakdown.parts + breakdown.count; part++) {
        json_open_object(json, NULL);
        json_put_string(json, "name", part->name);
        json_put_number(json, "forward_ms", part->forward_ms);
        json_put_number(json, "backward_ms",
                        if_known(study->setup->traits & TRAINS, part->backward_ms));
        put_bytes(json, "saved_bytes", part->saved_bytes);
        put_bytes(json, "parameter_bytes", part->parameter_bytes);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_layer(JsonWriter *json, const Study *study, int position, int stage,
                      PricedOps *priced)
{
    const Setup *setup = study->setup;
    int index = study->plan->order[position];
    const LayerCost *cost = study_cost(study, position);
    bool trains = setup->traits & TRAINS;
    json_open_object(json, NULL);
    json_put_string(json, "id", setup->model->layers[index].id);
    json_put_string(json, "name", setup->model->layers[index].name);
    json_put_number(json, "stage", stage);
    json_put_number(json, "forward_ms", cost->load.forward_ms);
    json_put_number(json, "backward_ms", if_known(trains, cost->load.backward_ms));
    put_bytes(json, "output_bytes", setup->sizes[index].output_bytes);
    put_bytes(json, "parameter_bytes", setup->sizes[index].parameter_bytes);
    put_bytes(json, "saved_bytes", layer_saved_bytes(cost));
    json_put_string(json, "timing", timing(cost->forward_estimated));
    json_put_string(json, "backward_timing", trains ? timing(cost->backward_estimated) : NULL);
    put_parts(json, study, position, priced);
    json_close_object(json);
}

static void put_stages(JsonWriter *json, const Study *study)
{
    const Plan *plan = study->plan;
    PricedOps priced = {0};
    json_open_array(json, "layers");
    for (int s = 0; s < plan->stage_count; s++)
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++)
            put_layer(json, study, i, s, &priced);
    priced_ops_free(&priced);
    json_close_array(json);
    json_open_array(json, "stages");
    for (int s = 0; s < plan->stage_count; s++) {
        const StagePrediction *stage = &study->prediction->stages[s];
        bool known = study->setup->outputs_known || s + 1 == plan->stage_count;
        json_open_object(json, NULL);
        json_put_number(json, "replicas", plan->replicas[s]);
        json_put_number(json, "compute_ms", stage->compute_ms);
        json_put_number(json, "collective_ms", groups_ms(stage->collective_ms));
        json_put_number(json, "decode_ms",
                        if_known(prediction_decodes(study->prediction), stage->decode.ms));
        put_bytes(json, "send_bytes", if_known(known, stage->traffic.bytes));
        json_put_number(json, "in_flight", stage->in_flight);
        json_put_number(json, "send_ms", if_known(known, stage->transfer.send_ms));
        json_put_number(json, "layers", plan_stage_size(plan, s));
        json_put_number(json, "rank", stage->rank);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_memory(JsonWriter *json, const Setup *setup, const Memory *memory)
{
    json_open_object(json, "memory");
    for (MemoryUse use = 0; use < MEMORY_USES; use++)
        put_bytes(json, memory_use_names[use], memory_known_bytes(setup, memory, use));
    put_bytes(json, "total", memory->total);
    put_bytes(json, "capacity", memory->capacity);
    json_close_object(json);
}

static void put_ranks(JsonWriter *json, const Study *study)
{
    const Setup *setup = study->setup;
    const Prediction *prediction = study->prediction;
    json_open_array(json, "ranks");
    for (int r = 0; r < prediction->rank_count; r++) {
        const RankPrediction *rank = &prediction->ranks[r];
        json_open_object(json, NULL);
        json_open_array(json, "stages");
        for (int c = 0; c < setup->settings.chunks; c++)
            json_put_number(json, NULL,
                            schedule_stage_of(setup->schedule, prediction->rank_count, r, c));
        json_close_array(json);
        put_memory(json, setup, &rank->memory);
        json_put_string(json, "gpu", placement_gpu(setup, &rank->placement)->name.text);
        json_put_number(json, "first_gpu", rank->placement.gpus.first);
        json_put_number(json, "gpus", rank->placement.gpus.count);
        json_put_number(json, "busy_ms", rank->busy_ms);
        json_put_number(json, "sync_ms", rank->sync_ms);
        json_put_number(json, "kv_tokens", rank->memory.kv_tokens);
        put_bytes(json, "cache_bytes", if_known(setup->traits & SERVES, rank->memory.cache));
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_range(JsonWriter *json, const char *key, ErrorRange range)
{
    if (!range.runs) {
        json_put_string(json, key, NULL);
        return;
    }
    json_open_object(json, key);
    json_put_number(json, "runs", range.runs);
    json_put_number(json, "low", range.low);
    json_put_number(json, "high", range.high);
    json_close_object(json);
}

static void put_prediction(JsonWriter *json, const Study *study)
{
    const Prediction *prediction = study->prediction;
    json_open_object(json, "prediction");
    json_put_number(json, "period_ms", prediction->period_ms);
    json_put_number(json, "step_ms", prediction->step_ms);
    json_put_number(json, "samples_per_s", prediction->samples_per_s);
    json_put_number(json, "tokens_per_s", prediction->tokens_per_s);
    json_put_number(json, "ttft_ms", prediction->serving.ttft_ms);
    json_put_number(json, "tpot_ms", prediction->serving.tpot_ms);
    json_put_number(json, "output_tokens_per_s", prediction->serving.output_tokens_per_s);
    json_put_number(json, "running_requests", prediction->serving.running);
    json_put_number(json, "mfu", prediction->mfu);
    json_put_number(json, "bubble", prediction->bubble);
    json_put_flag(json, "fits", prediction->fits);
    json_put_flag(json, "tight", prediction->tight);
    json_put_number(json, "days", prediction->days);
    json_put_number(json, "cost", prediction->cost);
    Trust trust = trust_of(study->setup);
    put_range(json, "time_error", trust.time);
    put_range(json, "ttft_error", trust.first_token);
    put_range(json, "memory_error", trust.memory);
    json_put_number(json, "kv_tokens", prediction->kv_tokens);
    put_bytes(json, "host_bytes", study_host_bytes(study));
    json_put_number(json, "gpus", prediction->gpus);
    json_put_string(json, "limit", prediction_limit(prediction).text);
    json_put_number(json, "gain", study->gain);
    char *misfit = prediction->fits ? NULL : explain_misfit(study);
    json_put_string(json, "misfit", misfit);
    free(misfit);
    json_close_object(json);
}

static void put_verdict(JsonWriter *json, const Outcome *outcome, const char *key, bool value)
{
    if (outcome->ran)
        json_put_flag(json, key, value);
    else
        json_put_string(json, key, NULL);
}

static void put_outcome(JsonWriter *json, const Study *study)
{
    const Outcome *outcome = study->outcome;
    json_open_object(json, "optimizer");
    json_put_number(
        json, "lower_bound_ms",
        if_known(outcome->ran && !study->prediction->serving.too_slow, outcome->lower_bound_ms));
    put_verdict(json, outcome, "proven", outcome->proven);
    put_verdict(json, outcome, "timed_out", outcome->timed_out);
    json_close_object(json);
}

bool export_json(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    JsonWriter json = {out};
    json_open_object(&json, NULL);
    json_put_number(&json, "format", 1);
    put_model(&json, study->setup);
    put_settings(&json, study);
    put_stages(&json, study);
    put_ranks(&json, study);
    put_prediction(&json, study);
    put_outcome(&json, study);
    measured_put_json(study, &json);
    char *arguments = in_force_arguments(study);
    json_put_string(&json, "arguments", arguments);
    free(arguments);
    trials_put_json(study->search, &json, "search");
    trials_put_json(study->changes, &json, "changes");
    json_put_strings(&json, "warnings", study->warnings);
    json_close_object(&json);
    return true;
}
