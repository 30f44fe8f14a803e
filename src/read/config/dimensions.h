/* Applies a family's rules to a config.json. A rule is worked out when it is first asked for, and
 * again for another block only if it depends on the block. */
#ifndef STAGECUT_DIMENSIONS_H
#define STAGECUT_DIMENSIONS_H

#include "base/names.h"
#include "parts/part.h"
#include "read/config/family.h"

typedef struct RuleResult RuleResult;

/* Starts with the first four fields given, and the rest 0. */
typedef struct {
    const Family *family;
    const Json *root;
    const Json *text; /* `root` or, in a multimodal model, its text model's object */
    Error *error;     /* which names the key */
    bool failed;      /* from then on, every value is 0 */
    int block;        /* that values are asked for */
    Strings assumed;  /* each size that was left to the family's default */
    RuleResult *results;
    int result_count;
    Names index;
} Dimensions;

int dimensions_get(Dimensions *dimensions, const char *name);
/* Gives a value that no rule could. `name` is borrowed. */
void dimensions_put(Dimensions *dimensions, const char *name, int value);
/* The parts that the family's entry of this name lists, for the current block. */
PartList dimensions_parts(Dimensions *dimensions, const char *entry);
void dimensions_free(Dimensions *dimensions);

#endif
