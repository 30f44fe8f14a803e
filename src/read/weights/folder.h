/* Gathers the files of a checkpoint: shards, their index, and the configs beside them. Each adds to
 * `checkpoint`, which the caller frees; an error begins with a file's name. */
#ifndef STAGECUT_FOLDER_H
#define STAGECUT_FOLDER_H

#include "read/weights/formats.h"

/* The format of a source that has not been read from, or NULL if it holds no weights. */
const WeightFile *folder_format_of(Source *source);

bool folder_read(const char *folder, Checkpoint *checkpoint, Error *error);
/* From one weight file, which is open, and so from all of which it is a part. */
bool folder_read_weights(const char *path, const char *name, Source *source, Checkpoint *checkpoint,
                         Error *error);
/* Whether this is a model.safetensors.index.json. */
bool folder_is_index(const char *text);
bool folder_read_index(const char *path, const char *text, Checkpoint *checkpoint, Error *error);
/* Only what a folder says of the quantization of the config at `path`. */
bool folder_read_quantization(const char *path, Checkpoint *checkpoint, Error *error);

#endif
