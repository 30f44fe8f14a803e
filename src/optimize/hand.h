/* The time and memory of one rank's layers in a deal; see deal.h. Unless the dealer estimates, no
 * plan that gives the rank those layers does better. */
#ifndef STAGECUT_HAND_H
#define STAGECUT_HAND_H

#include "optimize/outline.h"
#include "predict/stage_cost.h"

/* Sums in another order may differ by this share. */
#define ROUNDING 1e-12

typedef struct {
    Placement placement;
    Transfer spent;   /* on the transfers of its stages, for each micro-batch */
    Transfer before;  /* of the cuts up to its first stage */
    Transfer reached; /* those, as far as they are not spent */
    double send_ms;   /* the longest of one of its stages */
    /* Micro-batches in flight when it has warmed up: in every chunk; and beyond that, in all its
     * inner stages together and in the fullest. */
    double held;
    int more_held, most_more_held;
    int inner_stages; /* neither the first nor the last of all */
    bool has_last;
    int end; /* of its hand */
} Rank;

enum { EACH_ITS_OWN = -1 };

typedef struct {
    const Outline *outline;
    const Setup *setup;
    Shape shape;
    int replicas;
    Rank *ranks;
    int known_ranks;
    bool estimates;
    double share; /* of the memory that may be used */
    Traffic cut;

    /* Where a rank's layers may lie anywhere, only those of one class are dealt, beside the first
     * and the last. If this is NULL, all are dealt in their order. */
    const LayerClass *class;
    int count;
    int common; /* the blocks that auto recomputes in every stage, or EACH_ITS_OWN */

    double step_ms;   /* to be beaten */
    double finish_ms; /* rank 0's sync and update */
    double worst_ms;  /* of the hands so far */
    int recomputed;   /* the most blocks, by auto's choice, of a hand that would do */
} Dealer;

/* The layers from `from` to just before `to`, on one rank. */
typedef struct {
    int rank, from, to;
} Hand;

Dealer dealer_of(Outline *outline, int ranks, int replicas, bool estimates);
void dealer_free(Dealer *dealer);
/* Ranks are worked out as far as they are asked for. */
const Rank *dealer_rank(Dealer *dealer, int rank);

/* The step; or, if it does not fit or beat the dealer's, something no less than that. */
double hand_ms(Dealer *dealer, Hand hand);
/* The sync and update of a rank that has at least these layers, and beats the dealer's step. */
double hand_least_finish_ms(Dealer *dealer, Hand hand);

#endif
