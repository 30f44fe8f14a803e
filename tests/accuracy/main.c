/* Usage: accuracy FOLDER [--rows | --fit | --held-out]
 * Predicts each run of FOLDER/runs.csv and prints the absolute errors of each set.
 *   --rows      prints each run's figures instead, as CSV
 *   --fit       fits the constants of each calibrated GPU anew, and prints them too
 *   --held-out  predicts each run with constants that were fitted without its fold */
#include "accuracy/fit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "hardware/gpu.h"

#include <math.h>
#include <stdio.h>

static void print_errors(const MeasuredRuns *runs, const char *set, bool memory)
{
    Score score = runs_score(runs, set, memory);
    if (score.count)
        printf("%-15s %-12s %5d %7.1f%% %7.1f%% %7.1f%% %14s\n", set,
               memory ? "peak memory" : "step time", score.count, score.mean, score.median,
               score.worst,
               isnan(score.reference_mean) ? "-" : label_of("%.1f%%", score.reference_mean).text);
}

static void print_table(const MeasuredRuns *runs)
{
    printf("%-15s %-12s %5s %8s %8s %8s %14s\n", "set", "figure", "runs", "mean", "median", "worst",
           "authors' mean");
    for (int s = 0; s < runs->sets.count; s++) {
        print_errors(runs, runs->sets.items[s], false);
        print_errors(runs, runs->sets.items[s], true);
    }
}

static void print_rows(const MeasuredRuns *runs)
{
    puts("set,id,step_ms,predicted_step_ms,peak_bytes,predicted_peak_bytes");
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++)
        printf("%s,%s,%.2f,%.2f,%.0f,%.0f\n", run->set, run->id, run->measured.step_ms,
               run->predicted.step_ms, run->measured.peak_bytes, run->predicted.peak_bytes);
}

/* Predicts the runs of this fold, or all, again. Profiles bring their own times. */
static bool refit(MeasuredRuns *runs, const char *gpu, int fold, Error *error)
{
    char *constants = fit_constants(runs, gpu, fold, error);
    bool ok = constants != NULL;
    for (MeasuredRun *run = runs->items; ok && run < runs->items + runs->count; run++)
        if (text_equal(run->state.settings.gpu, gpu) &&
            (fold == ALL_FOLDS || run_fold(run) == fold))
            ok = run_predict(run, constants, error);
    if (ok && fold == ALL_FOLDS)
        printf("[%s]\n%s\n", gpu, constants);
    free(constants);
    return ok;
}

static bool estimates_on(const MeasuredRuns *runs, const char *gpu)
{
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++)
        if (run->state.model->traits & COUNTS_TOKENS && text_equal(run->state.settings.gpu, gpu))
            return true;
    return false;
}

static bool refit_all(MeasuredRuns *runs, int first_fold, int end_fold, Error *error)
{
    Strings gpus = {0};
    gpu_names(&gpus);
    bool ok = true;
    for (int i = 0; i < gpus.count; i++)
        for (int fold = first_fold; ok && fold < end_fold; fold++)
            ok = !estimates_on(runs, gpus.items[i]) || refit(runs, gpus.items[i], fold, error);
    strings_free(&gpus);
    return ok;
}

static bool score(MeasuredRuns *runs, const char *mode, Error *error)
{
    if (!runs_predict(runs, error))
        return false;
    if (text_equal(mode, "--rows")) {
        print_rows(runs);
        return true;
    }
    bool ok = text_equal(mode, "--fit") ? refit_all(runs, ALL_FOLDS, 0, error)
              : text_equal(mode, "--held-out")
                  ? refit_all(runs, 0, FOLDS, error)
                  : !mode || fail_usage(error, "unknown option %s", mode);
    if (ok)
        print_table(runs);
    return ok;
}

int main(int argc, char **argv)
{
    MeasuredRuns runs = {0};
    Error error = {0};
    bool ok = (argc == 2 || argc == 3 ||
               fail_usage(&error, "usage: accuracy FOLDER [--rows | --fit | --held-out]")) &&
              runs_read(argv[1], &runs, &error) && score(&runs, argv[2], &error);
    if (!ok)
        fprintf(stderr, "accuracy: %s\n", error.message);
    runs_free(&runs);
    return ok ? STATUS_OK : (int)error.status;
}
