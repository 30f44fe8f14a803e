/* The model that a job trains or serves. */
#ifndef STAGECUT_JOB_MODEL_H
#define STAGECUT_JOB_MODEL_H

#include "read/document.h"
#include "read/job/sources.h"

/* From the dimensions in its options or else, by its name, from the disk or the cache. */
bool job_model_open(const JobSources *job, const Settings *settings, Document *document,
                    Error *error);
/* Warns if its options give dimensions that are not the model's. */
void job_model_compare(const JobSources *job, Model *model);

#endif
