/* What a layer is made of, where it was built from dimensions. */
#ifndef STAGECUT_PART_LIST_H
#define STAGECUT_PART_LIST_H

#include <stdbool.h>

enum { MAX_PARTS = 8, MAX_DIMENSIONS = 32 };

/* A piece of a layer, such as its attention. Its type, in parts/, says what the dimensions are. */
typedef struct {
    const struct PartType *type;
    int dimensions[MAX_DIMENSIONS];
} Part;

/* A model has up to one stack of blocks of each kind. All but the text's run before it, once for a
 * request; those after STACK_ENCODER are towers. */
typedef enum {
    STACK_TEXT,
    STACK_ENCODER,
    STACK_VISION,
    STACK_AUDIO,
    STACK_RESAMPLER,
    STACK_COUNT
} StackId;

/* What a list of parts works on. All 0 for the text of a decoder. */
typedef struct {
    StackId stack;
    int length;       /* of one image or clip; 0 if it is as long as the text */
    int tower_tokens; /* that one input of each of the model's towers gives, in all */
    bool beside_text; /* those are read by cross-attention, and so are not among seq-len */
    bool answers;     /* of the text: a prompt goes to the encoder, and only the answer to this */
} Sequence;

typedef struct {
    Part items[MAX_PARTS];
    int count;
    Sequence sequence;
    bool outside_blocks; /* so that recomputation leaves it alone */
    bool projects;       /* a tower's output to the text's width */
    bool joined;         /* it uses what an earlier layer holds, so no cut may come before it */
    /* What it hands on beside the hidden state: elements for each token, and for each sample. */
    int carried_width, carried_elements;
    bool ordinary; /* of a head: its model is known to be a GPT that its dimensions tell in full */
} PartList;

#endif
