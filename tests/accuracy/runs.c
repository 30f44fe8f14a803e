#include "accuracy/runs.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/session.h"
#include "read/csv/record.h"
#include "read/source.h"

#include <math.h>

static const char header[] =
    "set,id,model,arguments,step_ms,peak_bytes,reference_step_ms,reference_peak_bytes";
enum { SET, ID, MODEL, ARGUMENTS, MEASURED, REFERENCE = MEASURED + 2 };

static bool read_arguments(const char *arguments, Settings *settings, Error *error)
{
    Strings words = strings_split(arguments, " ");
    bool ok = words.count % 2 == 0 || fail(error, "each option needs a value");
    for (int i = 0; ok && i < words.count; i += 2) {
        SettingId id;
        const char *flag = words.items[i];
        ok = setting_find(text_starts(flag, "--") ? flag + 2 : flag, &id, error) &&
             setting_set(settings, id, words.items[i + 1], error);
    }
    strings_free(&words);
    return ok;
}

static bool read_figure(const char *cell, double *value, Error *error)
{
    *value = NAN;
    return !*cell || parse_number(cell, value, error);
}

static bool read_figures(const Record *record, int first, Figures *figures, Error *error)
{
    return read_figure(record_cell(record, first), &figures->step_ms, error) &&
           read_figure(record_cell(record, first + 1), &figures->peak_bytes, error);
}

static bool add_run(const char *folder, const Record *record, MeasuredRuns *runs, Error *error)
{
    MeasuredRun run = {0};
    Settings settings = settings_default();
    char *path = text_format("%s/%s", folder, record_cell(record, MODEL));
    bool ok = read_figures(record, MEASURED, &run.measured, error) &&
              read_figures(record, REFERENCE, &run.reference, error) &&
              read_arguments(record_cell(record, ARGUMENTS), &settings, error) &&
              state_read(&run.state, path, &settings, NULL, NULL, error);
    free(path);
    settings_free(&settings);
    if (!ok)
        return false;
    run.set = text_copy(record_cell(record, SET));
    run.id = text_copy(record_cell(record, ID));
    APPEND(runs->items, runs->count, run);
    for (int i = 0; i < runs->sets.count; i++)
        if (text_equal(runs->sets.items[i], run.set))
            return true;
    strings_add(&runs->sets, "%s", run.set);
    return true;
}

bool runs_read(const char *folder, MeasuredRuns *runs, Error *error)
{
    char *path = text_format("%s/runs.csv", folder);
    Buffer text = {0};
    Record record = {0};
    bool ok = source_read_file(path, &text, error) &&
              (text_starts(buffer_text(&text), header) ||
               fail(error, "%s:1: expected the columns %s", path, header));
    for (const char *at = ok ? record_read(&record, text.data, ',') : ""; ok && *at;) {
        const char *line = at;
        at = record_read(&record, at, ',');
        ok = !record.filled || add_run(folder, &record, runs, error) ||
             fail_at(error, "%s:%d", path, text_line_of(text.data, line));
    }
    record_free(&record);
    buffer_free(&text);
    free(path);
    return ok;
}

void runs_free(MeasuredRuns *runs)
{
    for (int i = 0; i < runs->count; i++) {
        free(runs->items[i].set);
        free(runs->items[i].id);
        state_free(&runs->items[i].state);
    }
    free(runs->items);
    strings_free(&runs->sets);
}

static void replace_constants(Settings *settings, const char *constants)
{
    char *text = text_format("[node]\ngpu = %s\ngpus = %d\n%s", settings->gpu,
                             settings->gpus_per_node, constants);
    setting_set(settings, SET_HARDWARE, "the fit", NULL);
    setting_set(settings, SET_HARDWARE_TEXT, text, NULL);
    setting_unset(settings, SET_GPU);
    free(text);
}

bool run_predict(MeasuredRun *run, const char *constants, Error *error)
{
    Session session = {0};
    State state = {.model = model_retain(run->state.model),
                   .path = text_copy(run->state.path),
                   .settings = settings_copy(&run->state.settings)};
    if (constants)
        replace_constants(&state.settings, constants);
    bool ok = session_commit(&session, &state, COMMIT_STEP, error) || fail_at(error, "%s", run->id);
    run->predicted = (Figures){session.prediction.step_ms, 0};
    for (int r = 0; r < session.prediction.rank_count; r++)
        run->predicted.peak_bytes =
            fmax(run->predicted.peak_bytes, session.prediction.ranks[r].memory.total);
    session_free(&session);
    return ok;
}

bool runs_predict(MeasuredRuns *runs, Error *error)
{
    for (int i = 0; i < runs->count; i++)
        if (!run_predict(&runs->items[i], NULL, error))
            return false;
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double percent_off(Figures guess, Figures measured, bool memory)
{
    double ratio =
        memory ? guess.peak_bytes / measured.peak_bytes : guess.step_ms / measured.step_ms;
    return 100 * fabs(ratio - 1);
}

Score runs_score(const MeasuredRuns *runs, const char *set, bool memory)
{
    double *errors = NEW(double, runs->count), sum = 0, reference_sum = 0;
    int count = 0;
    for (const MeasuredRun *run = runs->items; run < runs->items + runs->count; run++) {
        double error = percent_off(run->predicted, run->measured, memory);
        if (!text_equal(run->set, set) || isnan(error))
            continue;
        sum += errors[count++] = error;
        reference_sum += percent_off(run->reference, run->measured, memory);
    }
    qsort(errors, count, sizeof *errors, compare_numbers);
    Score score = {0, NAN, NAN, NAN, NAN};
    if (count)
        score = (Score){count, sum / count, (errors[(count - 1) / 2] + errors[count / 2]) / 2,
                        errors[count - 1], reference_sum / count};
    free(errors);
    return score;
}
