#include "accuracy/serving_fit.h"

#include "accuracy/decode_kernels.h"
#include "base/text.h"
#include "predict/trust.h"

#include <math.h>

#define GPU_KEYS "stream_efficiency serving_sustained"
/* Few runs have experts or narrow weights, so the engines share these. */
#define SHARED_KEYS                                                                                \
    "expert_products expert_reads expert_launch packed_reads dequantized_products "                \
    "block_cast_launch collective_ramp"
#define ENGINE_KEYS                                                                                \
    "products fp8_products fp4_products attention weight_reads cache_reads collectives launches "  \
    "operator_overhead request_overhead arrival_overhead waited_steps bunched held_up"
#define LLAMA_CPP_KEYS                                                                             \
    "packed_reads dequantized_products multiprocessor_bandwidth transfer_overhead pointwise"

/* Of a GPU that has constants of its own. */
enum { LEAST_GPU_RUNS = 8 };

/* One figure of one run. */
typedef struct {
    ServedRun *run;
    ServedFigure figure;
} Observation;

static const Setup *setup_of(const ServedRun *run)
{
    return run->session->setup;
}

static double observation_error(void *subject, const Constants *constants)
{
    const Observation *seen = subject;
    served_predict(seen->run, constants);
    return log(seen->run->predicted[seen->figure] / seen->run->measured[seen->figure]);
}

/* Of those that give this figure; with `others`, only of engines other than llama.cpp. */
static int runs_on(const ServedRuns *runs, const char *gpu, ServedFigure figure, bool others)
{
    int count = 0;
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        count += run->measured[figure] > 0 && text_equal(setup_of(run)->settings.gpu, gpu) &&
                 !(others && setup_of(run)->settings.engine == ENGINE_LLAMA_CPP);
    return count;
}

/* llama.cpp's kernels say little of other engines', so its runs do not part a GPU from the one that
 * it is like. A launch shows only in a token's time. */
static void list_gpu_constants(const ServedRuns *runs, const ServedRun *run, Constants *constants)
{
    const char *gpu = setup_of(run)->settings.gpu;
    int token_runs = runs_on(runs, gpu, SERVED_TPOT, true);
    if (token_runs + runs_on(runs, gpu, SERVED_THROUGHPUT, *run->like.text) >= LEAST_GPU_RUNS)
        constants_add(constants, gpu, false, GPU_KEYS);
    if (token_runs >= LEAST_GPU_RUNS)
        constants_add(constants, gpu, false, "replay_overhead");
}

static void list_constants(const ServedRuns *runs, Constants *constants)
{
    constants_add(constants, "server", true, SHARED_KEYS);
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++) {
        const Settings *settings = &setup_of(run)->settings;
        constants_add(constants, setting_choice(SET_ENGINE, settings->engine), true,
                      settings->engine == ENGINE_LLAMA_CPP ? ENGINE_KEYS " " LLAMA_CPP_KEYS
                                                           : ENGINE_KEYS);
        list_gpu_constants(runs, run, constants);
    }
}

/* A first token's time goes more by how the requests arrive than by the engine. */
static Sample sample_of(Observation *seen)
{
    const Setup *setup = setup_of(seen->run);
    return (Sample){.error = observation_error,
                    .subject = seen,
                    .owners = {setup_engine(setup)->name.text, setup->settings.gpu,
                               seen->run->like.text, "server"},
                    .group = label_of("%s %s", seen->run->set.text, served_names[seen->figure]),
                    .weight = seen->figure == SERVED_TTFT ? 0.7 : 2};
}

/* A run that is far faster than the judgements from which the fit starts did less work than its row
 * says, as with cached prefixes. It is scored, but not fitted to. */
static bool is_stray(ServedRun *run, const Constants *start)
{
    const double most_ratio = 1.6;
    served_predict(run, start);
    return run->predicted[SERVED_TPOT] > most_ratio * run->measured[SERVED_TPOT];
}

/* `left_out` names a model, or is NULL. */
static Constants fit_without(ServedRuns *runs, const DecodeKernels *kernels, const char *left_out)
{
    Constants constants = {0};
    Samples samples = {0};
    Observation *observations = NEW(Observation, runs->count * SERVED_FIGURES),
                *seen = observations;
    decode_kernels_add(kernels, &constants, &samples);
    list_constants(runs, &constants);
    for (ServedRun *run = runs->items; run < runs->items + runs->count; run++) {
        if (text_equal(run->model, left_out) || is_stray(run, &constants))
            continue;
        for (ServedFigure figure = 0; figure <= SERVED_THROUGHPUT; figure++)
            if (run->measured[figure] > 0) {
                *seen = (Observation){run, figure};
                APPEND(samples.items, samples.count, sample_of(seen++));
            }
    }
    fit(&constants, 0, &samples);
    free(samples.items);
    free(observations);
    return constants;
}

static void predict_left_out(ServedRuns *runs, const DecodeKernels *kernels)
{
    Strings models = {0};
    ServedRun *results = COPY(runs->items, runs->count);
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        if (setup_of(run)->traits & DECODES)
            strings_add_once(&models, "%s", run->model);
    for (int m = 0; m < models.count; m++) {
        Constants constants = fit_without(runs, kernels, models.items[m]);
        for (ServedRun *run = results; run < results + runs->count; run++)
            if (text_equal(run->model, models.items[m]))
                served_predict(run, &constants);
        free(constants.items);
    }
    free(runs->items);
    runs->items = results;
    strings_free(&models);
}

/* Measured over predicted: the time for a token or, with `first`, to the first. */
static double time_ratio(const ServedRun *run, bool first)
{
    ServedFigure figure = first ? SERVED_TTFT : SERVED_TPOT;
    if (first || run->measured[figure] > 0)
        return run->measured[figure] / run->predicted[figure];
    return run->predicted[SERVED_THROUGHPUT] / run->measured[SERVED_THROUGHPUT];
}

static void write_range(const ServedRuns *runs, const char *kind, bool first, Buffer *out)
{
    double *ratios = NEW(double, runs->count);
    int count = 0;
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        if (!isnan(time_ratio(run, first)) && run_is_of_kind(setup_of(run), kind))
            ratios[count++] = time_ratio(run, first);
    ratios_write(first ? NULL : kind, first ? "first" : "time", ratios, count, out);
    free(ratios);
}

static void write_errors(const ServedRuns *runs, Buffer *out)
{
    Strings kinds = {0};
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        for (int with_gpu = 0; with_gpu < 2 && setup_of(run)->traits & DECODES; with_gpu++)
            strings_add_once(&kinds, "%s", trust_kind(setup_of(run), with_gpu).text);
    for (int k = 0; k < kinds.count; k++) {
        size_t length = out->length;
        write_range(runs, kinds.items[k], false, out);
        if (out->length > length)
            write_range(runs, kinds.items[k], true, out);
    }
    strings_free(&kinds);
}

bool serving_fit(const char *folder, ServedRuns *runs, Buffer *fitted, Buffer *errors, Error *error)
{
    DecodeKernels kernels = {0};
    bool ok = decode_kernels_read(folder, &kernels, error);
    if (ok) {
        Constants constants = fit_without(runs, &kernels, NULL);
        for (ServedRun *run = runs->items; run < runs->items + runs->count; run++)
            served_predict(run, &constants);
        served_print(runs, "Serving, fitted to all runs");
        constants_write(&constants, SERVING_SECTION, fitted);
        free(constants.items);
    }
    if (ok && errors) {
        predict_left_out(runs, &kernels);
        served_print(runs, "Serving, each model left out of the fit");
        write_errors(runs, errors);
    }
    free(kernels.items);
    return ok;
}
