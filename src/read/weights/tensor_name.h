/* What the name of a tensor, or of a module, tells of it. The words are those of transformers, of
 * llama.cpp, and of the reference code that models ship with. */
#ifndef STAGECUT_TENSOR_NAME_H
#define STAGECUT_TENSOR_NAME_H

#include "model/storage.h"

typedef enum {
    MATRIX_OTHER,
    MATRIX_Q,
    MATRIX_K,
    MATRIX_V,
    MATRIX_QKV,
    MATRIX_Q_DOWN, /* into a latent */
    MATRIX_KV_DOWN,
    MATRIX_KV_UP,
    MATRIX_OUTPUT,
    MATRIX_MIXER_INPUT, /* of a recurrent mixer */
    MATRIX_MIXER_OUTPUT,
    MATRIX_GATE,
    MATRIX_UP, /* perhaps with the gate */
    MATRIX_DOWN,
    MATRIX_ROUTER,
    MATRIX_EMBEDDING,
    MATRIX_LOGITS,
    MATRIX_COUNT
} Matrix;

/* In the order in which they run. */
typedef enum {
    SECTION_TOWER,
    SECTION_ENCODER,
    SECTION_MIDDLE,
    SECTION_MAIN,
    SECTION_DRAFT
} Section;

enum { NO_BLOCK = -1 };

typedef struct {
    Matrix matrix;
    Section section;
    int block;       /* its number in the section, or NO_BLOCK */
    int list_length; /* of the name up to that number */
    bool expert;     /* a routed one */
    bool at_start;   /* outside the blocks, it comes before them */
    bool nested;     /* in a module of that block, and not its own weight */
    bool is_bias;
    bool is_parameter; /* not a scale, a mask or a running mean */
} TensorName;

TensorName tensor_name_parse(const char *name);
WeightUse tensor_name_use(TensorName name);

#endif
