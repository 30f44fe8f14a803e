/* Weights that are not held in the precision: those that a file stores otherwise, and --weights. */
#ifndef STAGECUT_QUANTIZE_H
#define STAGECUT_QUANTIZE_H

#include "hardware/gpu.h"
#include "parts/part.h"

/* By layer, under the settings weights and precision; NULL if every weight is in the precision. The
 * caller frees it. */
Storage *quantize_layers(const Model *model, const Settings *settings);
bool storage_equal(const Storage *a, const Storage *b);
/* Whether a weight is held that way: one that is trained is otherwise in the precision. */
bool stored_holds(Stored stored, bool trained);
/* Gives a layer's operators their stored weights, and the narrowest operands that `gpu` (which may
 * be NULL) multiplies them in. */
void quantize_ops(const Storage *storage, const Workload *work, const Gpu *gpu, Ops *ops);

#endif
