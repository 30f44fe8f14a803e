/* The fields of layers and operators in a saved plan or profile, for its reader and its writer
 * alike. */
#ifndef STAGECUT_FIELDS_H
#define STAGECUT_FIELDS_H

#include "model/model.h"

/* Of the files that this release writes. It reads every earlier one. */
enum { SAVED_FORMAT = 2 };

typedef enum {
    FIELD_TEXT,
    FIELD_NUMBER,  /* unknown if absent */
    FIELD_AMOUNT,  /* 0 if absent */
    FIELD_AMOUNTS, /* a list of up to FIELD_TERMS of those */
    FIELD_FLAG,
    FIELD_KIND,  /* an OperatorKind, by name */
    FIELD_DTYPE, /* a DtypeId by name, or MODEL_DTYPE if absent */
} FieldType;

enum { FIELD_TERMS = 4 };

typedef struct {
    const char *key; /* NULL ends the table */
    FieldType type;
    size_t offset; /* within its record */
} SavedField;

extern const SavedField layer_fields[], operator_fields[];

/* The name of a FIELD_KIND's or FIELD_DTYPE's value; NULL if there is no such value. */
const char *field_choice(FieldType type, int value);

#endif
