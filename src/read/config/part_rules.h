/* A family's list of parts: `attention, linear(hidden, 4, linear_bias = 1) if block < 2`. */
#ifndef STAGECUT_PART_RULES_H
#define STAGECUT_PART_RULES_H

#include "read/config/dimensions.h"

typedef struct {
    const PartType *type;
    char *condition;             /* or NULL */
    char *rules[MAX_DIMENSIONS]; /* in place of the family's; mostly NULL */
} PartRule;

/* Starts as {0}. */
typedef struct {
    PartRule *items;
    int count;
} PartRules;

/* The rules themselves are not checked. Whatever happens, `rules` is to be freed. */
bool part_rules_parse(const char *list, PartRules *rules, Error *error);
/* Adds the parts whose conditions hold for the current block. */
void part_rules_apply(const PartRules *rules, Dimensions *dimensions, PartList *parts);
void part_rules_free(PartRules *rules);

/* Fails `dimensions` if the list is full. */
void part_list_add(PartList *parts, Part part, Dimensions *dimensions);

#endif
