/* Commands that give one stage, or one cut, a setting of its own. */
#include "base/text.h"
#include "command/commands.h"
#include "export/summary.h"
#include "framework/framework.h"

#include <ctype.h>

/* "[WHICH] VALUE": *which stays as it is if there is one word. *value is NULL for the default; else
 * the caller frees it. A quantity or a GPU's name may have a space in it. */
static bool parse_own_value(const char *argument, int least, int most, int *which, char **value,
                            Error *error)
{
    const char *rest = argument;
    char *first = shell_word(&rest);
    double quantity;
    bool numbered = *rest && !isalpha((unsigned char)*first) &&
                    !parse_size(argument, &quantity, NULL) &&
                    !parse_rate(argument, &quantity, NULL);
    Error cause;
    bool ok = !numbered || parse_count(first, least, most, which, &cause) ||
              fail_usage(error, "%s", cause.message);
    free(first);
    const char *text = numbered ? rest : argument;
    bool usual = text_equal(text, "default") || text_equal(text, NO_ENTRY);
    *value = ok && !usual ? text_copy(text) : NULL;
    return ok;
}

static int cursor_stage(const Shell *shell)
{
    return plan_stage_at(&shell->session.now.plan, shell->cursor);
}

/* Takes over `state`. */
static bool commit_stage(Shell *shell, State *state, bool ok, int stage, Error *error)
{
    if (!ok) {
        state_free(state);
        return false;
    }
    state->outcome.ran = false;
    if (!shell_commit(shell, state, error))
        return false;
    Study study = shell_study(shell);
    const StagePrediction *own = &study.prediction->stages[stage];
    const RankPrediction *rank = &study.prediction->ranks[own->rank];
    Label recomputation = summary_recomputation(&study, stage);
    shell_say(shell, "stage %d on %s with %s, %s: takes %s, holds %s", stage,
              placement_gpu(study.setup, &rank->placement)->name.text,
              format_size(rank->memory.capacity).text,
              *recomputation.text ? recomputation.text : "no recomputation",
              format_duration(own->compute_ms).text, format_size(rank->memory.total).text);
    shell_after_setting(shell);
    return true;
}

static bool set_for_rank(Shell *shell, SettingId id, const char *argument, Error *error)
{
    const Prediction *prediction = &shell->session.prediction;
    int stage = cursor_stage(shell);
    char *value;
    if (!parse_own_value(argument, 0, prediction->stage_count - 1, &stage, &value, error))
        return false;
    State state = state_copy(&shell->session.now);
    bool ok = per_stage_set(&state.settings, id, prediction->stages[stage].rank,
                            prediction->rank_count, value, error);
    free(value);
    return commit_stage(shell, &state, ok, stage, error);
}

bool command_gpu(Shell *shell, const char *argument, Error *error)
{
    return set_for_rank(shell, SET_GPU, argument, error);
}

bool command_memory(Shell *shell, const char *argument, Error *error)
{
    return set_for_rank(shell, SET_MEMORY, argument, error);
}

/* The one after the stage's own, of those that make a difference to this model. */
static const char *next_recomputation(const Session *session, int stage)
{
    Pricing pricing = session->prediction.stages[stage].pricing;
    int mode =
        (session->setup->variants.items[pricing.variant].recompute + 1) % (RECOMPUTE_FULL + 1);
    bool useless = mode == RECOMPUTE_SELECTIVE && !(session->setup->traits & HAS_ATTENTION);
    return setting_choice(SET_RECOMPUTE, mode + useless);
}

bool command_recompute(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    int stage = cursor_stage(shell), count = session->now.plan.stage_count, blocks;
    char *value;
    if (!(session->setup->traits & TRAINS))
        return fail_usage(error, "serving has no backward, and so nothing to recompute");
    if (!parse_own_value(argument, 0, count - 1, &stage, &value, error))
        return false;
    if (value && !*value)
        text_replace(&value, next_recomputation(session, stage));
    bool counted = value && parse_count(value, 0, MAX_LAYERS, &blocks, NULL), ok = true;
    const Framework *framework = framework_of(session->now.settings.target);
    State state = state_copy(&session->now);
    for (int s = 0; ok && s < count; s++)
        ok = (s != stage && !framework->stages_alike) ||
             (per_stage_set(&state.settings, SET_RECOMPUTE, s, count, counted ? "full" : value,
                            error) &&
              per_stage_set(&state.settings, SET_RECOMPUTE_LAYERS, s, count, counted ? value : NULL,
                            error));
    free(value);
    if (ok && framework->stages_alike && count > 1)
        shell_say(shell, "%s recomputes all stages alike", framework->name);
    return commit_stage(shell, &state, ok, stage, error);
}

bool command_link(Shell *shell, const char *argument, Error *error)
{
    const Session *session = &shell->session;
    int cut = shell_active_cut(shell), count = session->now.plan.stage_count;
    char *value;
    if (count == 1)
        return fail_usage(error, "there is only one stage: split it first");
    if (!parse_own_value(argument, 1, count - 1, &cut, &value, error))
        return false;
    State state = state_copy(&session->now);
    bool ok = per_stage_set(&state.settings, SET_CUT_BANDWIDTH, cut, count, value, error);
    free(value);
    state.outcome.ran = false;
    if (!ok)
        state_free(&state);
    if (!ok || !shell_commit(shell, &state, error))
        return false;
    const StagePrediction *before = &session->prediction.stages[cut - 1];
    if (before[0].rank == before[1].rank)
        shell_say(shell, "cut %d lies within one rank, so its link has no effect", cut);
    else
        shell_say(shell, "cut %d sends %s in %s", cut, format_size(before->traffic.bytes).text,
                  format_duration(before->transfer.send_ms).text);
    shell_after_setting(shell);
    return true;
}
