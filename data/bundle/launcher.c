/* The bundle's bin/stagecut. It runs the real program with the bundle's own loader, libraries and
 * their data. It is linked statically, so that it needs no C library, shell or /proc. */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { CANNOT_RUN = 127 };

static _Noreturn void die(const char *place, const char *cause)
{
    fprintf(stderr, "stagecut: %s: %s\n", place, cause);
    exit(CANNOT_RUN);
}

static char *join(const char *first, const char *second)
{
    char *text = NULL;
    if (asprintf(&text, "%s%s", first, second) < 0)
        die("cannot start", strerror(errno));
    return text;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static void set_joined(const char *name, const char *first, const char *second)
{
    char *value = join(first, second);
    setenv(name, value, true);
    free(value);
}

/* The folder above this file's, whatever links led here. */
static void find_bundle(char bundle[PATH_MAX])
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the address over as a number
    const char *called = (const char *)getauxval(AT_EXECFN);
    if (!realpath(called, bundle))
        die(called, strerror(errno));
    for (int level = 0; level < 2 && strrchr(bundle, '/'); level++)
        *strrchr(bundle, '/') = '\0';
    if (strpbrk(bundle, ":;"))
        die(bundle, "libraries cannot be loaded from a path with ':' or ';'; move the folder");
}

static bool wants_utf8(void)
{
    const char *locale = variable("LC_ALL");
    locale = *locale ? locale : variable("LC_CTYPE");
    locale = *locale ? locale : variable("LANG");
    return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
}

/* The machine's locales may be absent, or in the format of another C library. src/tui/manual.c
 * hands the user's own values on to man. */
static void use_locale(const char *bundle)
{
    setenv("STAGECUT_USER_LC_ALL", variable("LC_ALL"), true);
    setenv("STAGECUT_USER_LOCPATH", variable("LOCPATH"), true);
    if (!wants_utf8())
        return;
    setenv("LC_ALL", "C.UTF-8", true);
    set_joined("LOCPATH", bundle, "/lib/locale");
}

/* The machine's own descriptions of terminals come first. */
static void use_terminfo(const char *bundle)
{
    char *own =
        join(variable("TERMINFO_DIRS"), ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo:");
    char *bundled = join(bundle, "/lib/terminfo");
    set_joined("TERMINFO_DIRS", own, bundled);
    free(own);
    free(bundled);
}

int main(int argc, char **argv)
{
    char bundle[PATH_MAX];
    find_bundle(bundle);
    setenv("STAGECUT_BUNDLE", bundle, true);
    set_joined("GCONV_PATH", bundle, "/lib/gconv");
    use_locale(bundle);
    use_terminfo(bundle);
    /* Clusters preload libraries that track usage, which are built for their own C library. */
    unsetenv("LD_PRELOAD");
    unsetenv("LD_AUDIT");

    char *loader = join(bundle, "/lib/stagecut-loader");
    char *start[] = {loader, "--inhibit-cache", "--library-path", join(bundle, "/lib"),
                     join(bundle, "/lib/stagecut")};
    size_t count = sizeof start / sizeof *start;
    char **arguments = calloc(count + argc, sizeof *arguments);
    if (!arguments)
        die("cannot start", strerror(errno));
    memcpy(arguments, start, sizeof start);
    for (int i = 1; i < argc; i++)
        arguments[count++] = argv[i];
    execv(loader, arguments);
    die(loader, errno == ENOENT ? "missing; keep the bundle whole, and link to its bin/stagecut"
                                : strerror(errno));
}
