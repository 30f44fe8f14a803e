/* The expressions of data/families.ini and of the frameworks' tables. From the tightest binding to
 * the loosest:
 *
 *     12  .key  field  block  (a)  !a
 *     a * b   a / b   a % b        division rounds down
 *     a + b   a - b
 *     a < b   a = b
 *     a & b
 *     a | b                        a, unless that is 0 or missing
 *     a ?? b                       a, unless that is missing
 *     a ? b : c
 *
 * A missing value is NAN, and false. */
#ifndef STAGECUT_RULE_H
#define STAGECUT_RULE_H

#include <stdbool.h>

/* The value of a name, which has its leading dot if it is a key. */
typedef double RuleLookup(void *context, const char *name);

/* Looks up only the names that decide the value. NAN if the rule is malformed. */
double rule_value(const char *rule, RuleLookup *lookup, void *context);
bool rule_holds(double value);

#endif
