/* Chooses between the explorer and printing, and turns the result into an exit status. */
#include "base/alloc.h"
#include "base/data.h"
#include "base/file.h"
#include "base/text.h"
#include "command/batch.h"
#include "command/complete.h"
#include "command/help.h"
#include "tui/tui.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What needs no model. False if none of it was asked for. */
static bool describe_program(const Options *options, Buffer *out)
{
    if (options->given[OPTION_VERSION])
        buffer_puts(out, PACKAGE_STRING "\n");
    else if (options->given[OPTION_PRINT_CAPTURE])
        buffer_puts(out, data_find("", "stagecut_capture"));
    else if (options->given[OPTION_PRINT_COMPLETION])
        complete_for_bash(out);
    return out->length;
}

/* Help is given even if the file cannot be read, and never waits for standard input. */
static void help(Options *options, Shell *shell, Buffer *out)
{
    Error error;
    if (options->file && !text_equal(options->file, "-") && !batch_open(options, shell, &error))
        batch_tell("warning: ", error.message);
    help_write(shell->session.setup, out);
}

static bool explore(Options *options, Shell *shell, Status *status, Error *error)
{
    Strings commands = batch_commands(options, shell);
    char *startup = file_user_path(USER_CONFIG, "startup");
    int signal_number = 0;
    if (startup && access(startup, F_OK) != 0)
        text_replace(&startup, NULL);
    bool ok = tui_run(shell, startup, &commands, &signal_number, error);
    *status = signal_number ? 128 + signal_number : 0;
    strings_free(&commands);
    free(startup);
    return ok;
}

static bool run(Options *options, Shell *shell, Buffer *out, Status *status, Error *error)
{
    if (options->given[OPTION_HELP]) {
        help(options, shell, out);
        return true;
    }
    if (describe_program(options, out))
        return true;
    if (!batch_open(options, shell, error))
        return false;
    if (!options->format && !options->output && isatty(STDOUT_FILENO))
        return explore(options, shell, status, error);
    return batch_run(options, shell, out, status, error);
}

static bool print(const Buffer *out, Error *error)
{
    fwrite(buffer_text(out), 1, out->length, stdout);
    return (fflush(stdout) == 0 && !ferror(stdout)) || !out->length ||
           fail(error, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    Options options;
    Shell shell = {0};
    Buffer out = {0};
    Status status = STATUS_OK;
    Error error;
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    if (!options_parse(&options, argc, argv, &error) ||
        !run(&options, &shell, &out, &status, &error) || !print(&out, &error)) {
        batch_tell("", error.message);
        status = error.status;
    }
    buffer_free(&out);
    shell_free(&shell);
    options_free(&options);
    return status;
}
