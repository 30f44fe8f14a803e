/* The job as the user runs it today, and what its log shows. It is kept as text in the settings, so
 * that saved plans and undo have it. */
#ifndef STAGECUT_RUN_H
#define STAGECUT_RUN_H

#include "base/json.h"
#include "framework/import.h"
#include "launch/measured.h"

/* Starts as {0}, which is no run. */
typedef struct {
    Json *json;       /* owned */
    const char *name; /* of the launch file, or NULL */
    const char *log_name;
    bool crlf; /* the launch file's lines end so */
    int target;
    Measured measured; /* its ranks are owned */
} JobRun;

/* What run_describe() is made of. */
typedef struct {
    const char *name, *log_name;
    const Import *import; /* of the files alone */
    const Plan *plan;
    const Measured *measured; /* or NULL */
    bool crlf;
} RunSources;

/* The caller frees it. */
char *run_describe(const RunSources *sources);
/* NULL, and text that cannot be read, give no run. */
JobRun run_parse(const char *text);
void run_free(JobRun *run);

/* The names, as an export's rules have them, of what `launch` does otherwise than the run. */
Strings run_changes(const JobRun *run, const Launch *launch);
/* Where a setting's value came from: "train.sh:42", "train.log" or "Megatron's default"; else "".
 */
Label run_source(const JobRun *run, const char *key);
/* The run's value of that name, or NAN. */
double run_value(const JobRun *run, const char *name);

/* That it uses. */
double run_gpus(const JobRun *run);

/* Of the GPUs of one rank of the run's pipeline: the greatest peaks, or NAN. -1 is all ranks. */
RankMemory run_rank_memory(const JobRun *run, int rank);
/* The rank of the pipeline that ran out of memory, or -1. */
int run_full_rank(const JobRun *run);

#endif
