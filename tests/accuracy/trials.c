#include "accuracy/trials.h"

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

static bool add_trial(const char *folder, const Record *record, Trials *trials, Error *error)
{
    Trial trial = {0};
    Settings settings = settings_default();
    char *path = text_format("%s/%s", folder, record_cell(record, MODEL));
    bool ok = read_figures(record, MEASURED, &trial.measured, error) &&
              read_figures(record, REFERENCE, &trial.reference, error) &&
              read_arguments(record_cell(record, ARGUMENTS), &settings, error) &&
              state_read(&trial.state, path, &settings, NULL, NULL, error);
    free(path);
    settings_free(&settings);
    if (!ok)
        return false;
    trial.set = text_copy(record_cell(record, SET));
    trial.id = text_copy(record_cell(record, ID));
    APPEND(trials->items, trials->count, trial);
    for (int i = 0; i < trials->sets.count; i++)
        if (text_equal(trials->sets.items[i], trial.set))
            return true;
    strings_add(&trials->sets, "%s", trial.set);
    return true;
}

bool trials_read(const char *folder, Trials *trials, Error *error)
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
        ok = !record.filled || add_trial(folder, &record, trials, error) ||
             fail_at(error, "%s:%d", path, text_line_of(text.data, line));
    }
    record_free(&record);
    buffer_free(&text);
    free(path);
    return ok;
}

void trials_free(Trials *trials)
{
    for (int i = 0; i < trials->count; i++) {
        free(trials->items[i].set);
        free(trials->items[i].id);
        state_free(&trials->items[i].state);
    }
    free(trials->items);
    strings_free(&trials->sets);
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

bool trial_predict(Trial *trial, const char *constants, Error *error)
{
    Session session = {0};
    State state = {.model = model_retain(trial->state.model),
                   .path = text_copy(trial->state.path),
                   .settings = settings_copy(&trial->state.settings)};
    if (constants)
        replace_constants(&state.settings, constants);
    bool ok =
        session_commit(&session, &state, COMMIT_STEP, error) || fail_at(error, "%s", trial->id);
    trial->predicted = (Figures){session.prediction.step_ms, 0};
    for (int r = 0; r < session.prediction.rank_count; r++)
        trial->predicted.peak_bytes =
            fmax(trial->predicted.peak_bytes, session.prediction.ranks[r].memory.total);
    session_free(&session);
    return ok;
}

bool trials_predict(Trials *trials, Error *error)
{
    for (int i = 0; i < trials->count; i++)
        if (!trial_predict(&trials->items[i], NULL, error))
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

Score trials_score(const Trials *trials, const char *set, bool memory)
{
    double *errors = NEW(double, trials->count), sum = 0, reference_sum = 0;
    int count = 0;
    for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
        double error = percent_off(trial->predicted, trial->measured, memory);
        if (!text_equal(trial->set, set) || isnan(error))
            continue;
        sum += errors[count++] = error;
        reference_sum += percent_off(trial->reference, trial->measured, memory);
    }
    qsort(errors, count, sizeof *errors, compare_numbers);
    Score score = {0, NAN, NAN, NAN, NAN};
    if (count)
        score = (Score){count, sum / count, (errors[(count - 1) / 2] + errors[count / 2]) / 2,
                        errors[count - 1], reference_sum / count};
    free(errors);
    return score;
}
