/* The fields of a layer in a saved plan or profile, for its reader and its writer alike. */
#ifndef STAGECUT_FIELDS_H
#define STAGECUT_FIELDS_H

#include "model/model.h"

/* Of the files that this release writes. It reads every earlier one. */
enum { SAVED_FORMAT = 1 };

typedef enum { FIELD_TEXT, FIELD_NUMBER, FIELD_FLAG } FieldType;

typedef struct {
    const char *key; /* NULL ends the table */
    FieldType type;
    size_t offset; /* within a Layer */
} LayerField;

extern const LayerField layer_fields[];

#endif
