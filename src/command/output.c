#include "command/output.h"

#include "base/file.h"
#include "base/text.h"
#include "command/advice.h"

#include <stdlib.h>
#include <sys/stat.h>

bool output_write(const char *path, const Buffer *text, Error *error)
{
    if (!file_write(path, text, error))
        return false;
    struct stat status;
    if (text_starts(buffer_text(text), "#!") && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        chmod(path, status.st_mode | (status.st_mode & 0444) >> 2);
    return true;
}

/* Names the target that would have kept the plan within the format's limits. */
static void advise_target(const Shell *shell, const char *format, Error *error)
{
    Settings aimed = settings_default();
    if (error->status == STATUS_BAD_USAGE && !shell->session.now.settings.target &&
        setting_set(&aimed, SET_TARGET, format, NULL))
        error_set(error, error->status,
                  "%s; the setting 'target %s' keeps to plans that it can express", error->message,
                  format);
}

bool shell_export(Shell *shell, const char *format, const char *path, Buffer *out, Error *error)
{
    if (path && !inputs_check_output(&shell->inputs, path, text_equal(format, "plan"), error))
        return false;
    if (text_equal(format, "report") || text_equal(format, "json")) {
        shell_find_remedies(shell);
        shell_find_changes(shell);
    }
    if (text_equal(format, "report"))
        shell_find_pipeline(shell);
    Study study = shell_study(shell);
    Buffer text = {0};
    Strings notes = {0};
    bool ok = export_study(format, &study, path ? &text : out, &notes, error) &&
              (!path || output_write(path, &text, error));
    if (!ok)
        advise_target(shell, format, error);
    free(shell->left_out);
    shell->left_out = ok && notes.count ? strings_join(&notes, "; ") : NULL;
    strings_free(&notes);
    buffer_free(&text);
    return ok;
}
