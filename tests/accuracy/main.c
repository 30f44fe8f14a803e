/* Usage: accuracy FOLDER MODE [training|serving]
 * Predicts the measured runs of FOLDER: those of training, those of serving, or both. MODE is one
 * of:
 *   --score   prints the errors with the constants that are compiled in
 *   --rows    prints each run's figures with those, as CSV
 *   --fit     fits the constants anew to FOLDER/kernels and the runs, and writes data/fitted.ini
 *   --all     also predicts each run with constants that were fitted without its model, and writes
 *             those errors to data/errors.ini
 * Serving is fitted on top of the compiled-in constants of training, so fit it again once new ones
 * are built in. */
#include "accuracy/jobs.h"
#include "accuracy/kernels.h"
#include "accuracy/serving_fit.h"

#include "base/file.h"
#include "base/text.h"
#include "read/source.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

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
        constants_write(&constants, "", out);
    free(constants.items);
}

/* Parts the halves of fitted.ini and of errors.ini. */
static const char SERVING_HALF[] = "\n# Serving\n";

/* Replaces one half of a file, and keeps the other. */
static bool write_half(const char *path, bool serving, const Buffer *half, Error *error)
{
    Buffer old = {0}, text = {0};
    bool ok = source_read_file(path, &old, error);
    const char *start = buffer_text(&old), *mark = strstr(start, SERVING_HALF);
    mark = mark ? mark : start + old.length;
    if (serving)
        buffer_printf(&text, "%.*s%s%s", (int)(mark - start), start, SERVING_HALF,
                      buffer_text(half));
    else
        buffer_printf(&text, "%s%s", buffer_text(half), mark);
    ok = ok && file_write(path, &text, error);
    buffer_free(&old);
    buffer_free(&text);
    return ok;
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
        ok = write_half("data/fitted.ini", false, &fitted, error);
    }
    if (ok && hold_out) {
        for (int fold = 0; fold < FOLDS; fold++)
            fit_fold(runs, fold, &kernels, &results, NULL);
        print_table(&results, "Each model left out of the fit");
        jobs_write_errors(&results, &errors);
        ok = write_half("data/errors.ini", false, &errors, error);
    }
    free(results.items);
    free(kernels.items);
    buffer_free(&report);
    buffer_free(&fitted);
    buffer_free(&errors);
    return ok;
}

static bool refit_serving(const char *folder, ServedRuns *runs, bool hold_out, Error *error)
{
    Buffer fitted = {0}, errors = {0};
    bool ok = serving_fit(folder, runs, &fitted, hold_out ? &errors : NULL, error) &&
              write_half("data/fitted.ini", true, &fitted, error) &&
              (!hold_out || write_half("data/errors.ini", true, &errors, error));
    buffer_free(&fitted);
    buffer_free(&errors);
    return ok;
}

typedef enum { MODE_SCORE, MODE_ROWS, MODE_FIT, MODE_ALL, MODE_COUNT } Mode;

static bool do_training(const char *folder, Mode mode, Error *error)
{
    MeasuredRuns runs = {0};
    char *training = text_format("%s/training", folder);
    bool ok = runs_read(folder, &runs, error) && runs_read(training, &runs, error);
    if (ok && mode == MODE_SCORE)
        print_table(&runs, "With the constants that are compiled in");
    else if (ok && mode == MODE_ROWS)
        print_rows(&runs);
    else if (ok)
        ok = refit(folder, &runs, mode == MODE_ALL, error);
    free(training);
    runs_free(&runs);
    return ok;
}

static bool do_serving(const char *folder, Mode mode, Error *error)
{
    ServedRuns runs = {0};
    bool ok = served_read(folder, &runs, error);
    if (ok && mode == MODE_SCORE)
        served_print(&runs, "Serving, with the constants that are compiled in");
    else if (ok && mode == MODE_ROWS)
        served_print_rows(&runs);
    else if (ok)
        ok = refit_serving(folder, &runs, mode == MODE_ALL, error);
    served_free(&runs);
    return ok;
}

int main(int argc, char **argv)
{
    static const char *const modes[MODE_COUNT] = {"--score", "--rows", "--fit", "--all"};
    Mode mode = 0;
    while (mode < MODE_COUNT && (argc < 3 || !text_equal(argv[2], modes[mode])))
        mode++;
    bool trains = argc == 3 || (argc == 4 && text_equal(argv[3], "training"));
    bool serves = argc == 3 || (argc == 4 && text_equal(argv[3], "serving"));
    Error error = {0};
    bool ok =
        ((mode < MODE_COUNT && (trains || serves)) ||
         fail_usage(&error,
                    "usage: accuracy FOLDER --score|--rows|--fit|--all [training|serving]")) &&
        (!trains || do_training(argv[1], mode, &error)) &&
        (!serves || do_serving(argv[1], mode, &error));
    if (!ok)
        fprintf(stderr, "accuracy: %s\n", error.message);
    return ok ? STATUS_OK : (int)error.status;
}
