#include "command/batch.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/advice.h"
#include "command/output.h"
#include "read/hardware_text.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void batch_tell(const char *kind, const char *text)
{
    char *line = text_printable(text);
    fprintf(stderr, "stagecut: %s%s\n", kind, line);
    free(line);
}

typedef struct {
    double shown_s;
    bool drawn;
} Meter;

static bool draw_meter(void *context, const char *what, double done)
{
    enum { WIDTH = 20 };
    Meter *meter = context;
    if (clock_seconds() - meter->shown_s < 0.2)
        return true;
    *meter = (Meter){clock_seconds(), true};
    int filled = isnan(done) ? 0 : (int)(WIDTH * CLAMP(done, 0, 1));
    char *line = text_printable(what);
    fprintf(stderr, "\r[%-*.*s] %-55.55s", WIDTH, filled, "####################", line);
    free(line);
    return true;
}

/* Runs `work` with a progress bar, if standard error is a terminal. */
static bool with_meter(bool (*work)(const void *, Shell *, Error *), const void *what, Shell *shell,
                       Error *error)
{
    Meter meter = {clock_seconds()};
    Progress progress = {draw_meter, &meter};
    shell->session.progress = isatty(STDERR_FILENO) ? &progress : NULL;
    bool ok = work(what, shell, error);
    shell->session.progress = NULL;
    if (meter.drawn)
        fprintf(stderr, "\r%78s\r", "");
    return ok;
}

/* A pipe that stays silent may be one that was merely inherited, so it is not waited for long. */
static bool has_piped_input(void)
{
    struct stat input;
    struct pollfd waiting = {STDIN_FILENO, POLLIN};
    if (fstat(STDIN_FILENO, &input) != 0)
        return false;
    if (!S_ISFIFO(input.st_mode))
        return S_ISREG(input.st_mode) && input.st_size > 0;
    if (poll(&waiting, 1, 1000) == 0)
        batch_tell("", "nothing came on standard input, so an example opens; - waits for it");
    return waiting.revents & POLLIN;
}

static bool open_file(const void *what, Shell *shell, Error *error)
{
    const Options *options = what;
    const char *path = options->file       ? options->file
                       : has_piped_input() ? "-"
                                           : EXAMPLE_PREFIX "vgg19";
    return shell_open(shell, path, &options->settings, NULL, error);
}

bool batch_open(Options *options, Shell *shell, Error *error)
{
    return (!options->settings.hardware || read_hardware(&options->settings, error)) &&
           with_meter(open_file, options, shell, error);
}

Strings batch_commands(const Options *options, const Shell *shell)
{
    bool optimizes = options->given[OPTION_OPTIMIZE] || options->settings.auto_optimize;
    const char *pending = options->given[OPTION_SEARCH]    ? "search adopt"
                          : optimizes                      ? "optimize"
                          : options->given[OPTION_BALANCE] ? "balance"
                                                           : NULL;
    Strings commands = {0};
    for (int i = 0; i <= options->commands.count; i++) {
        const char *line = i < options->commands.count ? options->commands.items[i] : NULL;
        const Command *command = line ? shell_find(shell, line, NULL) : NULL;
        if (pending && !(command && command->prepares)) {
            strings_add(&commands, "%s", pending);
            pending = NULL;
        }
        if (line)
            strings_add(&commands, "%s", line);
    }
    return commands;
}

static bool run_line(const void *line, Shell *shell, Error *error)
{
    return shell_run(shell, line, error);
}

static bool run_commands(const Options *options, Shell *shell, Buffer *pages, Error *error)
{
    Strings commands = batch_commands(options, shell);
    bool ok = true;
    for (int i = 0; ok && !shell->quit && i < commands.count; i++) {
        ok = with_meter(run_line, commands.items[i], shell, error);
        buffer_puts(pages, buffer_text(&shell->page));
    }
    strings_free(&commands);
    return ok;
}

bool batch_run(const Options *options, Shell *shell, Buffer *out, Status *status, Error *error)
{
    const Session *session = &shell->session;
    const char *format = options->format ? options->format : options->output ? "plan" : "report";
    if (!run_commands(options, shell, out, error))
        return false;
    /* What commands print stands in for the default report, and never mixes with a format. */
    bool printed = !options->format && !options->output && (out->length || shell->quit);
    if (options->format && !options->output) {
        fputs(buffer_text(out), stderr);
        buffer_clear(out);
    }
    if (!printed && !shell_export(shell, format, options->output, out, error))
        return false;
    bool has_warnings = !printed && (text_equal(format, "report") || text_equal(format, "json"));
    for (int i = 0; !has_warnings && i < session->warnings.count; i++)
        batch_tell("warning: ", session->warnings.items[i]);
    if (!printed && shell->left_out)
        batch_tell("warning: ", shell->left_out);
    if (!session->prediction.fits) {
        char *misfit = shell_misfit(shell);
        batch_tell("", misfit);
        free(misfit);
        *status = STATUS_NO_FIT;
    }
    return true;
}
