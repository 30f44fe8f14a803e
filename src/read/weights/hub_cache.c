#include "read/weights/hub_cache.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "read/source.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

bool hub_is_name(const char *path)
{
    const char *model = path + strspn(path, NAME_LETTERS);
    if (model == path || *path == '.' || *model++ != '/' || *model == '.')
        return false;
    const char *end = model + strspn(model, NAME_LETTERS);
    return end > model && (!*end || (*end == '@' && end[1] && end[1] != '.' &&
                                     !end[1 + strspn(end + 1, NAME_LETTERS)]));
}

/* In huggingface_hub's order. */
static char *cache_folder(void)
{
    static const char *const places[][2] = {{"HF_HUB_CACHE", ""},
                                            {"HUGGINGFACE_HUB_CACHE", ""},
                                            {"HF_HOME", "/hub"},
                                            {"XDG_CACHE_HOME", "/huggingface/hub"}};
    for (int i = 0; i < COUNT_OF(places); i++) {
        const char *value = getenv(places[i][0]);
        if (!value || !*value)
            continue;
        char *written = text_format("%s%s", value, places[i][1]),
             *folder = file_expand_home(written);
        free(written);
        return folder;
    }
    return file_expand_home("~/.cache/huggingface/hub");
}

/* The newest of the entries that are `wanted` in any letter case or, with `prefix`, begin with it.
 */
static char *find_entry(const char *folder, const char *wanted, bool prefix)
{
    DIR *entries = opendir(folder);
    char *found = NULL;
    time_t newest = 0;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        char *path = text_format("%s/%s", folder, entry->d_name);
        struct stat status;
        if (*entry->d_name != '.' &&
            strncasecmp(entry->d_name, wanted, strlen(wanted) + !prefix) == 0 &&
            stat(path, &status) == 0 && (!found || status.st_mtime > newest)) {
            text_replace(&found, path);
            newest = status.st_mtime;
        }
        free(path);
    }
    if (entries)
        closedir(entries);
    return found;
}

/* A revision is a branch, a tag, or the start of a commit. */
static char *find_snapshot(const char *repository, const char *revision)
{
    char *reference = text_format("%s/refs/%s", repository, revision ? revision : "main");
    char *snapshots = text_format("%s/snapshots", repository);
    Buffer text = {0};
    char *commit = source_read_file(reference, &text, NULL) ? text_trimmed(text.data, text.length)
                                                            : text_copy(revision ? revision : "");
    char *snapshot = find_entry(snapshots, commit, true);
    buffer_free(&text);
    free(commit);
    free(snapshots);
    free(reference);
    return snapshot;
}

char *hub_find(const char *name, Error *error)
{
    int owner = (int)strcspn(name, "/"), whole = (int)strcspn(name, "@");
    const char *revision = name[whole] ? name + whole + 1 : NULL;
    char *cache = cache_folder();
    char *wanted =
        text_format("models--%.*s--%.*s", owner, name, whole - owner - 1, name + owner + 1);
    char *repository = find_entry(cache, wanted, false);
    char *snapshot = repository ? find_snapshot(repository, revision) : NULL;
    if (!snapshot)
        error_set(
            error, STATUS_BAD_INPUT,
            "%s: No such file or directory, and no such model in %s; if it is on Hugging Face, "
            "fetch just its config with: hf download %.*s config.json%s%s",
            name, cache, whole, name, revision ? " --revision " : "", revision ? revision : "");
    free(repository);
    free(wanted);
    free(cache);
    return snapshot;
}
