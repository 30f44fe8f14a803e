/* Usage: accuracy FOLDER MODE
 * Predicts each run of FOLDER/runs.csv and FOLDER/training/runs.csv. MODE is one of:
 *   --score   prints the errors with the constants that are compiled in
 *   --rows    prints each run's figures with those, as CSV
 *   --fit     fits the constants anew to FOLDER/kernels and the runs, and writes data/fitted.ini
 *   --all     also predicts each run with constants that were fitted without its model, and writes
 *             those errors to data/errors.ini */
#include "accuracy/jobs.h"
#include "accuracy/kernels.h"

#include "base/file.h"
#include "base/text.h"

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

static void print_table(const MeasuredRuns *runs, const char *title)
{
    printf("\n%s\n%-15s %-12s %5s %8s %8s %8s %14s\n", title, "set", "figure", "runs", "mean",
           "median", "worst", "authors' mean");
    for (int s = 0; s < runs->sets.count; s++) {
        print_errors(runs, runs->sets.items[s], false);
        print_errors(runs, runs->sets.items[s], true);
    }
    Guidance guidance = runs_guidance(runs);
    printf("the picks of %d of %d sweeps run out of memory; the others are %.1f%% behind the best\n"
           "%d of %d that ran are refused; %d of %d that ran out of memory are accepted\n",
           guidance.failed_picks, guidance.sweeps, guidance.pick_loss, guidance.refused,
           guidance.ran, guidance.accepted, guidance.out_of_memory);
}

static void print_rows(const MeasuredRuns *runs)
{
    puts("set,id,step_ms,predicted_step_ms,peak_bytes,predicted_peak_bytes,predicted_fill");
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++)
        printf("%s,%s,%.2f,%.2f,%.0f,%.0f,%.3f\n", run->set, run->id, run->measured.step_ms,
               run->predicted.step_ms, run->measured.peak_bytes, run->predicted.peak_bytes,
               run->fill);
}

/* From the kernels' constants on. */
static void fit_fold(MeasuredRuns *runs, int fold, const Constants *kernels, MeasuredRuns *results,
                     Buffer *out)
{
    Constants constants = {COPY(kernels->items, kernels->count), kernels->count};
    jobs_fit(runs, fold, &constants, results->items);
    if (out)
        constants_write(&constants, out);
    free(constants.items);
}

static bool refit(const char *folder, MeasuredRuns *runs, bool hold_out, Error *error)
{
    Constants kernels = {0};
    Buffer report = {0}, fitted = {0}, errors = {0};
    MeasuredRuns results = {COPY(runs->items, runs->count), runs->count, runs->sets};
    buffer_puts(&fitted,
                "# Written by `make accuracy`: constants fitted to measured kernels and runs.\n");
    buffer_puts(&errors, "# Written by `make accuracy`: measured over predicted, at the 10th and "
                         "90th percentile, for runs\n"
                         "# of models that the fit had not seen.\n");
    bool ok = kernels_fit(folder, &kernels, &report, error);
    if (ok) {
        fputs(buffer_text(&report), stdout);
        fit_fold(runs, NO_FOLD, &kernels, &results, &fitted);
        print_table(&results, "Fitted to all runs");
        ok = file_write("data/fitted.ini", &fitted, error);
    }
    if (ok && hold_out) {
        for (int fold = 0; fold < FOLDS; fold++)
            fit_fold(runs, fold, &kernels, &results, NULL);
        print_table(&results, "Each model left out of the fit");
        jobs_write_errors(&results, &errors);
        ok = file_write("data/errors.ini", &errors, error);
    }
    free(results.items);
    free(kernels.items);
    buffer_free(&report);
    buffer_free(&fitted);
    buffer_free(&errors);
    return ok;
}

static bool carry_out(const char *folder, const char *mode, MeasuredRuns *runs, Error *error)
{
    if (text_equal(mode, "--score"))
        print_table(runs, "With the constants that are compiled in");
    else if (text_equal(mode, "--rows"))
        print_rows(runs);
    else if (text_equal(mode, "--fit") || text_equal(mode, "--all"))
        return refit(folder, runs, text_equal(mode, "--all"), error);
    else
        return fail_usage(error, "unknown mode %s", mode);
    return true;
}

int main(int argc, char **argv)
{
    MeasuredRuns runs = {0};
    Error error = {0};
    char *training = text_format("%s/training", argc > 1 ? argv[1] : "");
    bool ok =
        (argc == 3 || fail_usage(&error, "usage: accuracy FOLDER --score|--rows|--fit|--all")) &&
        runs_read(argv[1], &runs, &error) && runs_read(training, &runs, &error) &&
        carry_out(argv[1], argv[2], &runs, &error);
    if (!ok)
        fprintf(stderr, "accuracy: %s\n", error.message);
    free(training);
    runs_free(&runs);
    return ok ? STATUS_OK : (int)error.status;
}
