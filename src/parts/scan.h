/* The pieces of recurrent mixers, which keep a state in place of keys and values. */
#ifndef STAGECUT_SCAN_H
#define STAGECUT_SCAN_H

#include "parts/builder.h"

/* A linear recurrence on one GPU, in which each head has a key_dim x value_dim state. */
typedef struct {
    double heads;
    double key_heads; /* whose keys and queries several heads may share */
    double key_dim, value_dim;
    double chunk; /* the tokens that its kernel takes as one matrix */
    bool delta;   /* it removes a key's old value before it writes the new one */
    double saved; /* elements for each token */
} Scan;

void build_scan(OpBuilder *build, Scan scan);
/* One that is not made of products. `width` elements of each token pass through it. */
Op *build_elementwise_scan(OpBuilder *build, double state, double width, double saved);
/* Causal, over each channel alone, and with its activation. It saves its input. */
void build_convolution(OpBuilder *build, double channels, int taps, bool bias);
/* Ends the mixer. Under cp each GPU takes some of the heads for the whole sequence, as Megatron's
 * do, so the `inputs` and outputs of each token are exchanged. */
void build_mixer_output(OpBuilder *build, double inputs, double width, bool bias);

#endif
