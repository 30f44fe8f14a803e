/* Commands that call the optimizer. */
#include "base/alloc.h"
#include "base/text.h"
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
    shell->cursor = plan_position_of(plan, layer);
    shell->on_cut = false;
    return true;
}

static void show_best(void *shell, const Plan *plan, const Settings *settings)
{
    take_answer(shell, plan, settings, (Outcome){0}, NULL);
}

/* The optimizer has taken away every cut. False if it has not. */
static bool tell_no_pipeline(Shell *shell)
{
    if (shell->yields || !shell->context) /* nobody would read it */
        return false;
    shell_find_pipeline(shell);
    Study study = shell_study(shell);
    char *text = summary_no_pipeline(&study);
    if (text)
        shell_say(shell, "%s (:optimize pipeline takes it; u and B keep your stages)", text);
    free(text);
    return text;
}

/* `before_merit` is NAN if the plan did not fit. */
static void tell_outcome(Shell *shell, double before_merit, bool changed)
{
    Study study = shell_study(shell);
    const Prediction *prediction = study.prediction;
    const Outcome *outcome = study.outcome;
    bool is_default =
        shell->session.start_is_default && plan_equal(study.plan, &shell->session.now.start);
    char *misfit = prediction->fits || shell->yields ? NULL : shell_misfit(shell);
    if (!prediction->fits)
        shell_say(shell, "%s", misfit ? misfit : summary_outcome(outcome, prediction).text);
    else if (outcome->headroom_price)
        shell_say(shell, "%s (:set headroom %g leaves it free)",
                  summary_outcome(outcome, prediction).text, study.setup->settings.headroom);
    else if (!changed || is_default)
        shell_say(shell, "%s is already the best%s%s",
                  is_default ? "the framework's default" : "this plan",
                  outcome->proven ? "" : " found", outcome->kept_shape ? " for these stages" : "");
    else
        shell_say(shell, "%s in %s: %s, %s", outcome->kept_shape ? "balanced" : "optimized",
                  format_duration(1000 * outcome->seconds).text,
                  isnan(before_merit)
                      ? "it now fits"
                      : format_gain(session_merit(&shell->session) / before_merit).text,
                  summary_outcome(outcome, prediction).text);
    free(misfit);
    if (outcome->timed_out && prediction->fits)
        shell_say(shell, "time ran out");
    if (outcome->kept_shape || tell_no_pipeline(shell))
        return;
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].effect == EFFECT_SHAPE && setting_given(&study.setup->settings, id) &&
            id != SET_STRAIGHT)
            shell_say(shell, "%s stayed as set (:unset %s frees it)", setting_table[id].name,
                      setting_table[id].name);
    if (per_stage_any(&study.setup->settings))
        shell_say(shell, "the stages stayed %d, as some have settings of their own",
                  prediction->stage_count);
}

/* `request` says what kind of plan is wanted; the rest is filled in. */
static bool run_optimizer(Shell *shell, Request request, Error *error)
{
    const Session *session = &shell->session;
    State start = state_copy(&session->now);
    request.model = start.model;
    request.settings = &start.settings;
    request.start = &start.plan;
    request.time_limit_s = start.settings.time_limit_s;
    request.repeatable = true;
    request.keeps_tight = session->prediction.tight && may_be_tight(&start.settings);
    request.progress = session->progress;
    request.watch = shell->context ? show_best : NULL;
    request.watch_context = shell;
    double before_merit = session->prediction.fits ? session_merit(session) : NAN;
    bool amend = shell->amend;
    Answer answer = {0};
    bool ok = optimize(&request, &answer, error) &&
              take_answer(shell, &answer.plan, &answer.settings, answer.outcome, error);
    bool reordered = ok && start.settings.lists[SET_GPU] &&
                     !text_equal(start.settings.lists[SET_GPU], answer.settings.lists[SET_GPU]);
    if (ok)
        tell_outcome(shell, before_merit, reordered || !plan_equal(&start.plan, &answer.plan));
    if (reordered)
        shell_say(shell, "the GPUs now stand as %s (:balance keeps an order)",
                  answer.settings.lists[SET_GPU]);
    shell->amend = amend;
    answer_free(&answer);
    state_free(&start);
    return ok;
}

bool command_optimize(Shell *shell, const char *argument, Error *error)
{
    if (*argument && !text_equal(argument, "pipeline"))
        return fail_usage(error, "usage: optimize [pipeline]");
    return run_optimizer(
        shell, (Request){.orders_gpus = !shell->yields, .needs_pipeline = *argument}, error);
}

bool command_balance(Shell *shell, const char *argument, Error *error)
{
    return run_optimizer(shell, (Request){.keeps_shape = true}, error);
}

void shell_after_setting(Shell *shell)
{
    Error cause;
    bool amend = shell->amend;
    if (!shell->session.now.settings.auto_optimize)
        return;
    shell->amend = shell->yields = true;
    if (!command_optimize(shell, "", &cause))
        shell_say(shell, "%s", cause.message);
    shell->amend = amend;
    shell->yields = false;
}
