/* What a job leaves open, and what it says that is not modeled. */
#ifndef STAGECUT_JOB_WARNINGS_H
#define STAGECUT_JOB_WARNINGS_H

#include "framework/import.h"
#include "read/job/sources.h"

void job_warn(const JobSources *job, const Import *import, const Settings *given,
              Strings *warnings);
/* A log of another run cannot be compared with the job. `alone` is what the files say. */
void job_warn_of_other_log(const JobSources *job, const Import *alone, Strings *warnings);

#endif
