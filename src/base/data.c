#include "base/data.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

/* The file's name if it lies in `folder`, and that name's length without the extension. */
static const char *name_in(const DataFile *file, const char *folder, size_t *length)
{
    if (!text_starts(file->path, folder))
        return NULL;
    const char *name = file->path + strlen(folder);
    *length = strrchr(name, '.') - name;
    return name;
}

const char *data_find(const char *folder, const char *name)
{
    for (const DataFile *file = data_files; file->path; file++) {
        size_t length;
        const char *own = name_in(file, folder, &length);
        if (own && length == strlen(name) && strncasecmp(own, name, length) == 0)
            return file->text;
    }
    return NULL;
}

void data_names(const char *folder, Strings *names)
{
    for (const DataFile *file = data_files; file->path; file++) {
        size_t length;
        const char *name = name_in(file, folder, &length);
        if (name)
            strings_add(names, "%.*s", (int)length, name);
    }
}

const char *data_require(const char *folder, const char *what, const char *name, Error *error)
{
    const char *text = data_find(folder, name);
    if (text)
        return text;
    Strings names = {0};
    data_names(folder, &names);
    text_unknown(error, STATUS_BAD_INPUT, what, name, &names);
    strings_free(&names);
    return NULL;
}
