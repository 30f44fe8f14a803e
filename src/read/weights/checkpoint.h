/* What a model's weight files hold, without the weights: the list of its tensors. */
#ifndef STAGECUT_CHECKPOINT_H
#define STAGECUT_CHECKPOINT_H

#include "base/json.h"
#include "base/names.h"
#include "base/string_list.h"
#include "read/shape.h"

/* The limits are in stagecut-weights(5). */
enum { MAX_TENSORS = 1 << 21, MAX_TENSOR_NAME = 1024 };
#define MAX_TENSOR_BYTES 1e15

/* Like tensors of a block's experts are one, with * for their number. */
typedef struct {
    char *name;
    char *type;        /* in lower case: a Dtype's name, or one of safetensors' such as i32 */
    TensorShape shape; /* of each, outermost first */
    double bytes;      /* of all */
    double count;
} Tensor;

/* Starts as {0}. */
typedef struct {
    Tensor *tensors;
    int count;
    int added;               /* before like ones were joined */
    Names names;             /* of the first of each */
    char *config;            /* a config.json, or a GGUF's metadata in its words; or NULL */
    const char *config_path; /* one of `files`, or NULL */
    char *quantization;      /* an hf_quant_config.json, or NULL */
    bool is_gguf;
    Strings files; /* all that were read */
    Strings warnings;
} Checkpoint;

/* Fails if the tensor is beyond a limit. */
bool checkpoint_add(Checkpoint *checkpoint, const char *name, const char *type, TensorShape shape,
                    double bytes, Error *error);
/* Warns if a file that should have `expected` bytes has only `present`, which may be NAN. */
void checkpoint_note_size(Checkpoint *checkpoint, const char *name, double present,
                          double expected);
void checkpoint_free(Checkpoint *checkpoint);

/* Its tensors and quantization, as JSON for a saved plan. The caller frees it. */
char *checkpoint_text(const Checkpoint *checkpoint);
bool checkpoint_parse(Checkpoint *checkpoint, const char *text, Error *error);

#endif
