/* Commands that try other plans and settings beside the current ones. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/commands.h"
#include "command/complete.h"
#include "export/explain.h"
#include "export/summary.h"
#include "export/trial_table.h"
#include "optimize/baselines.h"
#include "optimize/deployments.h"
#include "optimize/search.h"
#include "optimize/sweep.h"

#include <string.h>

/* Of the time limit, for the optimum in a comparison. */
static const double OPTIMUM_SHARE = 0.25;

static Request request_for(const Shell *shell, const Trial *now)
{
    return (Request){.model = now->model,
                     .settings = &now->settings,
                     .start = &now->plan,
                     .time_limit_s = now->settings.time_limit_s,
                     .progress = shell->session.progress};
}

/* Empties a table, which the explorer shows while it is filled. */
static Trials *begin_table(Shell *shell, TableId id)
{
    static const char *const titles[] = {"compare", "sweep", "search", "frontier"};
    trials_free(&shell->tables[id].trials);
    shell->page_title = titles[id];
    return &shell->tables[id].trials;
}

static void show_table(Shell *shell, TableId id)
{
    TrialTable *table = &shell->tables[id];
    table->revision = shell->session.revision;
    shell->last_table = id;
    if (id == TABLE_FRONTIER)
        trials_print_frontier(&table->trials, &shell->page);
    else
        trials_print(&table->trials, shell->session.prediction.samples_per_s, &shell->page);
}

bool command_keep(Shell *shell, const char *argument, Error *error)
{
    Trial now = shell_trial(shell);
    Trials *kept = &shell->kept;
    char *name = *argument ? text_copy(argument) : text_format("plan %d", kept->count + 1);
    for (int i = 0; i < kept->count; i++)
        if (text_equal(kept->items[i].name, name)) {
            trial_free(&kept->items[i]);
            memmove(&kept->items[i], &kept->items[i + 1], (--kept->count - i) * sizeof(Trial));
        }
    trials_add(kept, &now, "%s", name);
    shell->tables[TABLE_COMPARE].revision = 0;
    shell_say(shell, "kept as '%s'; :compare shows it", name);
    free(name);
    return true;
}

/* A plan that was kept before :profile is for the same layers, and is judged by their new times. */
static const Model *model_for(const Shell *shell, const Trial *trial)
{
    const Model *open = shell->session.now.model;
    return trial_suits(trial, open) ? open : trial->model;
}

static bool adopt(Shell *shell, const Trial *trial, Error *error)
{
    State state = state_copy(&shell->session.now);
    if (model_for(shell, trial) != state.model) {
        model_release(state.model);
        state.model = model_retain(trial->model);
        state.is_saved_plan = true; /* its own file is not known, so it cannot be read again */
        text_replace(&state.path, "-");
        plan_free(&state.start);
    }
    settings_free(&state.settings);
    plan_free(&state.plan);
    state.settings = settings_copy(&trial->settings);
    state.plan = plan_copy(&trial->plan);
    state.outcome = trial->model == state.model ? trial->outcome : (Outcome){0};
    return shell_commit(shell, &state, error);
}

bool command_restore(Shell *shell, const char *argument, Error *error)
{
    Strings names = {0};
    for (int i = 0; i < shell->kept.count; i++)
        if (text_equal(shell->kept.items[i].name, argument))
            return adopt(shell, &shell->kept.items[i], error);
    shell_complete(shell, "restore", &names);
    text_unknown(error, STATUS_BAD_USAGE, "kept plan", argument, &names);
    strings_free(&names);
    return false;
}

bool command_adopt(Shell *shell, const char *argument, Error *error)
{
    const Trials *trials = &shell->tables[shell->last_table].trials;
    int row;
    if (!trials->count)
        return fail_usage(
            error, "nothing to adopt: explain a job, or compare, sweep, search or frontier first");
    if (!parse_count(argument, 1, trials->count, &row, error))
        return fail_usage(error, "%s", error->message);
    if (!adopt(shell, &trials->items[row - 1], error))
        return false;
    char *plan = trial_describe(&trials->items[row - 1]);
    shell_say(shell, "adopted %s", plan);
    free(plan);
    return true;
}

bool command_compare(Shell *shell, const char *argument, Error *error)
{
    const State *state = &shell->session.now;
    Trials *trials = begin_table(shell, TABLE_COMPARE);
    Trial trial, now = shell_trial(shell), shown = shell_trial(shell);
    trials_add(trials, &shown, "current");
    for (const Trial *kept = shell->kept.items; kept < shell->kept.items + shell->kept.count;
         kept++)
        if (trial_predict(&trial, model_for(shell, kept), &kept->settings, &kept->plan, NULL))
            trials_add(trials, &trial, "%s", kept->name);
    Settings loose = settings_with_gpus(&now.settings, now.settings.gpus);
    if (trial_predict(&trial, now.model, &loose, &state->start, NULL))
        trials_add(trials, &trial, "start");
    Request request = request_for(shell, &now);
    request.time_limit_s *= OPTIMUM_SHARE;
    trials_add_baselines(trials, &request, &now);
    trial_free(&now);
    show_table(shell, TABLE_COMPARE);
    return true;
}

bool command_sweep(Shell *shell, const char *argument, Error *error)
{
    char *name = shell_word(&argument);
    SettingId id = shell->swept ? shell->swept : SET_GPUS;
    bool known = !*name || (setting_find(name, &id, NULL) && setting_table[id].swept);
    free(name);
    if (!known)
        return fail_usage(
            error, "a sweep is over gpus, bandwidth, microbatches, microbatch-size or concurrency");
    Trial now = shell_trial(shell);
    Request request = request_for(shell, &now);
    Strings values = strings_split(argument, ", ");
    Trials before = shell->tables[TABLE_SWEEP].trials;
    SettingId swept_before = shell->swept;
    shell->tables[TABLE_SWEEP].trials = (Trials){0};
    shell->swept = id;
    Trials *trials = begin_table(shell, TABLE_SWEEP);
    bool ok = trials_sweep(trials, &request, &now, id, &values, error) &&
              (trials->count || fail_usage(error, "no plan can run at any of these values"));
    if (ok) {
        trials_free(&before);
        if (trials->cut_short)
            shell_say(shell, "time ran out at some values; time-limit gives it more");
        show_table(shell, TABLE_SWEEP);
    } else {
        trials_free(trials);
        *trials = before;
        shell->swept = swept_before;
    }
    strings_free(&values);
    trial_free(&now);
    return ok;
}

static void tell_held(Shell *shell, const bool held[SETTING_COUNT], const Trial *best)
{
    Buffer names = {0};
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool matters = setting_table[id].searched_to || id == SET_STAGES || id == SET_REPLICAS ||
                       id == SET_MICROBATCHES || id == SET_SCHEDULE || id == SET_CHUNKS;
        if (held[id] && matters)
            buffer_printf(&names, ", %s", setting_table[id].name);
    }
    const Settings *settings = &best->settings;
    Label load = !(best->traits & DECODES)
                     ? label_of("global batch %ld", setting_given(settings, SET_GLOBAL_BATCH)
                                                        ? settings->global_batch
                                                        : trial_batch(best))
                 : setting_given(settings, SET_CONCURRENCY)
                     ? label_of("concurrency %d", settings->concurrency)
                 : setting_given(settings, SET_MAX_TPOT)
                     ? label_of("max-tpot %g", settings->max_tpot_ms)
                     : label_of("one request for each replica");
    shell_say(shell, "held fixed: %s%s", load.text, buffer_text(&names));
    if (best->outcome.timed_out)
        shell_say(shell, "the search ran out of time before it had ruled out all other plans; "
                         "time-limit gives it more");
    if (best->serving.too_slow)
        shell_say(shell, "nothing found meets max-tpot %g, so the quickest come first",
                  settings->max_tpot_ms);
    buffer_free(&names);
}

static void list_best(void *context, const Plan *plan, const Settings *settings)
{
    Shell *shell = context;
    Trial trial;
    if (trial_predict(&trial, shell->session.now.model, settings, plan, NULL))
        trials_add(begin_table(shell, TABLE_SEARCH), &trial, "best so far");
}

bool command_search(Shell *shell, const char *argument, Error *error)
{
    if (*argument && !text_equal(argument, "adopt"))
        return fail_usage(error, "usage: search [adopt]");
    Trial now = shell_trial(shell);
    bool held[SETTING_COUNT];
    for (int id = 0; id < SETTING_COUNT; id++)
        held[id] = setting_given(&now.settings, id) && now.settings.origin[id] < ORIGIN_SEARCH;
    Request request = request_for(shell, &now);
    request.watch = shell->context ? list_best : NULL;
    request.watch_context = shell;
    begin_table(shell, TABLE_SEARCH);
    Trials trials =
        (now.traits & DECODES ? deployments_search : trials_search)(&request, &now, held);
    bool fits = trials.count && trials.items[0].fits;
    bool has_answer = trials.count && trials.items[0].outcome.ran;
    if (fits)
        tell_held(shell, held, &trials.items[0]);
    else
        shell_say(shell, "no combination was found that fits on %d GPU%s%s", now.settings.gpus,
                  text_plural(now.settings.gpus),
                  trials.cut_short ? " before time ran out; time-limit gives it more" : "");
    trial_free(&now);
    *begin_table(shell, TABLE_SEARCH) = trials;
    show_table(shell, TABLE_SEARCH);
    if (!*argument)
        return true;
    buffer_clear(&shell->page);
    return has_answer ? command_adopt(shell, "1", error) : command_optimize(shell, "", error);
}

bool command_frontier(Shell *shell, const char *argument, Error *error)
{
    if (!prediction_decodes(&shell->session.prediction))
        return fail_usage(error,
                          "the frontier is of decoding: it needs schedule serve and output-len");
    Trial now = shell_trial(shell);
    Request request = request_for(shell, &now);
    Trials *trials = begin_table(shell, TABLE_FRONTIER);
    free(shell->load_points.items);
    *trials = frontier_find(&request, &now, &shell->load_points);
    if (!trials->count)
        shell_say(shell, "no plan was found that fits on %d GPU%s", now.settings.gpus,
                  text_plural(now.settings.gpus));
    trial_free(&now);
    show_table(shell, TABLE_FRONTIER);
    return true;
}

bool command_explain(Shell *shell, const char *argument, Error *error)
{
    shell->page_title = "explain";
    shell_find_remedies(shell);
    shell_find_pipeline(shell);
    shell_find_changes(shell);
    Study study = shell_study(shell);
    study.progress = shell->session.progress;
    explain_plan(&study, &shell->page);
    return true;
}
