#include "accuracy/runs.h"

#include "base/text.h"
#include "predict/trust.h"
#include "read/hardware_text.h"
#include "read/read.h"

#include <math.h>
#include <string.h>

enum { LEAST_SWEEP = 10 };
static const double SLOW_FROM = 1.5, USUAL_BUDGET = 0.95;

static bool read_arguments(const char *folder, const char *arguments, Settings *settings,
                           Error *error)
{
    Strings words = strings_split(arguments, " ");
    bool ok = words.count % 2 == 0 || fail(error, "each option needs a value");
    for (int i = 0; ok && i < words.count; i += 2) {
        SettingId id;
        const char *flag = words.items[i];
        ok = setting_find(text_starts(flag, "--") ? flag + 2 : flag, &id, error);
        char *value = ok && setting_table[id].type == VALUE_FILE
                          ? text_format("%s/%s", folder, words.items[i + 1])
                          : text_copy(words.items[i + 1]);
        ok = ok && setting_set(settings, id, value, error);
        free(value);
    }
    strings_free(&words);
    return ok;
}

bool run_open(Session *session, const char *folder, const Table *row, Error *error)
{
    Settings settings = settings_default();
    char *path = text_format("%s/%s", folder, table_text(row, "model"));
    bool ok = read_arguments(folder, table_text(row, "arguments"), &settings, error) &&
              (!settings.hardware || read_hardware(&settings, error)) &&
              session_open(session, path, &settings, NULL, error);
    free(path);
    settings_free(&settings);
    return ok;
}

/* That source gives the memory of rank 0 alone. */
static int measured_ranks(const MeasuredRun *run)
{
    return text_equal(run->set, "nanotron") ? 1 : run->session->prediction.rank_count;
}

static void take_prediction(MeasuredRun *run)
{
    const Prediction *prediction = &run->session->prediction;
    run->predicted = (Figures){prediction->step_ms, 0};
    run->fill = 0;
    for (int r = 0; r < prediction->rank_count; r++) {
        const Memory *memory = &prediction->ranks[r].memory;
        run->fill = fmax(run->fill, memory->total / memory->capacity);
        if (r < measured_ranks(run))
            run->predicted.peak_bytes = fmax(run->predicted.peak_bytes, memory->total);
    }
}

static bool add_run(const char *folder, const Table *row, MeasuredRuns *runs, Error *error)
{
    APPEND(
        runs->items, runs->count,
        (MeasuredRun){.set = text_copy(table_text(row, "set")),
                      .id = text_copy(table_text(row, "id")),
                      .session = NEW(Session, 1),
                      .measured = {table_number(row, "step_ms"), table_number(row, "peak_bytes")},
                      .reference = {table_number(row, "reference_step_ms"),
                                    table_number(row, "reference_peak_bytes")},
                      .out_of_memory = text_equal(table_text(row, "outcome"), "oom")});
    MeasuredRun *run = &runs->items[runs->count - 1];
    strings_add_once(&runs->sets, "%s", run->set);
    if (!run_open(run->session, folder, row, error))
        return false;
    run->gpu = setup_cluster(run->session->setup)->kinds[0].gpu.name;
    take_prediction(run);
    return true;
}

static bool same_sweep(const MeasuredRun *a, const MeasuredRun *b)
{
    size_t length = strcspn(a->id, "/");
    return strcspn(b->id, "/") == length && strncmp(a->id, b->id, length) == 0 &&
           text_equal(a->set, b->set);
}

bool runs_read(const char *folder, MeasuredRuns *runs, Error *error)
{
    Table table;
    bool ok = table_open(&table, folder, "runs.csv", error);
    while (ok && table_next(&table))
        ok =
            add_run(folder, &table, runs, error) || fail_at(error, "%s:%d", table.path, table.line);
    table_close(&table);
    for (MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        run->best_ms = run->measured.step_ms;
        for (const MeasuredRun *other = runs->items; other < runs->items + runs->count; other++)
            if (same_sweep(run, other))
                run->best_ms = fmin(run->best_ms, other->measured.step_ms);
    }
    return ok;
}

void runs_free(MeasuredRuns *runs)
{
    for (MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        free(run->set);
        free(run->id);
        session_free(run->session);
        free(run->session);
    }
    free(runs->items);
    strings_free(&runs->sets);
}

void run_predict_again(Session *session, const char *like, const Constants *constants)
{
    Setup *setup = session->setup;
    Engine *engine = &setup->job.workload.engine;
    Gpu *gpu = &setup->hardware.clusters[0].kinds[0].gpu;
    constants_apply(constants, like, gpu_figures, gpu);
    constants_apply(constants, gpu->name.text, gpu_figures, gpu);
    constants_apply(constants, engine->name.text, engine_figures, engine);
    setup_price(setup);
    prefix_sums_free(&session->predictor.sums);
    predict(&session->predictor, &session->now.plan, &session->prediction, NULL);
}

void run_predict(MeasuredRun *run, const Constants *constants)
{
    run_predict_again(run->session, run->gpu.text, constants);
    take_prediction(run);
}

bool run_is_slow(const MeasuredRun *run)
{
    return run->measured.step_ms > SLOW_FROM * run->best_ms;
}

static int compare_numbers(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double quantile(double *values, int count, double share)
{
    if (!count)
        return NAN;
    qsort(values, count, sizeof *values, compare_numbers);
    double place = share * (count - 1), low = values[(int)floor(place)];
    return low + (values[(int)ceil(place)] - low) * (place - floor(place));
}

Score score_of(double *errors, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += errors[i];
    return (Score){.count = count,
                   .mean = count ? sum / count : NAN,
                   .median = quantile(errors, count, 0.5),
                   .worst = quantile(errors, count, 1),
                   .reference_mean = NAN};
}

bool run_is_of_kind(const Setup *setup, const char *kind)
{
    return text_equal(trust_kind(setup, true).text, kind) ||
           text_equal(trust_kind(setup, false).text, kind);
}

void ratios_write(const char *kind, const char *figure, double *ratios, int count, Buffer *out)
{
    if (count < LEAST_RUNS)
        return;
    if (kind)
        buffer_printf(out, "\n[%s]\n", kind);
    buffer_printf(out, "%s_runs = %d\n%s_low = %.3f\n%s_high = %.3f\n", figure, count, figure,
                  quantile(ratios, count, 0.1), figure, quantile(ratios, count, 0.9));
}

static double percent_off(Figures guess, Figures measured, bool memory)
{
    double ratio =
        memory ? guess.peak_bytes / measured.peak_bytes : guess.step_ms / measured.step_ms;
    return 100 * fabs(ratio - 1);
}

Score runs_score(const MeasuredRuns *runs, const char *set, bool memory)
{
    double *errors = NEW(double, runs->count), reference_sum = 0;
    int count = 0;
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        double error = percent_off(run->predicted, run->measured, memory);
        if (!text_equal(run->set, set) || isnan(error) || (!memory && run_is_slow(run)))
            continue;
        errors[count++] = error;
        reference_sum += percent_off(run->reference, run->measured, memory);
    }
    Score score = score_of(errors, count);
    score.reference_mean = count ? reference_sum / count : NAN;
    free(errors);
    return score;
}

/* Does nothing unless `first` begins a sweep. */
static void pick_from_sweep(const MeasuredRuns *runs, const MeasuredRun *first, Guidance *guidance)
{
    const MeasuredRun *pick = NULL;
    int size = 0;
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        if (!same_sweep(first, run))
            continue;
        if (run < first)
            return;
        size++;
        if (run->fill <= USUAL_BUDGET &&
            (!pick || run->predicted.step_ms < pick->predicted.step_ms))
            pick = run;
    }
    if (size < LEAST_SWEEP)
        return;
    guidance->sweeps++;
    if (pick && !pick->out_of_memory)
        guidance->pick_loss += 100 * (pick->measured.step_ms / pick->best_ms - 1);
    else
        guidance->failed_picks++;
}

Guidance runs_guidance(const MeasuredRuns *runs)
{
    Guidance guidance = {0};
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        pick_from_sweep(runs, run, &guidance);
        guidance.ran += !run->out_of_memory;
        guidance.refused += !run->out_of_memory && run->fill > 1;
        guidance.out_of_memory += run->out_of_memory;
        guidance.accepted += run->out_of_memory && run->fill <= USUAL_BUDGET;
    }
    guidance.pick_loss /= MAX(1, guidance.sweeps - guidance.failed_picks);
    return guidance;
}
