/* Works out the shape and the FLOPs of each operation, from the input forwards. A shape that the
 * file states always wins over one that is inferred. */
#ifndef STAGECUT_TORCHVIZ_INFERENCE_H
#define STAGECUT_TORCHVIZ_INFERENCE_H

#include "read/torchviz/graph.h"

typedef enum {
    GUESS_INPUT,
    GUESS_WINDOW, /* strides, padding and scale factors */
    GUESS_FROZEN,
    GUESS_HEADS,
    GUESS_PART, /* of a tensor, that is selected, reduced or joined */
    GUESS_COUNT
} GuessKind;

typedef struct {
    Graph *graph;
    /* What is supposed. */
    TensorShape given; /* by the user, or unknown */
    double batch;
    double positions; /* of a sequence; 0 if the data is none */
    double side;      /* of an image */
    bool of_pixels;   /* sequences are the pixels of an image */
    bool unpadded;    /* convolutions have no padding, rather than keeping the size */
    /* What came of it. */
    int guesses[GUESS_COUNT]; /* the number of operations that rest on each */
    TensorShape first_guessed_input;
    bool given_was_used, side_was_used;
    int misfits; /* places where a size is not what a weight or the file says */
    const GradNode *first_misfit;
    double first_ratio; /* of the right size to the inferred one, there */
} Inference;

/* One try. */
void inference_run(Inference *inference);

/* For the rules. Each finds op->in set, and returns the output. */
typedef Value Rule(Inference *inference, GradNode *op);
Rule rule_convolution, rule_pool, rule_adaptive_pool, rule_upsample, rule_pixel_shuffle, rule_pad,
    rule_regions;
Rule rule_product, rule_dense, rule_attention, rule_embedding;
Rule rule_broadcast, rule_reduce, rule_reshape, rule_transpose, rule_squeeze, rule_unsqueeze,
    rule_split, rule_select, rule_slice, rule_gather, rule_scatter, rule_concatenate, rule_stack;

Value inference_operand(const Inference *inference, const GradNode *op, int operand);
/* Counts a guess unless the file states the result, and returns `value` as not exact. */
Value inference_guess(Inference *inference, const GradNode *op, GuessKind kind, Value value);
void inference_misfit(Inference *inference, const GradNode *op, double ratio);
/* An image as a sequence of its pixels; anything else as it is. */
Value value_as_rows(Value value);
/* The axis of the channels or the features. */
int value_width_axis(const Value *value);

#endif
