/* What the log shows, beside what is predicted. */
#ifndef STAGECUT_EXPORT_MEASURED_H
#define STAGECUT_EXPORT_MEASURED_H

#include "base/json_writer.h"
#include "export/study.h"

/* NAN where the log does not tell. */
typedef struct {
    double measured, predicted;
} Pair;

Pair measured_step(const Study *study);
/* The peak of one rank or, for -1, of any: what the allocator reserved or, if the log lacks that,
 * what it handed out. The prediction is of the same. */
Pair measured_memory(const Study *study, int rank);
/* Whether they are so far apart that a cause should be sought. */
bool measured_is_far(Pair pair);

/* "measured 2,510 ms"; "ran at 2,510 ms" once the job is changed; or "". */
Label measured_label(const Study *study);
/* Of running out of memory, and of large gaps with their likely causes. */
void measured_warn(const Study *study, Strings *warnings);
/* A table for the explanation; nothing without a log. */
void measured_explain(const Study *study, Buffer *out);
void measured_put_json(const Study *study, JsonWriter *json);

#endif
