/* --export job: the user's own launch file, with only the plan changed. */
#ifndef STAGECUT_EXPORT_JOB_H
#define STAGECUT_EXPORT_JOB_H

#include "export/study.h"

/* Appends the file, and adds to `notes` what the user must change by hand. */
bool export_job(const Study *study, Buffer *out, Strings *notes, Error *error);
/* Appends what that has changed, as a unified diff. */
void job_diff(const Study *study, const char *exported, Buffer *out);

#endif
