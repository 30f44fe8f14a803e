/* The plan that a file gives by numbering each layer's stage. */
#ifndef STAGECUT_STAGES_H
#define STAGECUT_STAGES_H

#include "read/reader.h"

/* Makes the document's plan from Layer.stage of the finished model, unless no layer has one. The
 * numbers may have gaps. `key` is the file's word for them. */
bool reading_take_stages(Reading *reading, const char *key, Error *error);

#endif
