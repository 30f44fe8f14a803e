#include "base/data.h"
#include "base/file.h"
#include "base/text.h"
#include "command/options.h"
#include "command/session.h"

#include <stdio.h>
#include <stdlib.h>

static bool run(Options *options, Session *session, Buffer *out, Error *error)
{
    if (options->given[OPTION_HELP]) {
        options_help(out);
        return true;
    }
    if (options->given[OPTION_PRINT_CAPTURE]) {
        const char *capture = data_find("", "stagecut_capture");
        buffer_puts(out, capture ? capture : "");
        return true;
    }
    if (options->settings.hardware && !read_hardware(&options->settings, error))
        return false;
    if (!session_open(session, options->file ? options->file : EXAMPLE_PREFIX "vgg19",
                      &options->settings, error))
        return false;
    Study study = session_study(session);
    if (!export_study(options->format ? options->format : "report", &study, out, error))
        return false;
    error->status = session->prediction.fits ? STATUS_OK : STATUS_NO_FIT;
    return !options->output || file_write(options->output, out, error);
}

int main(int argc, char **argv)
{
    Options options;
    Session session = {0};
    Buffer out = {0};
    Error error = {0};
    if (options_parse(&options, argc, argv, &error) && run(&options, &session, &out, &error)) {
        fputs(options.output ? "" : buffer_text(&out), stdout);
    } else {
        char *message = text_printable(error.message);
        fprintf(stderr, "stagecut: %s\n", message);
        free(message);
    }
    buffer_free(&out);
    session_free(&session);
    options_free(&options);
    return error.status;
}
