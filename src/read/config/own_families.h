/* The families that the user adds: in families.ini of their configuration folder, or in the config
 * itself, which is how a saved plan takes them along. */
#ifndef STAGECUT_OWN_FAMILIES_H
#define STAGECUT_OWN_FAMILIES_H

#include "read/config/stack.h"

/* Starts as {0}. */
typedef struct {
    FamilyTable table; /* after the built-in ones */
    char *file;        /* where they are, for messages */
} OwnFamilies;

/* Where the user's file would be, or NULL. The caller frees it. */
char *own_families_path(void);
/* `name` is that of the config. Whatever happens, `families` is to be freed. */
bool own_families_load(OwnFamilies *families, const char *name, const Json *root, Error *error);
void own_families_free(OwnFamilies *families);
/* Adds to the text of a config those of the user's families that it needs. */
void own_families_keep(const Stacks *stacks, char **config);

#endif
