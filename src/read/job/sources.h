/* The files that tell of a job, as one list of options. */
#ifndef STAGECUT_JOB_SOURCES_H
#define STAGECUT_JOB_SOURCES_H

#include "framework/import.h"
#include "launch/measured.h"
#include "read/source.h"

/* Starts as {0}, and owns everything. */
typedef struct {
    char *name, *text; /* of the launch file, or NULL */
    char *log_name;    /* or NULL */
    bool crlf;         /* the launch file ended its lines so */
    LaunchFile own, logged;
    Measured measured;
    /* Once joined: the log's options, those of any config that the launch file names, and its own.
     * Only its own keep their lines. */
    LaunchFile all;
    int target;
    Dialect dialect;
    Strings files; /* that were read */
} JobSources;

/* `defined` is the setting define, or NULL. */
Strings job_variables(const char *defined);
bool job_sources_add_text(JobSources *job, const char *name, const char *text, const char *defined,
                          Error *error);
/* `head` is what has been read of `rest`, which may be NULL. */
bool job_sources_add_log(JobSources *job, const char *name, const char *head, size_t length,
                         Source *rest, Error *error);
/* Fails if the framework cannot be told. */
bool job_sources_join(JobSources *job, const char *defined, Error *error);
/* For messages. */
const char *job_sources_name(const JobSources *job);
/* A path that the launch file names, beside that file or else from here; NULL if it is not there.
 * The caller frees it. */
char *job_sources_locate(const JobSources *job, const char *path);
void job_sources_free(JobSources *job);

#endif
