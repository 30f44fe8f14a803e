/* A model to change, as a finished one is constant. */
#ifndef STAGECUT_COPY_H
#define STAGECUT_COPY_H

#include "model/model.h"

/* A finished copy, whose layers' figures the caller may change before sharing it. */
Model *model_copy(const Model *model);

#endif
