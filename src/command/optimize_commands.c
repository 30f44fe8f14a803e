/* Commands that call the optimizer. */
#include "base/alloc.h"
#include "command/commands.h"
#include "export/summary.h"

#include <math.h>

/* The first plan taken starts a step of undo, and later ones amend it. */
static bool take_answer(Shell *shell, const Plan *plan, const Settings *settings, Outcome outcome,
                        Error *error)
{
    int steps = shell->session.undo.count, layer = shell->session.now.plan.order[shell->cursor];
    State state = state_copy(&shell->session.now);
    plan_free(&state.plan);
    settings_free(&state.settings);
    state.plan = plan_copy(plan);
    state.settings = settings_copy(settings);
    state.outcome = outcome;
    if (!shell_commit(shell, &state, error))
        return false;
    shell->amend |= shell->session.undo.count != steps;
    for (shell->cursor = 0; plan->order[shell->cursor] != layer;)
        shell->cursor++;
    shell->on_cut = false;
    return true;
}

static void show_best(void *shell, const Plan *plan, const Settings *settings)
{
    take_answer(shell, plan, settings, (Outcome){0}, NULL);
}

/* `before_merit` is NAN if the plan did not fit. */
static void tell_outcome(Shell *shell, double before_merit, bool changed)
{
    Study study = shell_study(shell);
    const Prediction *prediction = study.prediction;
    bool is_default =
        shell->session.start_is_default && plan_equal(study.plan, &shell->session.now.start);
    char *misfit = prediction->fits || shell->yields ? NULL : shell_misfit(shell);
    if (!prediction->fits)
        shell_say(shell, "%s", misfit ? misfit : summary_outcome(study.outcome, prediction).text);
    else if (!changed || is_default)
        shell_say(shell, "%s is already the best%s",
                  is_default ? "the framework's default" : "this plan",
                  study.outcome->proven ? "" : " found");
    else
        shell_say(
            shell, "optimized in %s: %s, %s", format_duration(1000 * study.outcome->seconds).text,
            isnan(before_merit) ? "it now fits"
                                : format_gain(session_merit(&shell->session) / before_merit).text,
            summary_outcome(study.outcome, prediction).text);
    free(misfit);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].effect == EFFECT_SHAPE && study.setup->settings.given[id] &&
            id != SET_STRAIGHT)
            shell_say(shell, "%s stayed as set (:unset %s frees it)", setting_table[id].name,
                      setting_table[id].name);
}

bool command_optimize(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    State start = state_copy(&session->now);
    Request request = {start.model,
                       &start.settings,
                       &start.plan,
                       start.settings.time_limit_s,
                       .progress = session->progress,
                       .watch = shell->context ? show_best : NULL,
                       .watch_context = shell};
    double before_merit = session->prediction.fits ? session_merit(session) : NAN;
    bool amend = shell->amend;
    Answer answer = {0};
    bool ok = optimize(&request, &answer, error) &&
              take_answer(shell, &answer.plan, &answer.settings, answer.outcome, error);
    if (ok)
        tell_outcome(shell, before_merit, !plan_equal(&start.plan, &answer.plan));
    shell->amend = amend;
    answer_free(&answer);
    state_free(&start);
    return ok;
}
