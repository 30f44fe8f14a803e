/* The edits that make a launch file say the current plan. */
#ifndef STAGECUT_JOB_EDITS_H
#define STAGECUT_JOB_EDITS_H

#include "launch/edit.h"
#include "read/job/sources.h"

/* Starts as {0}. */
typedef struct {
    LaunchEdit *items;
    bool *optional; /* the framework's default may give the same */
    int count;
    Strings texts;   /* that they point to */
    Strings by_hand; /* what such a file has no place for */
} JobEdits;

/* For the names in `changed`, which are those of an export's rules. */
JobEdits job_edits_list(const JobSources *job, const Launch *launch, const Strings *changed);
void job_edits_remove(JobEdits *edits, int index);
void job_edits_free(JobEdits *edits);

#endif
