#include "export/measured.h"

#include "base/text.h"

#include <math.h>

/* About the worst error of the sets of runs that the model is checked against. */
static const double FAR = 1.2;

Pair measured_step(const Study *study)
{
    return (Pair){study->run->log_name ? study->run->measured.step_ms : NAN,
                  study->prediction->step_ms};
}

Pair measured_memory(const Study *study, int rank)
{
    const Prediction *prediction = study->prediction;
    RankMemory peak = run_rank_memory(study->run, rank);
    Pair pair = {isnan(peak.reserved_bytes) ? peak.allocated_bytes : peak.reserved_bytes, NAN};
    for (int r = 0; r < prediction->rank_count; r++) {
        RankMemory logged = run_rank_memory(study->run, r);
        const Memory *memory = &prediction->ranks[r].memory;
        double unseen_bytes =
            isnan(peak.reserved_bytes)
                ? memory->reserve
                : fmin(memory->reserve, setup_engine(study->setup)->context_bytes);
        if (r == rank || (rank < 0 && !isnan(fmax(logged.allocated_bytes, logged.reserved_bytes))))
            pair.predicted = fmax(pair.predicted, memory->total - unseen_bytes);
    }
    return pair;
}

static Pair measured_cache(const Study *study)
{
    return (Pair){study->run->log_name ? study->run->measured.kv_tokens : NAN,
                  study->prediction->kv_tokens};
}

static Pair measured_weights(const Study *study)
{
    Pair pair = {study->run->log_name ? study->run->measured.weight_bytes : NAN, 0};
    for (int r = 0; r < study->prediction->rank_count; r++)
        pair.predicted =
            fmax(pair.predicted, study->prediction->ranks[r].memory.bytes[MEMORY_WEIGHTS]);
    return pair;
}

bool measured_is_far(Pair pair)
{
    return pair.measured > FAR * pair.predicted || pair.predicted > FAR * pair.measured;
}

Label measured_label(const Study *study)
{
    Pair step = measured_step(study), cache = measured_cache(study);
    if (study->run->measured.out_of_memory && isnan(step.measured))
        return label_of("ran out of memory");
    if (!isnan(step.measured))
        return label_of("%s %s", study->as_run ? "measured" : "ran at",
                        format_duration(step.measured).text);
    return isnan(cache.measured) ? NO_LABEL
                                 : label_of("%s KV %s", study->as_run ? "measured" : "ran with",
                                            format_scaled(cache.measured).text);
}

static void list_common_causes(const Study *study, Strings *causes)
{
    const Settings *settings = &study->setup->settings;
    if (!setting_given(settings, SET_GPU) && !settings->hardware)
        strings_add(causes, "the GPU is not %s (--gpu)", settings->gpu);
    if (isnan(run_value(study->run, "gpus")))
        strings_add(causes, "it ran on more than %d GPUs (--gpus)", study->prediction->gpus);
    if (study->setup->model->guessed)
        strings_add(causes, "the model's shape is guessed");
    if (run_value(study->run, "unmodeled") > 0)
        strings_add(causes, "the options that are not modeled");
}

static void list_step_causes(const Study *study, bool slower, Strings *causes)
{
    long steps = study->run->measured.steps;
    if (slower && steps < 5)
        strings_add(causes, "the log has only %ld step%s after warm-up", steps,
                    text_plural((double)steps));
    if (study->prediction->gpus > cluster_host_gpus(setup_cluster(study->setup)))
        strings_add(causes, "a %s network than the GPU's usual one (--inter-bandwidth)",
                    slower ? "slower" : "faster");
    if (slower && study->setup->traits & HAS_EXPERTS)
        strings_add(causes, "experts that are unevenly loaded");
    strings_add(causes, slower ? "waiting for data, the host or one slow GPU"
                               : "samples that are shorter than seq-len, or packed documents");
}

/* Frees the causes. */
static void warn_of_gap(const char *what, Pair pair, Strings *causes, Strings *warnings)
{
    char *list = strings_join(causes, "; ");
    if (measured_is_far(pair))
        strings_add(warnings, "the measured %s is %.2f times the predicted; likely causes: %s",
                    what, pair.measured / pair.predicted, list);
    free(list);
    strings_free(causes);
}

static void warn_of_gaps(const Study *study, Strings *warnings)
{
    Pair step = measured_step(study), memory = measured_memory(study, -1);
    RankMemory peak = run_rank_memory(study->run, -1);
    Strings causes = {0};
    list_common_causes(study, &causes);
    list_step_causes(study, step.measured > step.predicted, &causes);
    warn_of_gap("step", step, &causes, warnings);
    list_common_causes(study, &causes);
    if (peak.reserved_bytes > FAR * peak.allocated_bytes)
        strings_add(&causes, "fragments: only %s of it was in use",
                    format_size(peak.allocated_bytes).text);
    strings_add(&causes,
                memory.measured > memory.predicted
                    ? "unfused kernels, or buffers of the code's own"
                    : "recomputation, offloading or a fused loss that the files do not show");
    warn_of_gap("peak memory", memory, &causes, warnings);
    list_common_causes(study, &causes);
    strings_add(&causes,
                "other weights than the config says (--weights), or another process on the GPU");
    warn_of_gap("KV capacity", measured_cache(study), &causes, warnings);
}

static void warn_of_misfit(const Study *study, Strings *warnings)
{
    const Measured *measured = &study->run->measured;
    int rank = run_full_rank(study->run);
    Label where = rank < 0 ? NO_LABEL
                           : label_of(" on GPU %d, in %s", measured->oom_rank,
                                      prediction_rank_name(study->prediction, rank).text);
    strings_add(warnings, "the run ran out of memory%s (line %ld of the log)%s", where.text,
                measured->oom_line,
                study->as_run && study->prediction->fits
                    ? ", though it is predicted to fit: check --gpu and --memory, and other "
                      "processes on that GPU"
                    : "");
}

void measured_warn(const Study *study, Strings *warnings)
{
    if (study->run->log_name && study->run->measured.out_of_memory)
        warn_of_misfit(study, warnings);
    if (study->run->log_name && study->as_run)
        warn_of_gaps(study, warnings);
}

#define MEASURED_ROW "  %-18s %12s %12s  %s\n"

static void put_row(const Study *study, const char *what, Pair pair, Label (*format)(double),
                    Buffer *out)
{
    if (!isnan(pair.measured))
        buffer_printf(out, MEASURED_ROW, what, format(pair.measured).text,
                      format(pair.predicted).text,
                      isnan(pair.predicted)
                          ? ""
                          : label_of("%s%s", format_gain(pair.predicted / pair.measured).text,
                                     study->as_run && measured_is_far(pair) ? "  a large gap" : "")
                                .text);
}

void measured_explain(const Study *study, Buffer *out)
{
    const JobRun *run = study->run;
    if (!run->log_name)
        return;
    buffer_printf(out, "\n%s\n" MEASURED_ROW,
                  study->as_run ? "The log beside the prediction; ':calibrate' adopts it"
                                : "The log, of the job before these changes, beside the prediction",
                  "", "measured", "predicted", "");
    put_row(study, label_of("step (median of %ld)", run->measured.steps).text, measured_step(study),
            format_duration, out);
    put_row(study, "KV tokens", measured_cache(study), format_grouped, out);
    put_row(study, "weights on a GPU", measured_weights(study), format_size, out);
    for (int r = 0; r < study->prediction->rank_count && study->as_run; r++)
        put_row(study,
                label_of("memory of %s", prediction_rank_name(study->prediction, r).text).text,
                measured_memory(study, r), format_size, out);
    if (!study->as_run)
        put_row(study, "peak memory", measured_memory(study, -1), format_size, out);
}

void measured_put_json(const Study *study, JsonWriter *json)
{
    const JobRun *run = study->run;
    if (!run->log_name) {
        json_put_string(json, "measured", NULL);
        return;
    }
    json_open_object(json, "measured");
    json_put_number(json, "step_ms", run->measured.step_ms);
    json_put_number(json, "peak_bytes", measured_memory(study, -1).measured);
    json_put_number(json, "kv_tokens", run->measured.kv_tokens);
    json_put_number(json, "weight_bytes", run->measured.weight_bytes);
    json_put_flag(json, "as_run", study->as_run);
    json_put_flag(json, "out_of_memory", run->measured.out_of_memory);
    json_put_number(json, "full_gpu",
                    run->measured.oom_rank < 0 ? NAN : (double)run->measured.oom_rank);
    json_open_array(json, "ranks");
    for (const RankMemory *rank = run->measured.ranks;
         rank < run->measured.ranks + run->measured.rank_count; rank++) {
        json_open_object(json, NULL);
        json_put_number(json, "rank", rank->rank);
        json_put_number(json, "allocated_bytes", rank->allocated_bytes);
        json_put_number(json, "reserved_bytes", rank->reserved_bytes);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}
