/* Writes the headers of weight files, with no data after them. */
#ifndef STAGECUT_TEST_WEIGHT_FILES_H
#define STAGECUT_TEST_WEIGHT_FILES_H

#include "base/buffer.h"

/* `tensors` has a line for each: "NAME TYPE DIMENSION...", outermost first. The type is
 * safetensors' name, or ggml's number. */
Buffer safetensors_header(const char *tensors);
/* `keys` has a line for each: "KEY NUMBER...", where several make an array; or "KEY WORD". */
Buffer gguf_header(const char *keys, const char *tensors);
/* Frees the bytes, and returns the path that scratch() gives that name. */
const char *scratch_bytes(const char *name, Buffer bytes);

#endif
