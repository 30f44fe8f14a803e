/* --export job: the user's own launch file, with only the plan changed. */
#ifndef STAGECUT_EXPORT_JOB_H
#define STAGECUT_EXPORT_JOB_H

#include "export/study.h"

/* Appends the file, and adds to `notes` what the user must change by hand. */
bool job_rewrite(const Study *study, Buffer *out, Strings *notes, Error *error);
/* Appends what that changes, as a unified diff. */
bool job_diff(const Study *study, Buffer *out, Error *error);

#endif
