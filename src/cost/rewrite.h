/* What-ifs for single layers and parts, which rewrite their operators before those are priced. */
#ifndef STAGECUT_REWRITE_H
#define STAGECUT_REWRITE_H

#include "parts/slots.h"

typedef struct {
    bool frozen[SLOT_COUNT];
    bool skips_backward; /* nothing that feeds it is trained, nor is it */
    bool offloaded;
    double frozen_tie_share; /* of its shared weights, frozen through any of their users */
    double layer_scale, slot_scales[SLOT_COUNT];
} Rewrite;

/* Starts as {0}, which changes nothing. */
typedef struct {
    Rewrite *layers;   /* NULL if no layer has any */
    bool *frozen_ties; /* likewise */
} Rewrites;

/* From the settings freeze, scale, lora-rank and offload-layers. Fails as bad usage; free them
 * either way. */
bool rewrites_build(Rewrites *rewrites, const Model *model, const Settings *settings,
                    const Workload *work, Error *error);
void rewrites_free(Rewrites *rewrites);
/* Never NULL. */
const Rewrite *rewrites_of(const Rewrites *rewrites, int layer);
bool rewrite_equal(const Rewrite *a, const Rewrite *b);

/* `slot` may be WHOLE_LAYER. */
void rewrite_freeze(Rewrite *rewrite, int slot, bool frozen);
double rewrite_scale(const Rewrite *rewrite, int slot);
/* Whether all of a layer's parts are frozen. */
bool rewrite_freezes_all(const Rewrite *rewrite, const PartList *parts);
/* Carries out a layer's what-ifs, and a RECOMPUTE_*. */
void rewrite_ops(const Rewrite *rewrite, const Workload *work, int recompute, Ops *ops);

#endif
