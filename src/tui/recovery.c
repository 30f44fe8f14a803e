#include "tui/recovery.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "command/batch.h"
#include "command/output.h"

#include <ctype.h>
#include <glob.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Files are named DATE_TIME_PID_MODEL.json, so that they sort by age and two explorers cannot
 * clash. */
#define FOLDER "recovered/"

/* What is safe in a file's name. */
static Label short_name(const Model *model)
{
    Label name = label_of("%.40s", model->name);
    for (char *c = name.text; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '.')
            *c = '-';
    return name;
}

bool recovery_keep(Shell *shell, Error *error)
{
    if (!shell_unsaved(shell))
        return true;
    char moment[32];
    time_t now = time(NULL);
    strftime(moment, sizeof moment, "%Y-%m-%d_%H:%M:%S", localtime(&now));
    char *name = text_format(FOLDER "%s_%d_%s.json", moment, getpid(),
                             short_name(shell->session.now.model).text);
    char *path = file_user_path(USER_STATE, name);
    free(name);
    if (!path)
        return fail(error, "cannot keep the plan: HOME is not set");
    file_make_folders(path);
    bool ok = shell_export(shell, "plan", path, NULL, error);
    free(path);
    return ok;
}

void recovery_after_crash(void *shell)
{
    Error error;
    if (!shell_unsaved(shell))
        return;
    bool kept = recovery_keep(shell, &error);
    batch_tell("crashed: ", kept ? "the next start offers the unsaved plan" : error.message);
}

/* NULL if there is none. */
static char *newest_kept(void)
{
    char *pattern = file_user_path(USER_STATE, FOLDER "*_*_*.json"), *path = NULL;
    glob_t found = {0};
    if (pattern && glob(pattern, 0, NULL, &found) == 0)
        path = text_copy(found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    free(pattern);
    return path;
}

void recovery_offer(App *app)
{
    char *path = newest_kept();
    if (!path)
        return;
    path[strlen(path) - strlen(".json")] = '\0';
    Strings parts = strings_split(file_base_name(path), "_");
    app->question =
        (Question){.text = text_format(
                       "Recover the unsaved plan of %s, %s %.5s?  y yes  d discard  n later",
                       parts.count > 3 ? parts.items[3] : "a model",
                       parts.count ? parts.items[0] : "", parts.count > 1 ? parts.items[1] : ""),
                   .keys = "yd",
                   .commands = {"recover", "recover discard"}};
    strings_free(&parts);
    free(path);
}

static bool recover(Shell *shell, const char *path, Error *error)
{
    Settings none = settings_default();
    bool ok = session_open(&shell->session, path, &none, NULL, error);
    settings_free(&none);
    if (ok) {
        text_replace(&shell->save_path, NULL);
        text_replace(&((App *)shell->context)->recovered_path, path);
        shell_say(shell, "recovered; :write FILE saves it");
    }
    return ok;
}

bool command_recover(Shell *shell, const char *argument, Error *error)
{
    if (*argument && !text_equal(argument, "discard"))
        return fail_usage(error, "usage: recover [discard]");
    char *path = newest_kept();
    if (!path)
        return fail_usage(error, "there is nothing to recover");
    bool ok = *argument ? unlink(path) == 0 || fail(error, "cannot remove %s", path)
                        : recover(shell, path, error);
    free(path);
    return ok;
}
