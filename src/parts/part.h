/* A model's layers as lists of parts: making them, and listing their operators. */
#ifndef STAGECUT_PART_H
#define STAGECUT_PART_H

#include "parts/part_type.h"

const PartList *parts_of_layer(const Model *model, int layer);
/* Lists the layer's operators in `ops`, in place of what was there. The caller frees `items`. */
void parts_emit(const Model *model, int layer, const Workload *workload, Ops *ops);
/* The same where only their weights matter: for the whole layer, and one token. */
void parts_emit_weights(const Model *model, int layer, Ops *ops);
/* "attention", "tp"; NULL for a slot that such a layer cannot have. */
const char *parts_slot_name(const PartList *parts, int slot);
Category parts_slot_category(const PartList *parts, int slot);

/* The index of these parts among the model's lists, to which they are added if they are new. */
int parts_intern(Model *model, const PartList *parts);
/* Adds a layer of these parts, with the bytes of its weights at the model's element_bytes. Returns
 * how many of those are tied. */
double parts_add_layer(Model *model, const char *id, const char *name, const PartList *parts);

/* Fails, as bad usage and with the degrees that would work, if the settings' mesh does not divide
 * the model. */
bool parts_check_mesh(const Model *model, const Settings *settings, Error *error);
/* Adds each part's warnings, once. */
void parts_warn(const Model *model, const Workload *workload, Strings *warnings);

#endif
