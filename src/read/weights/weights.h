/* Opens a model's folder or its weight files. */
#ifndef STAGECUT_WEIGHTS_H
#define STAGECUT_WEIGHTS_H

#include "read/reader.h"

/* Each takes a reading that has no text, but `path`; the second also `rest`, which is unread. */
extern const Reader folder_reader, weight_file_reader;

/* Whether a source that has not been read from is a weight file. */
bool weights_recognise(Source *source);
/* Adds to a model that config_reader has read what its folder says of its quantization. */
bool weights_finish_config(Reading *reading, Error *error);

#endif
