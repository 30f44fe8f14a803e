/* Commands that change settings. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/commands.h"
#include "command/setting_order.h"
#include "command/shape.h"
#include "export/in_force.h"
#include "predict/warnings.h"
#include "read/hardware_text.h"

#include <string.h>

void shell_drop_per_stage(Shell *shell, State *state)
{
    if (!per_stage_any(&state->settings))
        return;
    per_stage_drop(&state->settings);
    shell_say(shell, "the stages have changed, so all now have the settings of stage 0");
}

/* "tp is 4", and why that does not matter if it does not. */
static void tell_value(Shell *shell, SettingId id)
{
    Study study = shell_study(shell);
    char *value = in_force_text(&study, id);
    const char *reason = setup_no_effect(study.setup, id);
    shell_say(shell, "%s is %s%s%s", setting_table[id].name, *value ? value : "not set",
              reason ? ", and has no effect: " : "", reason ? reason : "");
    free(value);
}

static void show_setting(const Study *study, SettingId id, Origin origin, Buffer *page)
{
    char *value = in_force_text(study, id), *safe = text_printable(value);
    Label source = in_force_source(study, id);
    if (*value) {
        buffer_printf(page, "%-18s %s", setting_table[id].name, safe);
        if (origin != ORIGIN_USER &&
            setting_table[id].effect != EFFECT_ONCE) /* which the plan holds */
            buffer_printf(page, "  (%s)", *source.text ? source.text : origin_name(origin));
        buffer_puts(page, setup_no_effect(study->setup, id) ? "  (no effect)\n" : "\n");
    }
    free(value);
    free(safe);
}

static void show_settings(Shell *shell)
{
    Study study = shell_study(shell);
    SettingOrder order = setting_order(study.setup);
    shell->page_title = "set";
    for (const SettingId *id = order.items; id < order.items + order.count; id++)
        show_setting(&study, *id, shell->session.now.settings.origin[*id], &shell->page);
}

static bool can_read_again(const State *state)
{
    return !text_equal(state->path, "-") && !state->is_saved_plan;
}

static bool read_again(Shell *shell, State *state, Error *error)
{
    State fresh;
    for (int id = 0; id < SETTING_COUNT; id++) /* the job will say again */
        if (state->settings.origin[id] == ORIGIN_IMPORTED)
            setting_unset(&state->settings, id);
    if (!can_read_again(state))
        return fail_usage(error, "this setting changes how a file is read, so open the original "
                                 "file by its name");
    if (!state_read(&fresh, state->path, &state->settings, NULL, shell->session.progress, error))
        return false;
    if (fresh.settings.run_text) {
        state_free(state);
        *state = fresh;
        return true;
    }
    if (fresh.model->layer_count == state->model->layer_count &&
        plan_check_order(&state->plan, fresh.model, NULL)) {
        plan_free(&fresh.plan);
        fresh.plan = plan_copy(&state->plan);
    }
    fresh.settings.gpus = state->settings.gpus;
    state_free(state);
    *state = fresh;
    return true;
}

/* A plan for other layers gives way to an even one of as many stages. */
static bool move_towers(State *state, Error *error)
{
    int stages = state->plan.stage_count, replicas = state->plan.replicas[0];
    if (!read_towers(&state->model, &state->plan, &state->settings, error))
        return false;
    if (!state->plan.stage_count) {
        plan_free(&state->start);
        state->plan = plan_new(state->model->layer_count);
        plan_set_even(&state->plan, state->model, MIN(stages, state->model->layer_count));
        plan_set_replicas(&state->plan, replicas);
    }
    return true;
}

static bool needs_reading(const State *state, SettingId id)
{
    /* These two have a use without that: for the next :profile, and to rescale. */
    if (id == SET_TABLE || id == SET_PROFILE_BATCH)
        return can_read_again(state);
    return setting_table[id].effect == EFFECT_READ;
}

/* Takes over `state`. If its plan cannot run, the cuts give way, and then the stages' own settings;
 * but a setting for each stage must fit the stages that there are. */
static bool commit_or_recut(Shell *shell, State *state, SettingId id, bool *recut, Error *error)
{
    *recut = false;
    if (setting_table[id].each)
        return shell_commit(shell, state, error);
    State alike = state_copy(state);
    bool ok = session_commit_or_recut(&shell->session, state, recut, error);
    if (!ok && per_stage_any(&alike.settings)) {
        shell_drop_per_stage(shell, &alike);
        ok = session_commit_or_recut(&shell->session, &alike, recut, NULL);
    }
    state_free(&alike);
    return ok;
}

/* A job keeps its ranks, and so its GPUs, when each gets another number of chunks. Returns
 * whether it was cut anew. */
static bool keep_ranks(State *state, int ranks)
{
    const Settings *settings = &state->settings;
    int chunks = setting_given(settings, SET_CHUNKS)
                     ? settings->chunks
                     : schedule_table[settings->schedule].usual_chunks;
    int replicas = state->plan.replicas[0];
    if (ranks * chunks == state->plan.stage_count || ranks * chunks > state->plan.layer_count)
        return false;
    plan_set_even(&state->plan, state->model, ranks * chunks);
    plan_set_replicas(&state->plan, replicas);
    return true;
}

/* Takes over `state`, in which setting `id` has changed. */
static bool commit_setting(Shell *shell, State *state, SettingId id, Error *error)
{
    bool recut, ok = true;
    if (id == SET_HARDWARE && state->settings.hardware)
        ok = read_hardware(&state->settings, error);
    else if (id == SET_TOWERS)
        ok = move_towers(state, error);
    else if (needs_reading(state, id))
        ok = read_again(shell, state, error);
    if (!ok) {
        state_free(state);
        return false;
    }
    if (id == SET_TARGET && state->settings.target != TARGET_NONE) {
        plan_free(&state->start);
        state->start = state_default_split(state, state->plan.stage_count);
    }
    bool rechunked = (id == SET_SCHEDULE || id == SET_CHUNKS) && state->settings.run_text &&
                     keep_ranks(state, shell->session.prediction.rank_count);
    state->outcome.ran = false;
    if (!commit_or_recut(shell, state, id, &recut, error))
        return false;
    tell_value(shell, id);
    bool automatic = shell->session.now.settings.auto_optimize;
    int unused = shell->session.now.settings.gpus - shell->session.prediction.gpus;
    if ((recut || rechunked) && !automatic)
        shell_say(shell, "the plan could not run with that, so it is now an even split");
    if (unused && (id == SET_GPUS || id == SET_HARDWARE) && !automatic)
        shell_say(shell, "the plan leaves %d unused until it is optimized or changed", unused);
    if (setting_table[id].effect != EFFECT_ONCE)
        shell_after_setting(shell);
    return true;
}

/* Of the global batch and the micro-batches the newer wins, unless other replicas let both hold. */
static bool commit_both_batches(Shell *shell, const State *state, SettingId id)
{
    if (id != SET_GLOBAL_BATCH && id != SET_MICROBATCHES)
        return false;
    State both = state_copy(state);
    if (!state_derive_replicas(&both, shell->session.setup)) {
        state_free(&both);
        return false;
    }
    int replicas = both.plan.replicas[0];
    if (!commit_setting(shell, &both, id, NULL))
        return false;
    shell_say(shell, "the global batch takes %d replica%s", replicas, text_plural(replicas));
    return true;
}

static bool find_setting(const char **argument, SettingId *id, Error *error)
{
    const char *start = *argument + strspn(*argument, "-");
    size_t length = strcspn(start, " \t=");
    char *name = text_slice(start, length);
    bool ok = setting_find(name, id, error);
    free(name);
    *argument = start + length + strspn(start + length, " \t=");
    return ok;
}

bool command_set(Shell *shell, const char *argument, Error *error)
{
    SettingId id;
    if (!*argument) {
        show_settings(shell);
        return true;
    }
    if (!find_setting(&argument, &id, error))
        return false;
    if (!*argument && setting_table[id].type != VALUE_SWITCH) {
        tell_value(shell, id);
        buffer_printf(&shell->message, ": %s", setting_table[id].help);
        return true;
    }
    if (shell->fixed && (setting_given(shell->fixed, id) || shell->session.now.is_saved_plan))
        return true;
    if (id == SET_PROFILE)
        return command_profile(shell, argument, error);
    State state = state_copy(&shell->session.now);
    char *value = shell_path(*argument                             ? argument
                             : setting_number(&state.settings, id) ? "off"
                                                                   : "on");
    bool ok = setting_set(&state.settings, id, value, error);
    free(value);
    if (!ok || commit_both_batches(shell, &state, id)) {
        state_free(&state);
        return ok;
    }
    if (!shell->fixed)
        state_drop_rivals(&state, id);
    bool searched_schedule = state.settings.origin[SET_SCHEDULE] == ORIGIN_SEARCH;
    if (id == SET_TARGET && searched_schedule) {
        setting_unset(&state.settings, SET_SCHEDULE);
        setting_unset(&state.settings, SET_CHUNKS);
    }
    return commit_setting(shell, &state, id, error);
}

bool command_unset(Shell *shell, const char *argument, Error *error)
{
    SettingId id;
    if (!find_setting(&argument, &id, error))
        return false;
    State state = state_copy(&shell->session.now);
    state_unset(&state, id);
    return commit_setting(shell, &state, id, error);
}
