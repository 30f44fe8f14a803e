/* Corrects later predictions by what was measured for the current plan. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/commands.h"
#include "export/measured.h"
#include "export/summary.h"

#include <math.h>

/* A time and a size, in either order, each perhaps with a space before its unit. */
static bool parse_measures(const char *text, double *ms, double *bytes, Error *error)
{
    while (*text) {
        char *end, *unit;
        strtod(text, &end);
        const char *rest = end;
        unit = shell_word(&rest);
        char *measure = text_format("%.*s%s", (int)(end - text), text, unit);
        double value;
        bool is_time = parse_duration(measure, &value, NULL);
        bool ok = (is_time || parse_size(measure, &value, NULL)) && value > 0;
        if (ok && is_time)
            *ms = value;
        else if (ok)
            *bytes = value;
        else
            error_set(error, STATUS_BAD_USAGE,
                      "'%.40s' is neither a time such as 1.2s nor a size such as 61GB", measure);
        free(unit);
        free(measure);
        if (!ok)
            return false;
        text = rest;
    }
    return true;
}

static bool scale(Settings *settings, SettingId id, double ratio, Error *error)
{
    return isnan(ratio) ||
           setting_set(settings, id, format_exact(setting_number(settings, id) * ratio).text,
                       error);
}

/* As a user would have measured them: the peak is that of the whole GPU. */
static bool take_logged(const Shell *shell, const Memory *peak, double *ms, double *bytes,
                        Error *error)
{
    Study study = shell_study(shell);
    Pair memory = measured_memory(&study, -1);
    *ms = measured_step(&study).measured;
    *bytes = peak->total + (memory.measured / memory.predicted - 1) * (peak->total - peak->reserve);
    if (isnan(*ms) && isnan(*bytes) && !(study.run->measured.kv_tokens > 0))
        return fail_usage(error, "calibrate needs a step's time, or a log (set log FILE) that has "
                                 "steps, memory or a KV cache");
    return study.as_run ||
           fail_usage(error,
                      "the log is of the job before your changes: undo them, and calibrate first");
}

static double cache_with_reserve(const State *now, double reserve_bytes)
{
    Settings settings = settings_with(&now->settings, SET_RESERVE, reserve_bytes);
    Trial trial;
    double tokens =
        trial_predict(&trial, now->model, &settings, &now->plan, NULL) ? trial.kv_tokens : NAN;
    trial_free(&trial);
    return tokens;
}

/* A server's log has only its cache, which is what the reserve leaves, and so follows it in a line.
 */
static bool calibrate_cache(Shell *shell, double tokens, double reserve_bytes, Error *error)
{
    const State *now = &shell->session.now;
    const double STEP_BYTES = 1e8;
    double before = cache_with_reserve(now, reserve_bytes);
    double per_byte = (before - cache_with_reserve(now, reserve_bytes + STEP_BYTES)) / STEP_BYTES;
    double wanted_bytes = round(reserve_bytes + (before - tokens) / per_byte);
    if (!(per_byte > 0 && wanted_bytes >= 0))
        return fail_usage(
            error, "no reserve gives the log's KV cache: check gpu, weights and memory-fraction");
    State state = state_copy(now);
    state.outcome.ran = false;
    setting_give(&state.settings, SET_RESERVE, wanted_bytes);
    if (!shell_commit(shell, &state, error))
        return false;
    shell_say(shell, "the reserve is %s, which gives the log's KV cache",
              format_size(wanted_bytes).text);
    return true;
}

bool command_calibrate(Shell *shell, const char *argument, Error *error)
{
    const Prediction *prediction = &shell->session.prediction;
    const Memory *peak = &prediction->ranks[0].memory;
    for (int r = 1; r < prediction->rank_count; r++)
        if (prediction->ranks[r].memory.total > peak->total)
            peak = &prediction->ranks[r].memory;
    double ms = NAN, bytes = NAN, peak_bytes = peak->total, reserve_bytes = peak->reserve;
    bool off = text_equal(argument, "off");
    if (!off && !parse_measures(argument, &ms, &bytes, error))
        return false;
    const JobRun *run = &shell->session.run;
    if (!*argument && shell->session.as_run && run->log_name && run->measured.kv_tokens > 0)
        return calibrate_cache(shell, run->measured.kv_tokens, reserve_bytes, error);
    if (!*argument && !take_logged(shell, peak, &ms, &bytes, error))
        return false;
    if (bytes <= reserve_bytes)
        return fail_usage(error, "that is no more than the reserve of %s: set reserve lower first",
                          format_size(reserve_bytes).text);
    State state = state_copy(&shell->session.now);
    state.outcome.ran = false;
    if (off) {
        setting_unset(&state.settings, SET_TIME_FACTOR);
        setting_unset(&state.settings, SET_MEMORY_FACTOR);
    }
    if (!scale(&state.settings, SET_TIME_FACTOR, ms / prediction_pace_ms(prediction), error) ||
        !scale(&state.settings, SET_MEMORY_FACTOR,
               (bytes - reserve_bytes) / (peak_bytes - reserve_bytes), error)) {
        state_free(&state);
        return false;
    }
    if (!shell_commit(shell, &state, error))
        return false;
    shell_say(shell, "predicted times are multiplied by %.3g and memory by %.3g",
              shell->session.now.settings.time_factor, shell->session.now.settings.memory_factor);
    if (measured_is_far((Pair){shell->session.now.settings.time_factor, 1}))
        shell_say(shell,
                  "that is a large correction: if a setting is wrong, other plans will be too");
    return true;
}
