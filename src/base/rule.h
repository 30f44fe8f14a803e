/* The expressions of data/families and of the frameworks' tables, as stagecut-families(5) gives
 * them. From the tightest binding to the loosest:
 *
 *     12  name  KEY  KEY is 'a b'  KEY has a  count(KEY)  min(a, b)  max(a, b)  (a)  !a
 *     a * b   a / b   a % b        division rounds down
 *     a + b   a - b
 *     a < b   a = b
 *     a & b
 *     a | b                        a, unless that is 0 or missing
 *     a ?? b                       a, unless that is missing
 *     a ? b : c
 *
 * A KEY begins with a dot: .key, .key.inner, .key[a]. A missing value is NAN, and false. */
#ifndef STAGECUT_RULE_H
#define STAGECUT_RULE_H

#include "base/error.h"

typedef enum { KEY_VALUE, KEY_COUNT, KEY_HAS, KEY_IS } KeyTest;

/* What a rule asks of a key. */
typedef struct {
    char path[128]; /* with its subscripts worked out: ".blocks[3].width" */
    KeyTest test;
    double number;   /* of KEY_HAS */
    char words[128]; /* of KEY_IS, between spaces */
} RuleKey;

typedef double RuleLookup(void *context, const char *name);
typedef double RuleKeyLookup(void *context, const RuleKey *key);

/* Looks up only what decides the value. NAN if the rule is malformed. */
double rule_value_with_keys(const char *rule, RuleLookup *lookup, RuleKeyLookup *key_lookup,
                            void *context);
/* The same where every key is missing. */
double rule_value(const char *rule, RuleLookup *lookup, void *context);
bool rule_holds(double value);
/* Fails if the rule is malformed, or has a name in any branch for which `lookup` gives NAN. A NULL
 * `lookup` takes every name. */
bool rule_check(const char *rule, RuleLookup *lookup, void *context, Error *error);

#endif
