/* Applies a family's rules to one object of a config.json. A rule is worked out when it is first
 * asked for, and again for another block only if it depends on the block. */
#ifndef STAGECUT_DIMENSIONS_H
#define STAGECUT_DIMENSIONS_H

#include "parts/part.h"
#include "read/config/keys.h"

typedef struct RuleResult RuleResult;

/* Starts with the first three fields given, and the rest 0. */
typedef struct {
    KeyScope own;    /* of .key */
    KeyScope outer;  /* of ..key: the whole file */
    Error *error;    /* which names the key */
    bool failed;     /* from then on, every value is 0 */
    int block;       /* that values are asked for */
    Strings assumed; /* each size that was left to the family's default */
    RuleResult *results;
    int result_count, depth;
    Names index;
} Dimensions;

/* Whether a rule may use this name though no family defines it. */
bool dimensions_predefined(const char *name);

int dimensions_get(Dimensions *dimensions, const char *name);
/* The value of this rule in place of the dimension's own. */
int dimensions_apply(Dimensions *dimensions, const Dimension *dimension, const char *rule);
bool dimensions_hold(Dimensions *dimensions, const char *condition);
/* Gives a value that no rule could. */
void dimensions_put(Dimensions *dimensions, const char *name, int value);
void dimensions_free(Dimensions *dimensions);

#endif
