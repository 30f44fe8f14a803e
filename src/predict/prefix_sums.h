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

/* An array "before" has an item for each position and one more: the sum over the layers before it.
 */
typedef struct {
    Load *before;
    double (*collective_ms_before)[GROUP_COUNT]; /* NULL if layers exchange nothing */
    double *workspace;  /* a tree of maxima over positions, or NULL if all are 0 */
    double *recomputed; /* likewise */
} VariantSums;

typedef struct {
    const Setup *setup;
    int layer_count;
    int *order;
    VariantSums *variants;
    int variant_count;
    const Load *least_before; /* of the setup's least variant */
    int *blocks_before;
    Traffic *cuts; /* what a cut just before each position would carry */
    Reuse *reuses; /* by tie, then by position */
    int reuse_count;
} PrefixSums;

/* For the plan's order; its cuts do not matter. O(layers * variants + edges). */
PrefixSums prefix_sums_build(const Setup *setup, const Plan *plan);
void prefix_sums_free(PrefixSums *sums);
/* Its `cuts` alone, which the caller frees. */
Traffic *prefix_sums_cuts(const Setup *setup, const Plan *plan);
/* Whether it was built for the order that this plan has. */
bool prefix_sums_serves(const PrefixSums *sums, const Plan *plan);

/* Each is of a stage of positions first to end - 1, and takes O(log layers + reuses). */

/* The position from which its layers are priced as the rest. */
int prefix_sums_rest(const PrefixSums *sums, Pricing pricing, int first, int end);
/* Each shared weight is counted once. */
Load prefix_sums_load(const PrefixSums *sums, Pricing pricing, int first, int end);
/* The most activations that one of its layers makes again. */
double prefix_sums_recomputed_bytes(const PrefixSums *sums, Pricing pricing, int first, int end);
double prefix_sums_collective_ms(const PrefixSums *sums, Pricing pricing, GroupId group, int first,
                                 int end);

static inline int prefix_sums_blocks(const PrefixSums *sums, int first, int end)
{
    return sums->blocks_before[end] - sums->blocks_before[first];
}

#endif
