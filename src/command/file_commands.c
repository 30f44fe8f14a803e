/* Commands that read and write files. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "command/commands.h"
#include "command/output.h"
#include "export/job.h"
#include "read/timing.h"

#include <unistd.h>

/* The hardware is the user's, and stays; other settings were for the model that is closed. */
static Settings lasting_settings(const Settings *settings)
{
    Settings lasting = settings_copy(settings);
    per_stage_drop(&lasting);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (!setting_table[id].lasts)
            setting_unset(&lasting, id);
        else if (setting_given(&lasting, id))
            lasting.origin[id] = ORIGIN_USER; /* no longer the file's */
    return lasting;
}

bool command_open(Shell *shell, const char *argument, Error *error)
{
    char *path = shell_path(argument);
    bool unsaved = shell_unsaved(shell);
    Settings none = settings_default(), lasting = lasting_settings(&shell->session.now.settings);
    bool ok = text_equal(path, "-")
                  ? fail_usage(error, "standard input can be read only at the start")
                  : shell_open(shell, path, &none, &lasting, error);
    if (ok)
        shell_say(shell, "opened %s: %d layers", path, shell->session.now.model->layer_count);
    if (ok && shell->session.carried_over)
        shell_say(shell, "it is the same model, so the cuts and the settings stay");
    if (ok && unsaved)
        shell_say(shell, "undo brings back the unsaved plan");
    shell->left_unsaved |= ok && unsaved;
    settings_free(&none);
    settings_free(&lasting);
    free(path);
    return ok;
}

bool command_profile(Shell *shell, const char *argument, Error *error)
{
    char *path = shell_path(argument);
    State state = state_copy(&shell->session.now);
    Model *timed =
        setting_set(&state.settings, SET_PROFILE, path, error)
            ? read_profile_onto(state.model, &state.settings, shell->session.progress, error)
            : NULL;
    free(path);
    if (!timed) {
        state_free(&state);
        return false;
    }
    int old_warnings = state.model->warnings.count;
    model_release(state.model);
    state.model = timed;
    state.outcome.ran = false;
    if (!shell_commit(shell, &state, error))
        return false;
    for (int i = MIN(old_warnings, timed->warnings.count - 1); i >= 0 && i < timed->warnings.count;
         i++)
        shell_say(shell, "%s", timed->warnings.items[i]);
    return true;
}

bool command_write(Shell *shell, const char *argument, Error *error)
{
    if (!*argument && !shell_save_path(shell))
        return fail_usage(error, "no file name yet: write FILE");
    char *path = *argument ? shell_path(argument) : text_copy(shell_save_path(shell));
    bool ok = shell_export(shell, "plan", path, NULL, error);
    if (ok) {
        text_replace(&shell->save_path, path);
        shell_mark_saved(shell);
        shell->left_unsaved = false;
        shell_say(shell, "wrote %s", path);
    }
    free(path);
    return ok;
}

/* Shows what changes. A file that exists, the job's own too, is replaced only when the command is
 * given again. */
static bool export_job_file(Shell *shell, const char *path, bool *written, Error *error)
{
    Study study = shell_study(shell);
    char *asked = path ? text_format("%ld %s", shell->session.revision, path) : NULL;
    bool exists = path && access(path, F_OK) == 0,
         confirmed = exists && text_equal(asked, shell->warned_of);
    bool is_own = confirmed && text_equal(path, study.run->name);
    Buffer text = {0};
    *written = path && (!exists || confirmed);
    bool ok = shell_export(shell, "job", NULL, &text, error);
    if (ok)
        job_diff(&study, buffer_text(&text), &shell->page);
    if (ok && *written)
        ok = (is_own || inputs_check_output(&shell->inputs, path, false, error)) &&
             output_write(path, &text, error);
    if (ok && exists && !confirmed)
        shell_say(shell, "%s exists: give the command again to replace it", path);
    text_replace(&shell->warned_of, asked);
    buffer_free(&text);
    free(asked);
    return ok;
}

bool command_export(Shell *shell, const char *argument, Error *error)
{
    char *format = shell_word(&argument), *path = *argument ? shell_path(argument) : NULL;
    shell->page_title = "export";
    bool written = path != NULL;
    bool ok = text_equal(format, "job") ? export_job_file(shell, path, &written, error)
                                        : shell_export(shell, format, path, &shell->page, error);
    if (!ok)
        buffer_clear(&shell->page);
    else if (written)
        shell_say(shell, "wrote %s", path);
    if (ok && shell->left_out)
        shell_say(shell, "%s", shell->left_out);
    free(format);
    free(path);
    return ok;
}

bool command_force_quit(Shell *shell, const char *argument, Error *error)
{
    shell->quit = true;
    return true;
}

bool command_write_quit(Shell *shell, const char *argument, Error *error)
{
    shell->quit = command_write(shell, argument, error);
    return shell->quit;
}
