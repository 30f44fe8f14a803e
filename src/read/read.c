#include "read/read.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/file.h"
#include "base/text.h"
#include "read/reader.h"
#include "read/source.h"

#include <string.h>
#include <unistd.h>

/* The first that recognises a file reads it. */
static const Reader *const readers[] = {
    &saved_reader,    &pipedream_dot_reader, &pipedream_reader,
    &torchviz_reader, &config_reader,        &layer_table_reader,
};

void document_free(Document *document)
{
    model_release(document->model);
    settings_free(&document->settings);
    plan_free(&document->plan);
    *document = (Document){0};
}

static const Reader *find_reader(const char *name, const char *text, Error *error)
{
    for (int i = 0; i < COUNT_OF(readers); i++)
        if (readers[i]->recognises(text))
            return readers[i];
    Strings formats = {0};
    for (int i = 0; i < COUNT_OF(readers); i++)
        strings_add(&formats, "%s", readers[i]->description);
    char *list = strings_join(&formats, ", ");
    error_set(error, STATUS_BAD_INPUT, "%s: %s; the supported formats are: %s", name,
              *text_skip_space(text) ? "unknown format" : "the file is empty", list);
    free(list);
    strings_free(&formats);
    return NULL;
}

/* The file's name without its folder and extensions. */
static char *model_name(const char *file)
{
    const char *base = file_base_name(file);
    size_t length = strlen(base) - (text_ends(base, ".gz") ? 3 : 0);
    const char *dot = memrchr(base, '.', length);
    return text_slice(base, dot && dot > base ? (size_t)(dot - base) : length);
}

bool read_document_text(const char *name, const char *text, const Settings *settings,
                        Document *document, Error *error)
{
    const Reader *reader = find_reader(name, text, error);
    if (!reader)
        return false;
    Model *model = model_new();
    model->name = model_name(name);
    model->format = text_copy(reader->name);
    *document = (Document){model, settings_default()};
    Reading reading = {name, text, settings, document, model};
    if (!reader->read(&reading, error)) {
        document_free(document);
        return false;
    }
    if (reading.skipped_lines)
        strings_add(&model->warnings, "skipped %d line%s of other text, from line %d",
                    reading.skipped_lines, text_plural(reading.skipped_lines),
                    text_line_of(text, reading.first_skipped));
    return true;
}

static const char *find_built_in(const char *folder, const char *what, const char *name,
                                 Error *error)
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

static bool read_path(const char *path, const Settings *settings, Document *document, Error *error)
{
    if (text_starts(path, EXAMPLE_PREFIX) && access(path, F_OK) != 0) {
        const char *name = path + strlen(EXAMPLE_PREFIX);
        const char *text = find_built_in("examples/", "example", name, error);
        return text && read_document_text(name, text, settings, document, error);
    }
    const char *name = text_equal(path, "-") ? "stdin" : path;
    Source *source = source_open(path, name, error);
    if (!source)
        return false;
    Buffer text = {0};
    bool ok = source_text(source, &text, error) &&
              read_document_text(name, text.data, settings, document, error);
    source_close(source);
    buffer_free(&text);
    return ok;
}

Model *read_profile_onto(const Model *graph, const Settings *settings, const Progress *progress,
                         Error *error)
{
    (void)graph, (void)progress;
    error_set(error, STATUS_BAD_INPUT, "%s: profiles are not supported", settings->profile);
    return NULL;
}

bool read_document(const char *path, const Settings *settings, const Progress *progress,
                   Document *document, Error *error)
{
    if (!read_path(path, settings, document, error))
        return false;
    if (!settings->profile)
        return true;
    Model *timed = read_profile_onto(document->model, settings, progress, error);
    model_release(document->model);
    document->model = timed;
    if (!timed)
        document_free(document);
    return timed != NULL;
}

bool read_hardware(Settings *settings, Error *error)
{
    const char *name = settings->hardware;
    if (access(name, F_OK) != 0 && !strpbrk(name, "/.")) {
        const char *text = find_built_in("clusters/", "cluster", name, error);
        return text && setting_set(settings, SET_HARDWARE_TEXT, text, error);
    }
    Buffer text = {0};
    bool ok = source_read_file(name, &text, error) &&
              setting_set(settings, SET_HARDWARE_TEXT, text.length ? text.data : "\n", error);
    buffer_free(&text);
    return ok;
}
