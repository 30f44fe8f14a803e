/* Commands that change the plan by hand. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/commands.h"
#include "command/shape.h"
#include "export/summary.h"
#include "framework/target.h"

#include <string.h>

static bool commit_edit(Shell *shell, State *state, Error *error)
{
    state->outcome.ran = false;
    state_release_shape(state, shell->session.setup->settings.chunks);
    return shell_commit(shell, state, error);
}

/* "[WHICH] AMOUNT": *which stays as it is if there is only one word. */
static bool parse_change(const char *argument, int most, int *which, int *amount, bool *relative,
                         Error *error)
{
    Strings words = strings_split(argument, " ");
    const char *last = words.items[words.count - 1];
    *relative = *last == '+' || *last == '-';
    bool ok = (words.count <= 2 || fail(error, "too many words")) &&
              (words.count < 2 || parse_count(words.items[0], 0, most, which, error)) &&
              parse_count(last + *relative, 0, MAX_LAYERS, amount, error);
    if (ok && *last == '-')
        *amount = -*amount;
    strings_free(&words);
    return ok || fail_usage(error, "%s", error->message);
}

static bool check_cut(const Plan *plan, int cut, Error *error)
{
    if (plan->stage_count == 1)
        return fail_usage(error, "there is only one stage: split it first");
    return cut > 0 || fail_usage(error, "cuts are numbered from 1");
}

static bool check_single_chunk(const Shell *shell, Error *error)
{
    int chunks = shell->session.setup->settings.chunks;
    return chunks == 1 || fail_usage(error,
                                     "each rank holds %d stages, so they come and go %d at a "
                                     "time: use 'even RANKS'",
                                     chunks, chunks);
}

bool command_split(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    const Plan *plan = &session->now.plan;
    int position;
    if (!shell_position(shell, argument, &position, error) || !check_single_chunk(shell, error))
        return false;
    int stage = plan_stage_at(plan, position++), replicas = plan->replicas[stage];
    if (position == plan->first[stage + 1])
        return fail_usage(error, "the stage already ends after this layer");
    State state = state_copy(&session->now);
    plan_insert_cut(&state.plan, position);
    per_stage_insert_cut(&state.settings, stage + 1);
    if (session->setup->schedule->order) {
        plan_set_replicas(&state.plan, replicas);
    } else if (replicas > 1) { /* the halves share the GPUs that the stage had */
        state.plan.replicas[stage] = (replicas + 1) / 2;
        state.plan.replicas[stage + 1] = replicas / 2;
    }
    if (!commit_edit(shell, &state, error))
        return false;
    shell->cursor = position;
    shell->on_cut = true;
    return true;
}

bool command_merge(Shell *shell, const char *argument, Error *error)
{
    const Plan *plan = &shell->session.now.plan;
    int cut = shell_active_cut(shell);
    if (*argument && plan->stage_count > 1 &&
        !parse_count(argument, 1, plan->stage_count - 1, &cut, error))
        return fail_usage(error, "%s", error->message);
    if (!check_cut(plan, cut, error) || !check_single_chunk(shell, error))
        return false;
    State state = state_copy(&shell->session.now);
    state.plan.pinned[plan->first[cut]] = false;
    plan_remove_cut(&state.plan, cut);
    per_stage_remove_cut(&state.settings, cut);
    return commit_edit(shell, &state, error);
}

/* The first place from `position` on where the target can cut, going on in `direction` and failing
 * that back towards `from`. */
static int allowed_position(const Session *session, int cut, int position, int direction)
{
    const Plan *plan = &session->now.plan;
    int target = session->now.settings.target, from = plan->first[cut];
    for (int at = position; at > plan->first[cut - 1] && at < plan->first[cut + 1]; at += direction)
        if (target_allows_cut(target, session->now.model, plan->order[at]))
            return at;
    while (position != from &&
           !target_allows_cut(target, session->now.model, plan->order[position]))
        position -= direction;
    return position;
}

bool command_move(Shell *shell, const char *argument, Error *error)
{
    const Plan *plan = &shell->session.now.plan;
    int cut = shell_active_cut(shell), layers;
    bool relative;
    if (!parse_change(argument, plan->stage_count - 1, &cut, &layers, &relative, error) ||
        !check_cut(plan, cut, error))
        return false;
    int from = plan->first[cut], direction = layers < 0 ? -1 : 1;
    int to = CLAMP(from + layers, plan->first[cut - 1] + 1, plan->first[cut + 1] - 1);
    to = allowed_position(&shell->session, cut, to, direction);
    if (to == from && layers)
        return fail_usage(error, "cut %d can go no further %s", cut, layers < 0 ? "up" : "down");
    State state = state_copy(&shell->session.now);
    state.plan.first[cut] = to;
    state.plan.pinned[from] = false;
    state.plan.pinned[to] |= plan->pinned[from];
    if (!commit_edit(shell, &state, error))
        return false;
    shell->cursor = to;
    shell->on_cut = true;
    return true;
}

bool command_replicas(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    const Plan *plan = &session->now.plan;
    int stage = plan_stage_at(plan, shell->cursor), replicas;
    bool relative;
    if (!parse_change(argument, plan->stage_count - 1, &stage, &replicas, &relative, error))
        return false;
    if (relative)
        replicas = plan->replicas[stage] + replicas * mesh_replica_step(session->setup->mesh);
    if (replicas < 1 || replicas > MAX_GPUS)
        return fail_usage(error, "a stage has from 1 to %d replicas", MAX_GPUS);
    State state = state_copy(&session->now);
    state.plan.replicas[stage] = replicas;
    if (session->setup->schedule->order)
        plan_set_replicas(&state.plan, replicas);
    if (setting_given(&state.settings, SET_GLOBAL_BATCH))
        setting_unset(&state.settings, SET_MICROBATCHES);
    if (!commit_edit(shell, &state, error))
        return false;
    shell_say(shell, "%s %d replica%s",
              session->setup->schedule->order ? "every stage has"
                                              : label_of("stage %d has", stage).text,
              replicas, text_plural(replicas));
    return true;
}

bool command_even(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    int chunks = session->setup->settings.chunks, ranks = session->prediction.rank_count;
    if (*argument &&
        !parse_count(argument, 1, session->now.plan.layer_count / chunks, &ranks, error))
        return fail_usage(error, "%s", error->message);
    State state = state_copy(&session->now);
    if (!target_default_split(TARGET_NONE, state.model, ranks * chunks, &state.plan, error)) {
        state_free(&state);
        return false;
    }
    if (ranks != session->prediction.rank_count)
        shell_drop_per_stage(shell, &state);
    if (session->setup->schedule->order)
        plan_set_replicas(&state.plan, session->now.plan.replicas[0]);
    return commit_edit(shell, &state, error);
}

/* Toggles a pin or a ban on the cut after a layer; each lifts the other. */
static bool toggle_mark(Shell *shell, const char *argument, bool pin, Error *error)
{
    int position;
    if (!shell_position(shell, argument, &position, error))
        return false;
    position += *argument || !shell->on_cut;
    if (position == shell->session.now.plan.layer_count)
        return fail_usage(error, "there can be no cut after the last layer");
    State state = state_copy(&shell->session.now);
    int layer = state.plan.order[position - 1];
    bool *pinned = &state.plan.pinned[position], *forbidden = &state.plan.forbidden[layer];
    bool marked = pin ? !*pinned : !*forbidden;
    *pinned = pin && marked;
    *forbidden = !pin && marked;
    if (!commit_edit(shell, &state, error))
        return false;
    shell_say(shell, "the optimizer %s cut after %s",
              !marked ? "may"
              : pin   ? "must"
                      : "may not",
              layer_label(&shell->session.now.model->layers[layer]));
    return true;
}

bool command_pin(Shell *shell, const char *argument, Error *error)
{
    return toggle_mark(shell, argument, true, error);
}

bool command_forbid(Shell *shell, const char *argument, Error *error)
{
    return toggle_mark(shell, argument, false, error);
}

static int hottest_position(const Session *session, int first, int end)
{
    Study study = session_study(session);
    int hottest = first;
    double most_ms = 0;
    for (int i = first; i < end; i++) {
        double ms = load_ms(&study_cost(&study, i)->load);
        if (ms > most_ms) {
            most_ms = ms;
            hottest = i;
        }
    }
    return hottest;
}

bool command_goto(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    const Prediction *prediction = &session->prediction;
    const Plan *plan = &session->now.plan;
    int position = 0;
    bool on_cut = false;
    if (text_equal(argument, "hottest")) {
        position = hottest_position(session, 0, plan->layer_count);
    } else if (text_equal(argument, "bottleneck")) {
        int stage = prediction->fits ? prediction->limit_at : prediction->fullest_rank;
        on_cut = prediction->fits && prediction->limit == LIMIT_LINK;
        position = on_cut ? plan->first[stage + 1]
                          : hottest_position(session, plan->first[stage], plan->first[stage + 1]);
        shell_say(shell, "%s",
                  prediction->fits ? prediction_limit(prediction).text
                                   : summary_fit(session->setup, prediction).text);
    } else if (!shell_position(shell, argument, &position, error)) {
        return false;
    }
    shell->cursor = position;
    shell->on_cut = on_cut;
    return true;
}

bool command_undo(Shell *shell, const char *argument, Error *error)
{
    return session_undo(&shell->session, error);
}

bool command_redo(Shell *shell, const char *argument, Error *error)
{
    return session_redo(&shell->session, error);
}
