#include "command/advice.h"

#include "export/explain.h"
#include "optimize/baselines.h"
#include "optimize/changes.h"
#include "optimize/remedy.h"

#include <math.h>

/* Of the time limit, as far as the optimizer has left that. */
static const double PIPELINE_SHARE = 0.1;

void shell_find_changes(Shell *shell)
{
    TrialTable *table = &shell->tables[TABLE_CHANGES];
    if (!shell->session.run.json)
        return;
    shell->last_table = TABLE_CHANGES;
    if (table->revision == shell->session.revision)
        return;
    Trial now = shell_trial(shell);
    trials_free(&table->trials);
    *table = (TrialTable){changes_find(&now, shell->session.progress), shell->session.revision};
    trial_free(&now);
}

void shell_find_remedies(Shell *shell)
{
    if (shell->session.prediction.fits || shell->remedies.revision == shell->session.revision)
        return;
    Trial now = shell_trial(shell);
    trials_free(&shell->remedies.trials);
    shell->remedies =
        (TrialTable){remedies_find(&now, shell->session.progress), shell->session.revision};
    trial_free(&now);
}

void shell_find_pipeline(Shell *shell)
{
    const Session *session = &shell->session;
    const State *now = &session->now;
    bool chose_none = now->outcome.ran && !now->outcome.kept_shape && session->prediction.fits &&
                      session->prediction.rank_count == 1 && !now->settings.stages;
    if (!chose_none || shell->pipeline_revision == session->revision)
        return;
    ProgressPart part;
    Request request = {
        .model = now->model,
        .settings = &now->settings,
        .start = &now->plan,
        .time_limit_s = fmin(PIPELINE_SHARE * now->settings.time_limit_s,
                             now->settings.time_limit_s - now->outcome.seconds),
        .progress = progress_part(&part, session->progress, "looking for the best pipeline", 0, 1)};
    trial_free(&shell->pipeline);
    trial_best_pipeline(&shell->pipeline, &request);
    shell->pipeline_revision = session->revision;
}

void shell_forget_advice(Shell *shell)
{
    shell->remedies.revision = shell->tables[TABLE_CHANGES].revision = 0;
    shell->pipeline_revision = 0;
}

char *shell_misfit(Shell *shell)
{
    shell_find_remedies(shell);
    Study study = shell_study(shell);
    return explain_misfit(&study);
}
