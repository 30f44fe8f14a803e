#include "read/read.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/file.h"
#include "base/text.h"
#include "read/profiler/profile.h"

#include <string.h>
#include <unistd.h>

/* The first that recognises a file reads it. */
static const Reader *const readers[] = {
    &trace_reader,    &saved_reader, &pipedream_dot_reader, &pipedream_reader,
    &torchviz_reader, &table_reader, &config_reader,        &layer_table_reader,
};

void document_free(Document *document)
{
    model_release(document->model);
    settings_free(&document->settings);
    plan_free(&document->plan);
    *document = (Document){0};
}

static const char *trouble_with(const char *text)
{
    return *text_skip_space(text) ? "unknown format" : "the file is empty";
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
              trouble_with(text), list);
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

static bool read_model(Reading *reading, Document *document, Error *error)
{
    const Reader *reader = find_reader(reading->name, reading->text, error);
    if (!reader)
        return false;
    Model *model = model_new();
    model->name = model_name(reading->name);
    model->format = text_copy(reader->name);
    *document = (Document){model, settings_default()};
    reading->document = document;
    reading->model = model;
    if (!reader->read(reading, error)) {
        document_free(document);
        return false;
    }
    if (text_starts(model->format, "pipedream")) /* also when saved from one of its formats */
        model->usual.schedule = SCHEDULE_PIPEDREAM;
    model->traits |= reader->traits;
    reading_report_skipped(reading, &model->warnings);
    return true;
}

bool read_document_text(const char *name, const char *text, const Settings *settings,
                        Document *document, Error *error)
{
    return read_model(&(Reading){name, text, settings}, document, error);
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

/* Puts the whole file in `text` or, if it is a large trace, its head. Either way, call unload(). */
static bool load(const char *path, Reading *reading, Buffer *text, Error *error)
{
    reading->name = text_equal(path, "-") ? "stdin" : path;
    Source *source = reading->rest = source_open(path, reading->name, error);
    if (!source || !source_read(source, text, error))
        return false;
    if (source_ended(source) || strlen(text->data) < text->length ||
        !trace_reader.recognises(text->data)) {
        bool ok = source_text(source, text, error);
        source_close(source);
        reading->rest = NULL;
        if (!ok)
            return false;
    }
    reading->text = text->data;
    return true;
}

static void unload(Reading *reading, Buffer *text)
{
    if (reading->rest)
        source_close(reading->rest);
    buffer_free(text);
}

static bool read_path(const char *path, const Settings *settings, const Progress *progress,
                      Document *document, Error *error)
{
    if (text_starts(path, EXAMPLE_PREFIX) && access(path, F_OK) != 0) {
        const char *name = path + strlen(EXAMPLE_PREFIX);
        const char *text = find_built_in("examples/", "example", name, error);
        return text && read_document_text(name, text, settings, document, error);
    }
    Reading reading = {.settings = settings, .progress = progress};
    Buffer text = {0};
    bool ok = load(path, &reading, &text, error) && read_model(&reading, document, error);
    unload(&reading, &text);
    return ok;
}

static bool read_profile(Reading *reading, Profile *profile, Error *error)
{
    const Reader *reader = find_reader(reading->name, reading->text, NULL);
    if (reader == &trace_reader)
        return trace_profile(reading, profile, error);
    if (reader == &table_reader)
        return table_profile(reading, profile, error);
    return fail(error, "%s: %s; --profile takes a %s or a %s", reading->name,
                reader ? label_of("this is a %s", reader->description).text
                       : trouble_with(reading->text),
                table_reader.description, trace_reader.description);
}

static Model *profile_reading_onto(Reading *reading, const Model *graph, Error *error)
{
    Profile profile = {0};
    Model *timed = NULL;
    if (read_profile(reading, &profile, error)) {
        reading_report_skipped(reading, &profile.warnings);
        if (setting_given(reading->settings, SET_PROFILE_BATCH))
            profile.batch_size = reading->settings->profile_batch;
        timed = profile_onto(&profile, reading->name, graph, error);
    }
    profile_free(&profile);
    return timed;
}

Model *read_profile_text_onto(const Model *graph, const char *name, const char *text,
                              const Settings *settings, Error *error)
{
    return profile_reading_onto(&(Reading){name, text, settings}, graph, error);
}

Model *read_profile_onto(const Model *graph, const Settings *settings, const Progress *progress,
                         Error *error)
{
    if (!(graph->traits & HAS_RECORDS)) {
        error_set(error, STATUS_BAD_INPUT,
                  "%s: a profile cannot be put on a config.json, whose times follow from its "
                  "settings; open the profile alone, or calibrate with --time-factor",
                  settings->profile);
        return NULL;
    }
    Reading reading = {.settings = settings, .progress = progress};
    Buffer text = {0};
    Model *timed = load(settings->profile, &reading, &text, error)
                       ? profile_reading_onto(&reading, graph, error)
                       : NULL;
    unload(&reading, &text);
    return timed;
}

bool read_document(const char *path, const Settings *settings, const Progress *progress,
                   Document *document, Error *error)
{
    if (!read_path(path, settings, progress, document, error))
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
