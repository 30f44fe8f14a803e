#include "read/formats.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/file.h"
#include "base/text.h"
#include "launch/launch.h"
#include "launch/log.h"
#include "read/csv/header.h"
#include "read/foreign.h"
#include "read/weights/hub_cache.h"
#include "read/weights/weights.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const Reader launch_reader = {
    .name = "job", .description = "launch script or config", .recognises = launch_recognises};
const Reader log_reader = {
    .name = "log", .description = "log of a run", .recognises = log_recognises};

/* The first that recognises a file reads it. */
static const Reader *const readers[] = {
    &trace_reader,    &saved_reader,  &pipedream_dot_reader, &pipedream_reader,
    &torchviz_reader, &table_reader,  &index_reader,         &log_reader,
    &launch_reader,   &config_reader, &layer_table_reader,
};

const char *formats_trouble(const char *text)
{
    return *text_skip_space(text) ? "unknown format" : "the file is empty";
}

const Reader *formats_detect(const char *name, const char *text, Error *error)
{
    if (header_opens(text)) /* its layers' names may look like any other format */
        return &layer_table_reader;
    for (int i = 0; i < COUNT_OF(readers); i++)
        if (readers[i]->recognises(text))
            return readers[i];
    const char *advice = foreign_text_advice(text);
    if (advice) {
        error_set(error, STATUS_BAD_INPUT, "%s: %s", name, advice);
        return NULL;
    }
    Strings formats = {0};
    for (int i = 0; i < COUNT_OF(readers); i++)
        strings_add(&formats, "%s", readers[i]->description);
    char *list = strings_join(&formats, ", ");
    error_set(error, STATUS_BAD_INPUT, "%s: %s; the supported formats are: %s", name,
              formats_trouble(text), list);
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

static bool read_with(const Reader *reader, Reading *reading, Document *document, Error *error)
{
    Model *model = model_new();
    model->name = model_name(reading->name);
    model->format = text_copy(reader->name);
    *document = (Document){model, settings_default()};
    reading->document = document;
    reading->model = model;
    if (!reader->read(reading, error) ||
        (reader == &config_reader && !weights_finish_config(reading, error))) {
        document_free(document);
        return false;
    }
    if (text_starts(model->format, "pipedream")) /* also when saved from one of its formats */
        model->usual.schedule = SCHEDULE_PIPEDREAM;
    model->traits |= reader->traits;
    reading_report_skipped(reading, &model->warnings);
    return true;
}

bool formats_read(Reading *reading, Document *document, Error *error)
{
    const Reader *reader = formats_detect(reading->name, reading->text, error);
    if (!reader)
        return false;
    if (reader->read)
        return read_with(reader, reading, document, error);
    if (reading->open_job)
        return reading->open_job(reader, reading, document, error);
    return fail(error, "%s: this is a %s, and no model", reading->name, reader->description);
}

static bool open_file(const char *path, Reading *reading, Error *error)
{
    reading->path = path;
    reading->name = text_equal(path, "-") ? "stdin" : path;
    reading->rest = source_open(path, reading->name, error);
    return reading->rest != NULL;
}

/* Puts the whole file in `text` or, if it is a large trace or log, its head. */
static bool load(Reading *reading, Buffer *text, Error *error)
{
    Source *source = reading->rest;
    const char *advice = foreign_binary_advice(reading->name, source);
    if (advice)
        return fail(error, "%s: %s", reading->name, advice);
    if (!source_read(source, text, error))
        return false;
    const Reader *reader = source_ended(source) ? NULL : formats_detect("", text->data, NULL);
    if (reader != &log_reader && (reader != &trace_reader || strlen(text->data) < text->length)) {
        bool ok = source_text(source, text, error);
        reading->crlf = source_had_crlf(source);
        source_close(source);
        reading->rest = NULL;
        if (!ok)
            return false;
    }
    reading->text = text->data;
    reading->length = text->length;
    return true;
}

void formats_unload(Reading *reading, Buffer *text)
{
    if (reading->rest)
        source_close(reading->rest);
    buffer_free(text);
}

bool formats_load(const char *path, Reading *reading, Buffer *text, Error *error)
{
    return open_file(path, reading, error) && load(reading, text, error);
}

/* `name` is the user's for it. */
static bool read_folder(const char *folder, const char *name, const Settings *settings,
                        Document *document, Error *error)
{
    char *bare = text_copy(folder), *real = realpath(name, NULL);
    for (size_t length = strlen(bare); length > 1 && bare[length - 1] == '/';)
        bare[--length] = '\0';
    bool ok =
        read_with(&folder_reader, &(Reading){.name = name, .path = bare, .settings = settings},
                  document, error);
    if (ok)
        text_replace(&document->model->name, file_base_name(real ? real : name));
    free(real);
    free(bare);
    return ok;
}

static bool read_cached(const char *name, const Settings *settings, Document *document,
                        Error *error)
{
    char *folder = hub_find(name, error);
    bool ok = folder && read_folder(folder, name, settings, document, error);
    free(folder);
    return ok;
}

bool formats_read_path(const char *path, Reading reading, Document *document, Error *error)
{
    const Settings *settings = reading.settings;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return read_folder(path, path, settings, document, error);
    if (!exists && hub_is_name(path))
        return read_cached(path, settings, document, error);
    if (!exists && text_starts(path, EXAMPLE_PREFIX)) {
        reading.name = path + strlen(EXAMPLE_PREFIX);
        reading.text = data_require("examples/", "example", reading.name, error);
        return reading.text && formats_read(&reading, document, error);
    }
    Buffer text = {0};
    bool ok = open_file(path, &reading, error) &&
              (weights_recognise(reading.rest)
                   ? read_with(&weight_file_reader, &reading, document, error)
                   : load(&reading, &text, error) && formats_read(&reading, document, error));
    formats_unload(&reading, &text);
    return ok;
}
