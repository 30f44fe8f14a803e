/* What the search's bounds and estimates need to know of one setup's layers. */
#ifndef STAGECUT_OUTLINE_H
#define STAGECUT_OUTLINE_H

#include "predict/prefix_sums.h"

/* Some of the layers between the first and the last, none of which asks less than this. Unless the
 * setup leaves recomputation to auto, `recomputed` is `plain`. */
typedef struct {
    Load plain, recomputed;
    int count;
} LayerClass;

typedef struct {
    const Setup *setup;
    const Plan *plan;  /* which gives the order */
    bool is_chain;     /* there is no other order */
    Load load;         /* the least of all layers, with each shared weight once */
    double passage_ms; /* of one micro-batch there and back, without the weights' gradients */
    double block_ms;   /* of the quickest block */
    int blocks;

    /* From outline_detail() on: */
    PrefixSums sums;
    Traffic least_cut, mean_cut;
    LayerClass inner;   /* all of them */
    LayerClass heavy;   /* those that are no lighter than the middle one */
    LayerClass typical; /* all, as if they were that one */
    /* All are blocks, and none is quicker than what recomputing another adds; which is at least: */
    bool has_like_blocks;
    double least_repeat_ms;
    bool inner_ties; /* one of them shares a weight */
} Outline;

/* It borrows both. O(layers). */
Outline outline_of(const Setup *setup, const Plan *plan, bool is_chain);
/* O(layers) the first time. */
void outline_detail(Outline *outline);
void outline_free(Outline *outline);

/* The most merit of any shape in which so many replicas run, over all ranks. */
double outline_most_merit(const Outline *outline, int slots);

#endif
