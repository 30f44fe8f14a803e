/* A checkpoint's tensors, with what their names and types tell. */
#ifndef STAGECUT_INVENTORY_H
#define STAGECUT_INVENTORY_H

#include "model/model.h"
#include "read/weights/checkpoint.h"
#include "read/weights/tensor_name.h"

enum { NO_LAYER = -1 };

typedef struct {
    const Tensor *tensor;
    TensorName name;
    double parameters; /* once unpacked; 0 for scales and masks */
    Stored stored;     /* its bits are not set */
    bool packed;       /* its shape is not that of its weights */
    int layer;         /* for the caller to set; or NO_LAYER, if it is left out */
} Entry;

typedef struct {
    Entry *entries;
    int count;
} Inventory;

/* Borrows the tensors. `config` and `quantization` may be NULL. The caller frees `entries`. */
Inventory inventory_of(const Checkpoint *checkpoint, const Json *config, const Json *quantization);
/* Once entries have their layers: gives a finished model the storage under which each layer weighs
 * what its tensors do, their precision, and a warning for those that are left out. */
void inventory_weigh(const Inventory *inventory, Model *model);

#endif
