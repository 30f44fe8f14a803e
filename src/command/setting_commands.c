/* Commands that change settings. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/commands.h"
#include "command/shape.h"

#include <string.h>

char *shell_setting_value(const Shell *shell, SettingId id)
{
    const Session *session = &shell->session;
    const Settings *settings = &session->setup->settings;
    const Prediction *prediction = &session->prediction;
    const NodeKind *node = &session->setup->cluster.kinds[0];
    const Plan *plan = &session->now.plan;
    if (settings->given[id])
        return setting_text(settings, id);
    switch (id) {
    case SET_SPLIT:
        return plan_split_text(plan);
    case SET_REPLICAS:
        return plan_is_uniform(plan) ? text_format("%d", plan->replicas[0])
                                     : plan_replicas_text(plan);
    case SET_STAGES:
        return text_format("%d", prediction->rank_count);
    case SET_MICROBATCHES:
        return text_format("%d", prediction->microbatches);
    case SET_GLOBAL_BATCH:
        return text_format("%ld", (long)prediction->microbatches * settings->microbatch_size *
                                      plan->replicas[0]);
    case SET_GPUS_PER_NODE:
        return text_format("%d", node->gpus_per_node);
    case SET_MEMORY:
        return text_copy(format_size(node->gpu.memory_bytes).text);
    case SET_INTRA_BANDWIDTH:
        return text_copy(format_rate(node->gpu.intra_bandwidth).text);
    case SET_INTER_BANDWIDTH:
        return text_copy(format_rate(node->gpu.inter_bandwidth).text);
    case SET_BANDWIDTH:
        return text_copy("");
    default:
        return id == SET_PROFILE_BATCH && !settings->profile_batch ? text_copy("")
                                                                   : setting_text(settings, id);
    }
}

static void show_settings(Shell *shell)
{
    shell->page_title = "set";
    for (int id = 0; id < SETTING_COUNT; id++) {
        char *value = shell_setting_value(shell, id), *safe = text_printable(value);
        if (setting_table[id].group && *value)
            buffer_printf(&shell->page, "%-18s %s%s\n", setting_table[id].name, safe,
                          shell->session.now.settings.given[id] ? "" : "  (default)");
        free(value);
        free(safe);
    }
}

static bool can_read_again(const State *state)
{
    return !text_equal(state->path, "-") && !state->is_saved_plan;
}

static bool read_again(Shell *shell, State *state, Error *error)
{
    State fresh;
    if (!can_read_again(state))
        return fail_usage(error, "this setting changes how a file is read, so open the original "
                                 "file by its name");
    if (!state_read(&fresh, state->path, &state->settings, NULL, shell->session.progress, error))
        return false;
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

static bool needs_reading(const State *state, SettingId id)
{
    /* These two have a use without that: for the next :profile, and to rescale. */
    if (id == SET_TABLE || id == SET_PROFILE_BATCH)
        return can_read_again(state);
    return setting_table[id].effect == EFFECT_READ;
}

/* Takes over `state`, in which setting `id` has changed. */
static bool commit_setting(Shell *shell, State *state, SettingId id, Error *error)
{
    bool recut, ok = true;
    if (id == SET_HARDWARE && state->settings.hardware)
        ok = read_hardware(&state->settings, error);
    else if (id == SET_HARDWARE)
        setting_unset(&state->settings, SET_HARDWARE_TEXT);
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
    state->outcome.ran = false;
    if (!session_commit_or_recut(&shell->session, state, &recut, error))
        return false;
    char *value = shell_setting_value(shell, id);
    shell_say(shell, "%s is %s", setting_table[id].name, *value ? value : "not set");
    free(value);
    if (recut && !shell->session.now.settings.auto_optimize)
        shell_say(shell, "the plan could not run with that, so it is now an even split");
    int unused = shell->session.now.settings.gpus - shell->session.prediction.gpus;
    if (unused && (id == SET_GPUS || id == SET_HARDWARE) &&
        !shell->session.now.settings.auto_optimize)
        shell_say(shell, "the plan leaves %d unused until it is optimized or changed", unused);
    shell->adopted[id] = false;
    if (shell->session.now.settings.auto_optimize && setting_table[id].effect != EFFECT_ONCE) {
        Error cause;
        shell->amend = shell->yields = true;
        if (!command_optimize(shell, "", &cause))
            shell_say(shell, "%s", cause.message);
        shell->amend = shell->yields = false;
    }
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
        char *value = shell_setting_value(shell, id);
        shell_say(shell, "%s is %s: %s", setting_table[id].name, *value ? value : "not set",
                  setting_table[id].help);
        free(value);
        return true;
    }
    if (shell->fixed && (shell->fixed->given[id] || shell->session.now.is_saved_plan))
        return true;
    if (id == SET_PROFILE)
        return command_profile(shell, argument, error);
    State state = state_copy(&shell->session.now);
    char *value = shell_path(*argument                             ? argument
                             : setting_number(&state.settings, id) ? "off"
                                                                   : "on");
    bool ok = setting_set(&state.settings, id, value, error);
    free(value);
    if (!ok) {
        state_free(&state);
        return false;
    }
    if (!shell->fixed)
        state_drop_rivals(&state, id);
    if (id == SET_TARGET && shell->adopted[SET_SCHEDULE]) { /* it was not the user's own choice */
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
    setting_unset(&state.settings, id);
    if (id == SET_PIN || id == SET_FORBID)
        memset(id == SET_PIN ? state.plan.pinned : state.plan.forbidden, 0, state.plan.layer_count);
    return commit_setting(shell, &state, id, error);
}
