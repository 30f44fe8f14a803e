/* Layer costs of a model that came with its figures: measured times brought to this GPU and batch
 * size, and estimates from FLOPs and bytes where there are none. */
#ifndef STAGECUT_PROFILE_COST_H
#define STAGECUT_PROFILE_COST_H

#include "predict/setup.h"

/* Fills one cost per layer, for that GPU. */
void profile_costs(const Setup *setup, const Gpu *gpu, LayerCost *costs);
/* What the model's sizes are multiplied by, for the precision. */
double profile_size_scale(const Setup *setup);
/* Adds a warning for each assumption that profile_costs() makes. */
void profile_warn(Setup *setup);

#endif
