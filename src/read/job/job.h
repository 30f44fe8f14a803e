/* Opens a launch file or a log, alone or beside a model. */
#ifndef STAGECUT_JOB_H
#define STAGECUT_JOB_H

#include "read/formats.h"

/* Makes the document of a file that launch_reader or log_reader recognises, with any other that the
 * settings name.
 */
bool job_open(const Reader *reader, Reading *reading, Document *document, Error *error);
/* Puts the job and the log that the settings name, if any, on a document. */
bool job_apply(const Settings *settings, Document *document, Error *error);

#endif
