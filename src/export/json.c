/* --json: the plan and its prediction for programs. stagecut(1) lists the fields. */
#include "base/alloc.h"
#include "export/explain.h"
#include "export/summary.h"
#include "export/trial_table.h"

#include <math.h>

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
    json_put_number(json, "parameter_bytes", setup->parameter_bytes);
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
    const Settings *settings = &study->setup->settings;
    json_open_object(json, "settings");
    json_put_string(json, "gpu", settings->gpu);
    json_put_number(json, "gpus", settings->gpus);
    summary_put_training(json, settings, study->setup->batch_known,
                         study->prediction->microbatches);
    json_close_object(json);
}

static const char *timing(bool estimated)
{
    return estimated ? "estimated" : "measured";
}

static void put_layer(JsonWriter *json, const Study *study, int index, int stage)
{
    const Setup *setup = study->setup;
    const LayerCost *cost = &setup->costs[index];
    const Placement *placement =
        &study->prediction->ranks[study->prediction->stages[stage].rank].placement;
    bool trains = !setup->schedule->forward_only, rescaled = placement->slowdown != 1;
    json_open_object(json, NULL);
    json_put_string(json, "id", setup->model->layers[index].id);
    json_put_string(json, "name", setup->model->layers[index].name);
    json_put_number(json, "stage", stage);
    json_put_number(json, "forward_ms", cost->load.forward_ms * placement->slowdown);
    json_put_number(json, "backward_ms",
                    if_known(trains, cost->load.backward_ms * placement->slowdown));
    json_put_number(json, "output_bytes", cost->output_bytes);
    json_put_number(json, "parameter_bytes", cost->parameter_bytes);
    json_put_number(json, "saved_bytes", cost->saved_bytes);
    json_put_string(json, "timing", timing(cost->forward_estimated || rescaled));
    json_put_string(json, "backward_timing",
                    trains ? timing(cost->backward_estimated || rescaled) : NULL);
    json_close_object(json);
}

static void put_stages(JsonWriter *json, const Study *study)
{
    const Plan *plan = study->plan;
    json_open_array(json, "layers");
    for (int s = 0; s < plan->stage_count; s++)
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++)
            put_layer(json, study, plan->order[i], s);
    json_close_array(json);
    json_open_array(json, "stages");
    for (int s = 0; s < plan->stage_count; s++) {
        const StagePrediction *stage = &study->prediction->stages[s];
        bool known = study->setup->outputs_known || s + 1 == plan->stage_count;
        json_open_object(json, NULL);
        json_put_number(json, "replicas", plan->replicas[s]);
        json_put_number(json, "compute_ms", stage->compute_ms);
        json_put_number(json, "send_bytes", if_known(known, stage->send_bytes));
        json_put_number(json, "in_flight", stage->in_flight);
        json_put_number(json, "send_ms", if_known(known, stage->send_ms));
        json_put_number(json, "layers", plan_stage_size(plan, s));
        json_put_number(json, "rank", stage->rank);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_memory(JsonWriter *json, const Setup *setup, const Memory *memory)
{
    json_open_object(json, "memory");
    json_put_number(json, "weights", if_known(setup->parameters_known, memory->weights));
    json_put_number(json, "gradients", if_known(setup->parameters_known, memory->gradients));
    json_put_number(json, "optimizer", if_known(setup->parameters_known, memory->optimizer));
    json_put_number(json, "activations", if_known(setup->saved_known, memory->activations));
    json_put_number(json, "other", memory->other);
    json_put_number(json, "total", memory->total);
    json_put_number(json, "capacity", memory->capacity);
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
        json_put_number(json, "first_gpu", rank->placement.gpus.first);
        json_put_number(json, "gpus", rank->placement.gpus.count);
        json_put_number(json, "busy_ms", rank->busy_ms);
        json_put_number(json, "sync_ms", rank->sync_ms);
        json_put_number(json, "kv_tokens", rank->memory.kv_tokens);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_prediction(JsonWriter *json, const Study *study)
{
    const Prediction *prediction = study->prediction;
    json_open_object(json, "prediction");
    json_put_number(json, "period_ms", prediction->period_ms);
    json_put_number(json, "step_ms", prediction->step_ms);
    json_put_number(json, "samples_per_s", prediction->samples_per_s);
    json_put_number(json, "bubble", prediction->bubble);
    json_put_flag(json, "fits", prediction->fits);
    json_put_number(json, "kv_tokens", prediction->kv_tokens);
    json_put_number(json, "gpus", prediction->gpus);
    json_put_string(json, "limit", prediction_limit(prediction).text);
    json_put_number(json, "gain", study->gain);
    char *misfit = prediction->fits ? NULL : explain_misfit(study);
    json_put_string(json, "misfit", misfit);
    free(misfit);
    json_close_object(json);
}

static void put_outcome(JsonWriter *json, const Outcome *outcome)
{
    json_open_object(json, "optimizer");
    json_put_number(json, "lower_bound_ms", if_known(outcome->ran, outcome->lower_bound_ms));
    if (outcome->ran)
        json_put_flag(json, "proven", outcome->proven);
    else
        json_put_string(json, "proven", NULL);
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
    put_outcome(&json, study->outcome);
    trials_put_json(study->search, &json, "search");
    json_put_strings(&json, "warnings", study->warnings);
    json_close_object(&json);
    return true;
}
