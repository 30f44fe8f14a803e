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

static void print_errors(const Trials *trials, const char *set, bool memory)
{
    Score score = trials_score(trials, set, memory);
    if (score.count)
        printf("%-15s %-12s %5d %7.1f%% %7.1f%% %7.1f%% %14s\n", set,
               memory ? "peak memory" : "step time", score.count, score.mean, score.median,
               score.worst,
               isnan(score.reference_mean) ? "-" : label_of("%.1f%%", score.reference_mean).text);
}

static void print_table(const Trials *trials)
{
    printf("%-15s %-12s %5s %8s %8s %8s %14s\n", "set", "figure", "runs", "mean", "median", "worst",
           "authors' mean");
    for (int s = 0; s < trials->sets.count; s++) {
        print_errors(trials, trials->sets.items[s], false);
        print_errors(trials, trials->sets.items[s], true);
    }
}

static void print_rows(const Trials *trials)
{
    puts("set,id,step_ms,predicted_step_ms,peak_bytes,predicted_peak_bytes");
    for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++)
        printf("%s,%s,%.2f,%.2f,%.0f,%.0f\n", trial->set, trial->id, trial->measured.step_ms,
               trial->predicted.step_ms, trial->measured.peak_bytes, trial->predicted.peak_bytes);
}

/* Predicts the runs of this fold, or all, again. Profiles bring their own times. */
static bool refit(Trials *trials, const char *gpu, int fold, Error *error)
{
    char *constants = fit_constants(trials, gpu, fold, error);
    bool ok = constants != NULL;
    for (Trial *trial = trials->items; ok && trial < trials->items + trials->count; trial++)
        if (text_equal(trial->state.settings.gpu, gpu) &&
            (fold == ALL_FOLDS || trial_fold(trial) == fold))
            ok = trial_predict(trial, constants, error);
    if (ok && fold == ALL_FOLDS)
        printf("[%s]\n%s\n", gpu, constants);
    free(constants);
    return ok;
}

static bool estimates_on(const Trials *trials, const char *gpu)
{
    for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++)
        if (trial->state.model->transformer && text_equal(trial->state.settings.gpu, gpu))
            return true;
    return false;
}

static bool refit_all(Trials *trials, int first_fold, int end_fold, Error *error)
{
    Strings gpus = {0};
    gpu_names(&gpus);
    bool ok = true;
    for (int i = 0; i < gpus.count; i++)
        for (int fold = first_fold; ok && fold < end_fold; fold++)
            ok = !estimates_on(trials, gpus.items[i]) || refit(trials, gpus.items[i], fold, error);
    strings_free(&gpus);
    return ok;
}

static bool score(Trials *trials, const char *mode, Error *error)
{
    if (!trials_predict(trials, error))
        return false;
    if (text_equal(mode, "--rows")) {
        print_rows(trials);
        return true;
    }
    bool ok = text_equal(mode, "--fit") ? refit_all(trials, ALL_FOLDS, 0, error)
              : text_equal(mode, "--held-out")
                  ? refit_all(trials, 0, FOLDS, error)
                  : !mode || fail_usage(error, "unknown option %s", mode);
    if (ok)
        print_table(trials);
    return ok;
}

int main(int argc, char **argv)
{
    Trials trials = {0};
    Error error = {0};
    bool ok = (argc == 2 || argc == 3 ||
               fail_usage(&error, "usage: accuracy FOLDER [--rows | --fit | --held-out]")) &&
              trials_read(argv[1], &trials, &error) && score(&trials, argv[2], &error);
    if (!ok)
        fprintf(stderr, "accuracy: %s\n", error.message);
    trials_free(&trials);
    return ok ? STATUS_OK : (int)error.status;
}
