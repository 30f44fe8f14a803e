#include "read/read.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/file.h"
#include "base/text.h"
#include "launch/smi.h"
#include "read/csv/header.h"
#include "read/foreign.h"
#include "read/job/job.h"
#include "read/profiler/profile.h"
#include "read/smi_cluster.h"
#include "read/weights/described.h"
#include "read/weights/hub_cache.h"
#include "read/weights/weights.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first that recognises a file reads it. */
static const Reader *const readers[] = {
    &trace_reader,    &saved_reader,  &pipedream_dot_reader, &pipedream_reader,
    &torchviz_reader, &table_reader,  &index_reader,         &log_reader,
    &launch_reader,   &config_reader, &layer_table_reader,
};

void kept_plans_free(KeptPlans *kept)
{
    for (int i = 0; i < kept->count; i++) {
        KeptPlan *item = &kept->items[i];
        free(item->name);
        settings_free(&item->settings);
        plan_free(&item->plan);
    }
    free(kept->items);
    *kept = (KeptPlans){0};
}

void document_free(Document *document)
{
    model_release(document->model);
    settings_free(&document->settings);
    plan_free(&document->plan);
    kept_plans_free(&document->kept);
    *document = (Document){0};
}

static const char *trouble_with(const char *text)
{
    return *text_skip_space(text) ? "unknown format" : "the file is empty";
}

static const Reader *find_reader(const char *name, const char *text, Error *error)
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

static bool read_model(Reading *reading, Document *document, Error *error)
{
    const Reader *reader = find_reader(reading->name, reading->text, error);
    if (reader && !reader->read && reading->only_model)
        return fail(error, "%s: this is a %s, and no model", reading->name, reader->description);
    return reader && (reader->read ? read_with : job_open)(reader, reading, document, error);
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

/* Whether or not it succeeds, call unload(). */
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
    const Reader *reader = source_ended(source) ? NULL : find_reader("", text->data, NULL);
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

static void unload(Reading *reading, Buffer *text)
{
    if (reading->rest)
        source_close(reading->rest);
    buffer_free(text);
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

/* `reading` has only what is asked of it. */
static bool read_path(const char *path, Reading reading, Document *document, Error *error)
{
    const Settings *settings = reading.settings;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return read_folder(path, path, settings, document, error);
    if (!exists && hub_is_name(path))
        return read_cached(path, settings, document, error);
    if (!exists && text_starts(path, EXAMPLE_PREFIX)) {
        const char *name = path + strlen(EXAMPLE_PREFIX);
        const char *text = find_built_in("examples/", "example", name, error);
        return text && read_document_text(name, text, settings, document, error);
    }
    Buffer text = {0};
    bool ok = open_file(path, &reading, error) &&
              (weights_recognise(reading.rest)
                   ? read_with(&weight_file_reader, &reading, document, error)
                   : load(&reading, &text, error) && read_model(&reading, document, error));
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
    return fail(error, "%s: %s; --profile takes a %s, a %s or a capture", reading->name,
                reader ? label_of("this is a %s", reader->description).text
                       : trouble_with(reading->text),
                table_reader.description, trace_reader.description);
}

static Model *put_onto(Profile *profile, const Reading *reading, const Model *graph, Error *error)
{
    if (setting_given(reading->settings, SET_PROFILE_BATCH))
        profile->batch_size = reading->settings->profile_batch;
    return profile_onto(profile, reading->name, graph, error);
}

static Model *capture_reading_onto(Reading *reading, const Model *graph, Error *error)
{
    Document capture;
    if (!read_model(reading, &capture, error))
        return NULL;
    Profile profile = profile_of_capture(capture.model, graph);
    Model *timed = NULL;
    if (!(profile_total_ms(&profile) > 0))
        error_set(error, STATUS_BAD_INPUT, "%s: it has no measured times; open it alone",
                  reading->name);
    else if (profile_has_same_layers(capture.model, graph))
        timed = profile_in_place_of(capture.model, reading->name, graph);
    else
        timed = put_onto(&profile, reading, graph, error);
    profile_free(&profile);
    document_free(&capture);
    return timed;
}

static Model *profile_reading_onto(Reading *reading, const Model *graph, Error *error)
{
    if (find_reader(reading->name, reading->text, NULL) == &saved_reader)
        return capture_reading_onto(reading, graph, error);
    Profile profile = {0};
    Model *timed = NULL;
    if (read_profile(reading, &profile, error)) {
        reading_report_skipped(reading, &profile.warnings);
        timed = put_onto(&profile, reading, graph, error);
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
    Model *timed = open_file(settings->profile, &reading, error) && load(&reading, &text, error)
                       ? profile_reading_onto(&reading, graph, error)
                       : NULL;
    unload(&reading, &text);
    return timed;
}

bool read_towers(Model **model, Plan *plan, const Settings *settings, Error *error)
{
    const Model *before = *model;
    if (!(before->traits & HAS_TOWERS) || before->towers == settings->towers)
        return true;
    Reading reading = {.name = before->name, .settings = settings, .model = model_new()};
    Model *after = reading.model;
    after->name = text_copy(before->name);
    after->format = text_copy(before->format);
    strings_add_all(&after->files, &before->files);
    bool ok = described_read_again(&reading, before->config, before->checkpoint, error);
    if (ok && after->layer_count != before->layer_count)
        plan_free(plan);
    model_release(ok ? *model : after);
    *model = ok ? after : *model;
    return ok;
}

bool read_model_only(const char *path, const Settings *settings, Document *document, Error *error)
{
    return read_path(path, (Reading){.settings = settings, .only_model = true}, document, error);
}

bool read_document(const char *path, const Settings *settings, const Progress *progress,
                   Document *document, Error *error)
{
    if (!read_path(path, (Reading){.settings = settings, .progress = progress}, document, error))
        return false;
    document->is_plan = document->settings.gpus && !document->has_job;
    if ((setting_given(settings, SET_TOWERS) &&
         !read_towers(&document->model, &document->plan, settings, error)) ||
        !job_apply(settings, document, error)) {
        document_free(document);
        return false;
    }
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
    bool is_name = access(name, F_OK) != 0 && !strpbrk(name, "/."),
         local = is_name && text_equal(name, "local");
    if (is_name && !local) {
        const char *text = find_built_in("clusters/", "cluster", name, error);
        return text && setting_set(settings, SET_HARDWARE_TEXT, text, error);
    }
    Buffer text = {0}, cluster = {0};
    bool ok = local ? smi_ask(&text, error) : source_read_file(name, &text, error);
    if (ok && (local || smi_recognises(text.data)))
        ok = smi_cluster(name, text.data, setting_given(settings, SET_GPU) ? settings->gpu : NULL,
                         &cluster, error);
    else
        buffer_puts(&cluster, text.length ? text.data : "\n");
    ok = ok && setting_set(settings, SET_HARDWARE_TEXT, buffer_text(&cluster), error);
    buffer_free(&text);
    buffer_free(&cluster);
    return ok;
}
