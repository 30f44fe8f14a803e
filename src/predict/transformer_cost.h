/* Layer costs of a transformer, from its dimensions. stagecut-model(7) gives the formulas. */
#ifndef STAGECUT_TRANSFORMER_COST_H
#define STAGECUT_TRANSFORMER_COST_H

#include "predict/setup.h"

/* Fails, as bad usage, if the model cannot be divided as tp and ep ask. */
bool transformer_check(const Setup *setup, Error *error);
/* Fills one cost per layer, for nodes of that kind. */
void transformer_costs(const Setup *setup, const NodeKind *kind, LayerCost *costs);
/* One GPU's part of the word embedding, if the head shares it. */
double transformer_tie_bytes(const Setup *setup);
/* Adds a warning for each thing about these settings that the user may not expect. */
void transformer_warn(Setup *setup);

#endif
