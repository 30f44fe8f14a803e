#include "base/file.h"

#include "base/alloc.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writes everything and closes the descriptor. Returns 0 or an errno. */
static int write_and_close(int descriptor, const Buffer *content, bool sync)
{
    int cause = 0;
    for (size_t done = 0; !cause && done < content->length;) {
        ssize_t written = write(descriptor, content->data + done, content->length - done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            cause = errno;
    }
    if (!cause && sync && fsync(descriptor) != 0 && errno != EINVAL)
        cause = errno;
    return close(descriptor) != 0 && !cause ? errno : cause;
}

static int replace(const char *path, mode_t mode, const Buffer *content)
{
    char *temporary = text_format("%.*s.stagecut-XXXXXX", (int)(file_base_name(path) - path), path);
    int descriptor = mkstemp(temporary);
    int cause = descriptor < 0 ? errno : 0;
    if (!cause) {
        fchmod(descriptor, mode); /* some file systems have no modes */
        cause = write_and_close(descriptor, content, true);
        if (!cause && rename(temporary, path) != 0)
            cause = errno;
        if (cause)
            unlink(temporary);
    }
    free(temporary);
    return cause;
}

static int write_file(const char *path, const Buffer *content)
{
    struct stat old;
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace(path, 0666 & ~mask, content);
    }
    if (!S_ISREG(old.st_mode)) {
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return descriptor < 0 ? errno : write_and_close(descriptor, content, false);
    }
    char *real = access(path, W_OK) == 0 ? realpath(path, NULL) : NULL;
    int cause = real ? replace(real, old.st_mode & 0777, content) : errno;
    free(real);
    return cause;
}

bool file_write(const char *path, const Buffer *content, Error *error)
{
    int cause = write_file(path, content);
    return !cause || fail(error, "cannot write %s: %s", path, strerror(cause));
}

char *file_user_path(UserFolder folder, const char *name)
{
    const char *base = getenv(folder == USER_CONFIG ? "XDG_CONFIG_HOME" : "XDG_STATE_HOME");
    if (base && *base == '/')
        return text_format("%s/stagecut/%s", base, name);
    const char *home = getenv("HOME");
    if (!home || !*home)
        return NULL;
    return text_format("%s/%s/stagecut/%s", home,
                       folder == USER_CONFIG ? ".config" : ".local/state", name);
}

void file_make_folders(const char *path)
{
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = text_slice(path, slash - path);
        mkdir(folder, 0700); /* a failure shows when the file is written */
        free(folder);
    }
}

char *file_expand_home(const char *path)
{
    const char *home = getenv("HOME");
    return home && text_starts(path, "~/") ? text_format("%s%s", home, path + 1) : text_copy(path);
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
