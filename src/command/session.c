#include "command/session.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/shape.h"
#include "export/as_launch.h"
#include "export/measured.h"
#include "framework/target.h"
#include "model/assign.h"
#include "predict/warnings.h"

#include <math.h>
#include <string.h>

/* History is cut short once its plans hold this many layers in all. */
static const long HISTORY_LAYERS = 20000000;

static void drop_setup(Setup *setup, Predictor *predictor)
{
    predictor_free(predictor);
    if (setup)
        setup_free(setup);
    free(setup);
}

static double predict_merit(const Setup *setup, const Plan *plan, bool *fits)
{
    Predictor predictor = {setup};
    Prediction prediction = {0};
    double merit =
        predict(&predictor, plan, &prediction, NULL) ? prediction_merit(setup, &prediction) : NAN;
    *fits = prediction.fits;
    prediction_free(&prediction);
    predictor_free(&predictor);
    return merit;
}

static void compare_with_run(Session *session, bool same_setup)
{
    if (!same_setup) {
        run_free(&session->run);
        session->run = run_parse(session->now.settings.run_text);
    }
    session->as_run = false;
    if (!session->run.json)
        return;
    Study study = session_study(session);
    Launch launch = launch_of(&study);
    Strings changes = run_changes(&session->run, &launch);
    session->as_run = study.as_run = !changes.count;
    strings_free(&changes);
    measured_warn(&study, &session->warnings);
}

static void gather_warnings(Session *session, bool same_setup)
{
    if (!same_setup) {
        strings_free(&session->setup_warnings);
        setup_warn(session->setup, &session->setup_warnings);
    }
    strings_free(&session->warnings);
    strings_add_all(&session->warnings, &session->now.model->warnings);
    strings_add_all(&session->warnings, &session->setup_warnings);
    if (session->prediction.serving.too_slow)
        strings_add(&session->warnings, "a token takes %s, which is more than max-tpot %g",
                    format_duration(session->prediction.serving.tpot_ms).text,
                    session->setup->settings.max_tpot_ms);
    if (!isnan(session->prediction.step_ms) && !session->prediction.simulated)
        strings_add(&session->warnings, "the step has too many actions to simulate, so its time "
                                        "and its peak memory are estimated by a formula");
}

static bool shape_and_predict(State *state, Setup *setup, Predictor *predictor,
                              Prediction *prediction, Error *error)
{
    if (!state_shape_plan(state, setup, error) ||
        !predict(predictor, &state->plan, prediction, error) ||
        !target_check(setup->settings.target, state->model, &setup->settings, &state->plan,
                      prediction->microbatches, error))
        return false;
    setup->settings.gpus = state->settings.gpus;
    settings_unset_all(&setup->settings, EFFECT_ONCE);
    memcpy(setup->settings.origin, state->settings.origin, sizeof setup->settings.origin);
    return true;
}

static bool is_default_split(const State *state)
{
    Plan usual = state_default_split(state, state->start.stage_count);
    bool same = usual.stage_count && plan_same_cuts(&usual, &state->start);
    plan_free(&usual);
    return same;
}

/* A starting plan that can no longer run gives way to the new one. */
static void measure_start(Session *session, State *state, const Setup *setup,
                          const Prediction *prediction)
{
    if (setup == session->setup && plan_equal(&state->start, &session->now.start))
        return;
    bool other = state->start.stage_count && !plan_equal(&state->start, &state->plan);
    session->start_merit = other ? predict_merit(setup, &state->start, &session->start_fits) : NAN;
    if (isnan(session->start_merit)) {
        plan_free(&state->start);
        state->start = plan_copy(&state->plan);
        session->start_merit = prediction_merit(setup, prediction);
        session->start_fits = prediction->fits;
    }
    session->start_is_default = is_default_split(state);
}

/* Swaps `state` with the current one if it can be predicted. */
static bool enter(Session *session, State *state, Error *error)
{
    if (!state_take_cuts(state, error))
        return false;
    bool same_setup = session->setup && state->model == session->now.model &&
                      settings_equal(&state->settings, &session->now.settings);
    Setup *setup = same_setup ? session->setup : NEW(Setup, 1);
    Predictor fresh = {setup}, *predictor = same_setup ? &session->predictor : &fresh;
    Prediction prediction = {0};
    if ((!same_setup && !setup_build(setup, state->model, &state->settings, error)) ||
        !shape_and_predict(state, setup, predictor, &prediction, error)) {
        prediction_free(&prediction);
        if (same_setup) /* the predictor must again be the one for the current plan */
            predict(predictor, &session->now.plan, &session->prediction, NULL);
        else
            drop_setup(setup, &fresh);
        return false;
    }
    measure_start(session, state, setup, &prediction);
    session->listing_revision += !same_setup || !plan_same_order(&state->plan, &session->now.plan);
    if (!same_setup) {
        drop_setup(session->setup, &session->predictor);
        session->setup = setup;
        session->predictor = fresh;
        session->trust = trust_of(setup);
    }
    prediction_free(&session->prediction);
    session->prediction = prediction;
    State before = session->now;
    session->now = *state;
    *state = before;
    session->revision++;
    gather_warnings(session, same_setup);
    compare_with_run(session, same_setup);
    return true;
}

static void clear(States *states)
{
    while (states->count)
        state_free(&states->items[--states->count]);
}

static void remember(States *history, State *state)
{
    if (history->count > 10 && (long)history->count * state->plan.layer_count > HISTORY_LAYERS) {
        state_free(&history->items[0]);
        memmove(history->items, history->items + 1, --history->count * sizeof(State));
    }
    APPEND(history->items, history->count, *state);
    *state = (State){0};
}

bool session_commit(Session *session, State *state, CommitKind kind, Error *error)
{
    bool ok = enter(session, state, error);
    bool changed = ok && state->model && !state_equal(state, &session->now);
    if (changed)
        clear(&session->redo);
    if (changed && kind == COMMIT_STEP)
        remember(&session->undo, state);
    state_free(state);
    return ok;
}

bool session_commit_or_recut(Session *session, State *state, bool *recut, Error *error)
{
    *recut = false;
    const Settings *settings = &state->settings;
    if (!state->plan.stage_count || settings->split || settings->layout || settings->order ||
        settings->assign)
        return session_commit(session, state, COMMIT_STEP, error);
    State even = state_copy(state);
    state_drop_cuts(&even);
    if (session_commit(session, state, COMMIT_STEP, error)) {
        state_free(&even);
        return true;
    }
    *recut = session_commit(session, &even, COMMIT_STEP, NULL);
    return *recut;
}

/* Commits a copy of `fresh` with the plan and the settings that are open, if it is the same model.
 * With `whole` false, what names layers or lets replicas differ is left out. */
static bool carry_over(Session *session, const State *fresh, bool whole)
{
    const State *now = &session->now;
    State state = state_copy(fresh);
    settings_free(&state.settings);
    plan_free(&state.plan);
    state.settings = settings_copy(&now->settings);
    state.plan = plan_carry_over(&now->plan, now->model, fresh->model);
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool risky = id == SET_FREEZE || id == SET_SCALE || id == SET_REPLICAS;
        if (text_equal(setting_table[id].group, "Input") || (risky && !whole))
            setting_unset(&state.settings, id);
        else if (state.settings.origin[id] == ORIGIN_FILE)
            state.settings.origin[id] = ORIGIN_USER;
    }
    if (!state.plan.stage_count) {
        state_free(&state);
        return false;
    }
    if (!whole && !plan_is_uniform(&state.plan))
        plan_set_replicas(&state.plan, 1);
    return session_commit(session, &state, COMMIT_STEP, NULL);
}

/* A job that runs today is shown even where our rules say that its framework would refuse it. */
static bool commit_job(Session *session, const State *state)
{
    State copy = state_copy(state);
    Error refusal;
    if (session_commit(session, &copy, COMMIT_STEP, &refusal))
        return true;
    Strings *warnings = &state->model->warnings;
    copy = state_copy(state);
    if (!setting_given(&copy.settings, SET_OVERLAP) &&
        target_overlaps(copy.settings.target, copy.settings.chunks))
        setting_give(&copy.settings, SET_OVERLAP, 1);
    setting_unset(&copy.settings, SET_TARGET);
    strings_add(warnings, "%s; so no target is set", refusal.message);
    if (session_commit(session, &copy, COMMIT_STEP, NULL))
        return true;
    strings_remove(warnings, warnings->count - 1);
    return false;
}

bool session_open(Session *session, const char *path, const Settings *settings,
                  const Settings *usual, Error *error)
{
    State state;
    if (!state_read(&state, path, settings, usual, session->progress, error))
        return false;
    bool may_carry = usual && !state.plan.stage_count, recut = false;
    session->carried_over =
        may_carry && (carry_over(session, &state, true) || carry_over(session, &state, false));
    if (session->carried_over) {
        state_free(&state);
        return true;
    }
    KeptPlans kept = state.kept;
    state.kept = (KeptPlans){0};
    if (state.settings.origin[SET_TARGET] == ORIGIN_IMPORTED && commit_job(session, &state)) {
        state_free(&state);
    } else if (!session_commit_or_recut(session, &state, &recut, error)) {
        kept_plans_free(&kept);
        return false;
    }
    session->now.kept = kept;
    if (recut)
        strings_add(&session->warnings, "the file's plan cannot run with these settings, so the "
                                        "starting plan is an even split");
    return true;
}

static bool travel(Session *session, States *from, States *to, const char *verb, Error *error)
{
    if (!from->count)
        return fail_usage(error, "nothing to %s", verb);
    if (!enter(session, &from->items[from->count - 1], error))
        return false;
    remember(to, &from->items[--from->count]);
    return true;
}

bool session_undo(Session *session, Error *error)
{
    return travel(session, &session->undo, &session->redo, "undo", error);
}

bool session_redo(Session *session, Error *error)
{
    return travel(session, &session->redo, &session->undo, "redo", error);
}

void session_free(Session *session)
{
    clear(&session->undo);
    clear(&session->redo);
    free(session->undo.items);
    free(session->redo.items);
    run_free(&session->run);
    prediction_free(&session->prediction);
    drop_setup(session->setup, &session->predictor);
    strings_free(&session->warnings);
    strings_free(&session->setup_warnings);
    state_free(&session->now);
}

double session_merit(const Session *session)
{
    return prediction_merit(session->setup, &session->prediction);
}

Study session_study(const Session *session)
{
    static const char *const baselines[2][2] = {{"unfit start", "start"},
                                                {"unfit default", "default"}};
    return (Study){.setup = session->setup,
                   .predictor = &session->predictor,
                   .plan = &session->now.plan,
                   .prediction = &session->prediction,
                   .outcome = &session->now.outcome,
                   .warnings = &session->warnings,
                   .run = &session->run,
                   .as_run = session->as_run,
                   .in_file = session->now.in_file,
                   .path = session->now.path,
                   .shows_decode =
                       prediction_decodes(&session->prediction) && !session->shows_prefill,
                   .baseline = baselines[session->start_is_default][session->start_fits],
                   .gain = session_merit(session) / session->start_merit};
}
