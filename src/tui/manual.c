#include "tui/manual.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "tui/terminal.h"

#include <string.h>
#include <unistd.h>

#define PREFIX "stagecut-"

enum { NOT_INSTALLED = 127 };

/* The page that belongs to this very program: beside it in a build tree or a prefix, else where it
 * was to be installed. NULL if there is none. */
static char *find_page(const char *file)
{
    char *program = realpath("/proc/self/exe", NULL), section = file[strlen(file) - 1];
    int folder = program ? (int)(file_base_name(program) - program) : 0;
    Strings places = {0};
    strings_add(&places, "%.*s../man/%s", folder, program ? program : "", file);
    strings_add(&places, "%.*s../share/man/man%c/%s", folder, program ? program : "", section,
                file);
    strings_add(&places, MANUAL_FOLDER "/man%c/%s", section, file);
    char *found = NULL;
    for (int i = 0; !found && i < places.count; i++)
        found = access(places.items[i], R_OK) == 0 ? text_copy(places.items[i]) : NULL;
    strings_free(&places);
    free(program);
    return found;
}

static int show_page(const char *file)
{
    char *path = find_page(file), *name = text_slice(file, strlen(file) - 2);
    int status = terminal_lend((char *[]){"man", path ? path : name, NULL});
    if (status == NOT_INSTALLED && path)
        status = terminal_lend((char *[]){"mandoc", "-a", path, NULL});
    free(path);
    free(name);
    return status;
}

/* What follows "stagecut-" in a page's name. */
static Label topic_of(const char *file)
{
    file += text_starts(file, PREFIX) ? strlen(PREFIX) : 0;
    return label_of("%.*s", (int)strcspn(file, "."), file);
}

bool command_man(Shell *shell, const char *argument, Error *error)
{
    static const char *const pages[] = {
        "stagecut.1",         "stagecut-formats.5", "stagecut-families.5",
        "stagecut-weights.5", "stagecut-jobs.5",    "stagecut-hardware.5",
        "stagecut-capture.7", "stagecut-model.7",   "stagecut-serving.7"};
    argument += text_starts(argument, PREFIX) ? strlen(PREFIX) : 0;
    for (int i = 0; i < COUNT_OF(pages); i++) {
        if (*argument && !text_equal(argument, topic_of(pages[i]).text))
            continue;
        int status = show_page(pages[i]);
        return status == 0 || fail(error, "cannot show %s: %s", pages[i],
                                   status == NOT_INSTALLED ? "man is not installed" : "man failed");
    }
    Buffer topics = {0};
    for (int i = 0; i < COUNT_OF(pages); i++)
        buffer_printf(&topics, "%s%s", i ? ", " : "", topic_of(pages[i]).text);
    error_set(error, STATUS_BAD_USAGE, "the pages are %s", topics.data);
    buffer_free(&topics);
    return false;
}
