/* Builds a model from what describes it: a config, a checkpoint's tensors, or both. Every such
 * model comes this way, also from a saved plan. */
#ifndef STAGECUT_DESCRIBED_H
#define STAGECUT_DESCRIBED_H

#include "read/reader.h"
#include "read/weights/checkpoint.h"

/* Fills in the reading's model, and finishes it. The reading's text is not used. A model
 * that config_reader has already read only gains its quantization. */
bool described_read(Reading *reading, const Checkpoint *checkpoint, Error *error);
/* The same from a model's `config` and `checkpoint`; the second may be NULL. */
bool described_read_again(Reading *reading, const char *config, const char *checkpoint,
                          Error *error);

#endif
