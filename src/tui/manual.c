#include "tui/manual.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "read/source.h"
#include "tui/terminal.h"

#include <string.h>
#include <unistd.h>

#define PREFIX "stagecut-"

enum { NOT_INSTALLED = 127 };

/* The bundle's folder, as data/bundle/launcher.c found it; NULL outside a bundle. */
static const char *bundle(void)
{
    return getenv("STAGECUT_BUNDLE");
}

/* The page that belongs to this very program: in its bundle, beside it in a build tree or a prefix,
 * else where it was to be installed. NULL if there is none. */
static char *find_page(const char *file)
{
    char *program = realpath("/proc/self/exe", NULL), section = file[strlen(file) - 1];
    int folder = program ? (int)(file_base_name(program) - program) : 0;
    Strings places = {0};
    if (bundle())
        strings_add(&places, "%s/share/man/man%c/%s", bundle(), section, file);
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

static void swap_variables(const char *first, const char *second)
{
    const char *first_value = getenv(first), *second_value = getenv(second);
    char *kept = text_copy(first_value ? first_value : "");
    setenv(first, second_value ? second_value : "", true);
    setenv(second, kept, true);
    free(kept);
}

/* Between the bundle's locale and the user's: the machine's own programs cannot use the first. */
static void swap_locales(void)
{
    if (!bundle())
        return;
    swap_variables("LC_ALL", "STAGECUT_USER_LC_ALL");
    swap_variables("LOCPATH", "STAGECUT_USER_LOCPATH");
}

static int run_man(const char *file)
{
    char *path = find_page(file), *name = text_slice(file, strlen(file) - 2);
    swap_locales();
    int status = terminal_lend((char *[]){"man", path ? path : name, NULL});
    if (status == NOT_INSTALLED && path)
        status = terminal_lend((char *[]){"mandoc", "-a", path, NULL});
    swap_locales();
    free(path);
    free(name);
    return status;
}

/* A bundle has each page as text too, which the explorer can show by itself. */
static bool show_text(Shell *shell, const char *file, Error *error)
{
    char *path = text_format("%s/share/doc/%s.txt", bundle(), file);
    shell->page_title = file;
    bool ok = source_read_file(path, &shell->page, error);
    free(path);
    return ok;
}

static bool show_page(Shell *shell, const char *file, Error *error)
{
    int status = run_man(file);
    if (status != 0 && bundle())
        return show_text(shell, file, error);
    return status == 0 || fail(error, "cannot show %s: %s", file,
                               status == NOT_INSTALLED ? "man is not installed" : "man failed");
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
        "stagecut.1",         "stagecut-tutorial.7", "stagecut-explorer.7",
        "stagecut-jobs.5",    "stagecut-families.5", "stagecut-weights.5",
        "stagecut-formats.5", "stagecut-capture.7",  "stagecut-hardware.5",
        "stagecut-exports.5", "stagecut-plans.5",    "stagecut-json.5",
        "stagecut-model.7",   "stagecut-serving.7",  "stagecut-optimizer.7",
        "stagecut-accuracy.7"};
    argument += text_starts(argument, PREFIX) ? strlen(PREFIX) : 0;
    for (int i = 0; i < COUNT_OF(pages); i++)
        if (!*argument || text_equal(argument, topic_of(pages[i]).text))
            return show_page(shell, pages[i], error);
    Buffer topics = {0};
    for (int i = 0; i < COUNT_OF(pages); i++)
        buffer_printf(&topics, "%s%s", i ? ", " : "", topic_of(pages[i]).text);
    error_set(error, STATUS_BAD_USAGE, "the pages are %s", topics.data);
    buffer_free(&topics);
    return false;
}
