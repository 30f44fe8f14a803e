#include "read/read.h"

#include "base/text.h"
#include "read/job/job.h"
#include "read/timing.h"
#include "read/weights/described.h"

bool read_document_text(const char *name, const char *text, const Settings *settings,
                        Document *document, Error *error)
{
    return formats_read(
        &(Reading){.name = name, .text = text, .settings = settings, .open_job = job_open},
        document, error);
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

bool read_document(const char *path, const Settings *settings, const Progress *progress,
                   Document *document, Error *error)
{
    if (!formats_read_path(
            path, (Reading){.settings = settings, .progress = progress, .open_job = job_open},
            document, error))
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
