/* Running sums along one listing of the layers, from which the load of any stage and the traffic at
 * any cut follow without another pass over the model. */
#ifndef STAGECUT_PREFIX_SUMS_H
#define STAGECUT_PREFIX_SUMS_H

#include "model/plan.h"
#include "predict/setup.h"

/* Two consecutive uses of a shared weight, by position. */
typedef struct {
    int earlier, later, tie;
} Reuse;

typedef struct {
    const Setup *setup;
    int layer_count;
    int *order;
    Load *before;      /* by position, and one more: the sum over the layers before it */
    double *cut_bytes; /* likewise: what a cut just before it would carry */
    double *workspace; /* a tree of maxima over positions, or NULL if all are 0 */
    Reuse *reuses;     /* by tie, then by position */
    int reuse_count;
} PrefixSums;

/* For the plan's order; its cuts do not matter. O(layers + edges). */
PrefixSums prefix_sums_build(const Setup *setup, const Plan *plan);
void prefix_sums_free(PrefixSums *sums);
/* Whether it was built for the order that this plan has. */
bool prefix_sums_serves(const PrefixSums *sums, const Plan *plan);

/* Of positions first to end - 1, each shared weight counted once. O(log layers + reuses). */
Load prefix_sums_load(const PrefixSums *sums, int first, int end);

#endif
