/* The cuts and the replicas that a job states, or that its framework would choose. */
#ifndef STAGECUT_JOB_CUTS_H
#define STAGECUT_JOB_CUTS_H

#include "framework/import.h"
#include "read/job/sources.h"

/* Tells the import what its rules ask about the model. */
void job_preset_model(Import *import, const Model *model);
/* Reads the job's options into `import`. Whatever happens, the caller frees *plan. */
bool job_read_cuts(const JobSources *job, const Model *model, Import *import, Plan *plan,
                   Error *error);

#endif
