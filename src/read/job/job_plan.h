/* The settings and the plan with which a job runs a model. */
#ifndef STAGECUT_JOB_PLAN_H
#define STAGECUT_JOB_PLAN_H

#include "read/document.h"
#include "read/job/sources.h"

/* Gives the document the job's settings, plan and warnings, and the record of its run. What `given`
 * has wins over the files, and the rest is worked out to suit. */
bool job_plan_apply(const JobSources *job, const Settings *given, Document *document, Error *error);
/* The text of its JobRun, which the caller frees; or NULL. It is what the files say, with `given`
 * only where they leave a value open. */
char *job_plan_record(const JobSources *job, const Settings *given, const Model *model,
                      Strings *warnings, Error *error);

#endif
