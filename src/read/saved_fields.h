/* Reads the figures, fields and operators of our own format. An error names the key. */
#ifndef STAGECUT_SAVED_FIELDS_H
#define STAGECUT_SAVED_FIELDS_H

#include "base/json.h"
#include "model/fields.h"

/* What is absent leaves its value as it is. */
bool saved_take_figure(const Json *object, const char *key, double *value, Error *error);
bool saved_take_fields(const Json *object, const SavedField *fields, void *record, Error *error);

/* Adds it to the model's. */
bool saved_take_operator_list(const Json *items, Model *model, Error *error);
/* Gives a layer with operators the figures that it lacks and they tell. Fails if its weights are
 * not theirs. */
bool saved_sum_operators(const Model *model, Layer *layer, Error *error);

#endif
