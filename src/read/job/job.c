#include "read/job/job.h"

#include "base/text.h"
#include "launch/launch.h"
#include "launch/log.h"
#include "read/job/job_model.h"
#include "read/job/job_plan.h"
#include "read/job/run.h"

#include <string.h>

static const char *name_of(const char *path)
{
    return text_equal(path, "-") ? "stdin" : path;
}

static bool add_job_file(JobSources *job, const Settings *settings, Error *error)
{
    const char *name = name_of(settings->job);
    Source *source = source_open(settings->job, name, error);
    if (!source)
        return false;
    Buffer text = {0};
    bool ok = source_text(source, &text, error);
    if (ok && log_recognises(text.data)) {
        ok = job_sources_add_log(job, name, text.data, text.length, NULL, error);
    } else if (ok) {
        ok = job_sources_add_text(job, name, text.data, settings->define, error);
        job->crlf = source_had_crlf(source);
    }
    source_close(source);
    buffer_free(&text);
    return ok;
}

static bool add_log_file(JobSources *job, const char *path, Error *error)
{
    Source *source = source_open(path, name_of(path), error);
    if (!source)
        return false;
    bool ok = job_sources_add_log(job, name_of(path), "", 0, source, error);
    source_close(source);
    return ok;
}

static bool add_named(JobSources *job, const Settings *settings, Error *error)
{
    return (!settings->job || add_job_file(job, settings, error)) &&
           (!settings->log || add_log_file(job, settings->log, error)) &&
           job_sources_join(job, settings->define, error);
}

bool job_open(const Reader *reader, Reading *reading, Document *document, Error *error)
{
    const Settings *settings = reading->settings;
    JobSources job = {.crlf = reading->crlf};
    bool ok =
        (reader == &log_reader
             ? job_sources_add_log(&job, reading->name, reading->text,
                                   reading->rest ? reading->length : strlen(reading->text),
                                   reading->rest, error)
             : job_sources_add_text(&job, reading->name, reading->text, settings->define, error)) &&
        add_named(&job, settings, error) && job_model_open(&job, settings, document, error);
    if (ok && !job_plan_apply(&job, settings, document, error)) {
        document_free(document);
        ok = false;
    }
    if (ok)
        document->has_job = true;
    job_sources_free(&job);
    return ok;
}

/* What a saved plan has as its job had it is still the job's, and a search may change it. */
static void mark_imported(Settings *settings)
{
    JobRun run = run_parse(settings->run_text);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_given(settings, id) && setting_table[id].type < VALUE_TEXT &&
            setting_number(settings, id) == run_value(&run, setting_key(id).text))
            settings->origin[id] = ORIGIN_IMPORTED;
    run_free(&run);
}

/* A log alone may come to a plan that was saved with its job. */
bool job_apply(const Settings *settings, Document *document, Error *error)
{
    if (!document->has_job)
        mark_imported(&document->settings);
    if (document->has_job || !(settings->job || settings->log))
        return true;
    JobRun run = run_parse(document->settings.run_text);
    JobSources job = {.crlf = run.crlf};
    run_free(&run);
    const char *saved = document->settings.job_text;
    bool ok =
        (!saved || job_sources_add_text(&job, "the saved job", saved, settings->define, error)) &&
        add_named(&job, settings, error);
    if (ok)
        job_model_compare(&job, document->model);
    ok = ok && job_plan_apply(&job, settings, document, error);
    job_sources_free(&job);
    return ok;
}
