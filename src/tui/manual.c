#include "tui/manual.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "tui/terminal.h"

#include <string.h>
#include <unistd.h>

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

bool command_man(Shell *shell, const char *argument, Error *error)
{
    static const char *const pages[][2] = {{"", "stagecut.1"},
                                           {"stagecut", "stagecut.1"},
                                           {"formats", "stagecut-formats.5"},
                                           {"hardware", "stagecut-hardware.5"},
                                           {"model", "stagecut-model.7"}};
    argument += text_starts(argument, "stagecut-") ? strlen("stagecut-") : 0;
    for (int i = 0; i < COUNT_OF(pages); i++) {
        if (!text_equal(argument, pages[i][0]))
            continue;
        int status = show_page(pages[i][1]);
        return status == 0 || fail(error, "cannot show %s: %s", pages[i][1],
                                   status == NOT_INSTALLED ? "man is not installed" : "man failed");
    }
    return fail_usage(error, "the pages are stagecut, formats, hardware and model");
}
