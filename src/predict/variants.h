/* The layers' costs on each device and under each recomputation that some stage may have. */
#ifndef STAGECUT_VARIANTS_H
#define STAGECUT_VARIANTS_H

#include "cost/layer_cost.h"
#include "hardware/hardware.h"

#include <limits.h>

/* Under recompute auto, the count depends on the plan. */
enum { ALL_BLOCKS = INT_MAX, CHOSEN_BLOCKS = INT_MAX - 1 };

typedef struct {
    LayerCost *costs; /* by layer */
    int device, recompute;
    double ms;               /* of all layers */
    double recomputed_bytes; /* the most of any */
} Variant;

typedef struct {
    int mode;   /* RECOMPUTE_* */
    int blocks; /* the first so many of a stage; above 0 */
} Recomputation;

/* Owns its arrays. */
typedef struct {
    Device *devices; /* by cluster, and then by kind of node */
    int device_count, kind_count;
    Recomputation *stages;
    int stage_count;                 /* 1 if all are alike */
    int mode_count;                  /* of recomputation in use, */
    int mode_index[RECOMPUTE_COUNT]; /* and the place of each among them */
    bool partial;                    /* some stage recomputes only some of its blocks */
    bool chooses;                    /* some stage has CHOSEN_BLOCKS */
    Variant *items;                  /* by device, and then by mode */
    int count;
    /* Bounds take each figure of a layer from the variant in which it is least. With several, that
     * is one more, the last, which has only loads. */
    int least;
} Variants;

/* How a stage's layers are priced: by `variant` until a block follows the first `blocks`, and by
 * `rest` from there. */
typedef struct {
    int variant, rest, blocks;
} Pricing;

/* `measured_on` is NULL where recorded times are of unknown origin. O(layers * variants). */
Variants variants_build(const Job *job, const Settings *settings, const Hardware *hardware,
                        const Gpu *measured_on);
void variants_free(Variants *variants);

/* Of unlike GPUs, the slowest sets the pace. */
int variants_device(const Variants *variants, const Hardware *hardware, RankGpus place);

static inline Pricing variants_pricing(const Variants *variants, int device, int stage)
{
    Recomputation own = variants->stages[MIN(stage, variants->stage_count - 1)];
    int first = device * variants->mode_count;
    return (Pricing){first + variants->mode_index[own.mode],
                     first + variants->mode_index[RECOMPUTE_NONE], own.blocks};
}

/* What a pricing with CHOSEN_BLOCKS becomes, if so many of a stage's `blocks` are recomputed. */
static inline Pricing pricing_with(Pricing pricing, int recomputed, int blocks)
{
    return (Pricing){recomputed ? pricing.variant : pricing.rest, pricing.rest,
                     recomputed && recomputed < blocks ? recomputed : ALL_BLOCKS};
}

#endif
